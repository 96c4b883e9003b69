package lease

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
)

func TestTimers(t *testing.T) {
	table, start := NewTable(), time.Unix(0, 0)
	table.Grant(1, "idle", start)
	table.Grant(2, "idle", start)
	table.Grant(3, "busy", start)
	table.Renew("busy", start.Add(HardLimit-time.Second))
	if table.Lapsed("idle", start.Add(SoftLimit-1)) || !table.Lapsed("idle", start.Add(SoftLimit)) {
		t.Error("the soft limit is off")
	}
	wantDue := func(at time.Duration, want ...uint64) {
		t.Helper()
		if got := table.Due(start.Add(at)); !slices.Equal(got, want) {
			t.Errorf("at %v, %v are due, want %v", at, got, want)
		}
	}
	wantDue(HardLimit - 1)
	wantDue(HardLimit, 1, 2)

	table.Grant(1, "", start)
	table.RenewAll(start.Add(HardLimit))
	wantDue(HardLimit, 1)
	for file := range uint64(4) {
		table.Release(file)
	}
	table.Renew("stranger", start)
	if len(table.files)+len(table.holders) != 0 {
		t.Errorf("the table still holds %v and %v", table.files, table.holders)
	}
}

func TestDecide(t *testing.T) {
	type replicas = []*storagepb.FrozenReplica
	in := func(state storagepb.ReplicaState, stamp uint64) func(uint64) *storagepb.FrozenReplica {
		return func(length uint64) *storagepb.FrozenReplica {
			return &storagepb.FrozenReplica{State: state, Stamp: stamp, Length: length}
		}
	}
	finalized, stale := in(storagepb.ReplicaState_REPLICA_STATE_FINALIZED, 5), in(storagepb.ReplicaState_REPLICA_STATE_FINALIZED, 4)
	writing, interrupted := in(storagepb.ReplicaState_REPLICA_STATE_WRITING, 6), in(storagepb.ReplicaState_REPLICA_STATE_INTERRUPTED, 5)
	corrupt, gone := in(storagepb.ReplicaState_REPLICA_STATE_CORRUPT, 5), in(storagepb.ReplicaState_REPLICA_STATE_GONE, 0)(0)
	for _, c := range []struct {
		name     string
		known    uint64
		cutting  bool
		replicas replicas
		want     *Verdict // nil if undecided
	}{
		{"finalized wins", 10, false, replicas{writing(80), finalized(90), interrupted(90)}, &Verdict{90, []int{1, 2}}},
		{"shortest of the unbroken", 10, false, replicas{writing(80), writing(70), interrupted(20), nil}, &Verdict{70, []int{0, 1}}},
		{"longest after a crash", 10, false, replicas{interrupted(20), interrupted(60)}, &Verdict{60, []int{1}}},
		{"stale and corrupt do not count", 10, false, replicas{stale(99), corrupt(99), writing(50)}, &Verdict{50, []int{2}}},
		{"flushed bytes lost on every host", 50, false, replicas{interrupted(20), gone}, &Verdict{20, []int{0}}},
		{"flushed bytes may be on a silent host", 50, false, replicas{interrupted(20), nil}, nil},
		{"never begun", 0, false, replicas{gone, gone}, &Verdict{}},
		{"begun and empty", 0, false, replicas{writing(0), nil}, &Verdict{}},
		{"perhaps on a silent host", 0, false, replicas{gone, nil}, nil},
		{"never begun, but for a dead host", 0, false, replicas{gone, nil}, &Verdict{}},
		{"only ever on a dead host", 0, false, replicas{nil}, nil},
		{"flushed to a dead host", 10, false, replicas{gone, nil}, nil},
		{"lost, and said to be", 10, false, replicas{gone, corrupt(10)}, &Verdict{Length: 10}},
		{"cut", 30, true, replicas{finalized(90), finalized(30), stale(90)}, &Verdict{30, []int{0, 1}}},
		{"nothing to cut yet", 30, true, nil, nil},
	} {
		b := &statepb.Block{Stamp: 5, Length: c.known, State: statepb.BlockState_BLOCK_STATE_OPEN}
		if c.cutting {
			b.State = statepb.BlockState_BLOCK_STATE_CUTTING
		}
		got, err := Decide(b, c.replicas, strings.Contains(c.name, "dead"))
		if errors.Is(err, ErrUndecided) != (c.want == nil) || c.want != nil && (got.Length != c.want.Length || !slices.Equal(got.Keep, c.want.Keep)) {
			t.Errorf("%s: got %v, %v, want %v", c.name, got, err, c.want)
		}
	}
}
