package lease

import (
	"errors"
	"slices"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
)

// ErrUndecided means that a DataNode that did not answer may have the only
// replica. Recovery must be tried again.
var ErrUndecided = errors.New("no DataNode that may have a replica has answered")

// A Verdict is how a block under recovery is to end.
type Verdict struct {
	Length uint64
	// Keep indexes the replicas to seal. If it is empty the block keeps its
	// stamp: it is dropped if it is empty, and is otherwise missing.
	Keep []int
}

// Decide picks the length of a block from its frozen replicas. A nil replica
// stands for a DataNode that did not answer, and dead says that all of those
// have been found dead.
//
// Replicas that are not stale are prefixes of one stream of bytes. A finalized
// one has the whole. One that is being written has at least all that was
// acknowledged, so the shortest will do and all of them can be kept. One that
// was interrupted by a crash may have lost its end, so the longest is the best.
func Decide(b *statepb.Block, replicas []*storagepb.FrozenReplica, dead bool) (Verdict, error) {
	lengths := map[storagepb.ReplicaState][]uint64{}
	for _, r := range replicas {
		if usable(b, r) {
			lengths[r.State] = append(lengths[r.State], r.Length)
		}
	}
	v := Verdict{Length: b.Length}
	finalized := lengths[storagepb.ReplicaState_REPLICA_STATE_FINALIZED]
	writing := lengths[storagepb.ReplicaState_REPLICA_STATE_WRITING]
	interrupted := lengths[storagepb.ReplicaState_REPLICA_STATE_INTERRUPTED]
	silent := len(replicas) == 0 || slices.Contains(replicas, nil)
	switch {
	case b.State == statepb.BlockState_BLOCK_STATE_CUTTING:
	case len(finalized) > 0:
		v.Length = slices.Max(finalized)
	case len(writing) > 0:
		v.Length = slices.Min(writing)
	case len(interrupted) > 0:
		v.Length = slices.Max(interrupted)
	}
	if v.Length < b.Length && silent {
		return Verdict{}, ErrUndecided
	}
	// No crash loses what was closed, so a replica that lacks it is damaged.
	// Cutting the file to fit would hide the loss, and destroy what follows.
	v.Length = max(v.Length, b.ClosedLength)
	for i, r := range replicas {
		if usable(b, r) && r.Length >= v.Length && v.Length > 0 {
			v.Keep = append(v.Keep, i)
		}
	}
	// An unbroken replica that is empty proves that nothing was acknowledged. An
	// absent one may have gone with its disk, so it counts only when there is
	// nobody left to wait for.
	absent := slices.ContainsFunc(replicas, func(r *storagepb.FrozenReplica) bool {
		return r.GetState() == storagepb.ReplicaState_REPLICA_STATE_GONE
	})
	provenEmpty := v.Length == 0 && (len(finalized)+len(writing) > 0 || absent && dead)
	if len(v.Keep) == 0 && silent && !provenEmpty {
		return Verdict{}, ErrUndecided
	}
	return v, nil
}

func usable(b *statepb.Block, r *storagepb.FrozenReplica) bool {
	switch r.GetState() {
	case storagepb.ReplicaState_REPLICA_STATE_FINALIZED, storagepb.ReplicaState_REPLICA_STATE_WRITING:
		return r.Stamp >= b.Stamp && r.Length >= b.Length
	case storagepb.ReplicaState_REPLICA_STATE_INTERRUPTED:
		return r.Stamp >= b.Stamp
	}
	return false
}
