package namespace

import (
	"slices"
	"testing"

	pb "github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

func TestAnOldCopyOvertakesTheOriginal(t *testing.T) {
	lead := func(r *replica, now int64) (term uint64, b *pb.Block) {
		cmd := command(admin, new(pb.Advance))
		cmd.Time = now
		term = r.apply(cmd).Result.Term
		create := creation("/f")
		create.Overwrite = true
		h := handleOf(r.do(admin, create).Inode.Id)
		b = r.do(admin, &pb.AddBlock{Handle: h}).Block
		r.do(admin, &pb.Complete{Handle: h, Last: refTo(b, 1)})
		return term, b
	}
	const now = 1_800_000_000_000
	original, restored := newReplica(t, 100), newReplica(t, 100)
	firstTerm, first := lead(original, now)
	term, b := lead(original, now-5000)
	if term <= firstTerm || b.Id <= first.Id || b.Stamp <= first.Stamp {
		t.Errorf("a slow clock gave term %d and %v, after %d and %v", term, b, firstTerm, first)
	}
	if nextTerm, next := lead(restored, now+1000); nextTerm <= term || next.Id <= b.Id || next.Stamp <= b.Stamp {
		t.Errorf("the copy gave term %d and %v, after %d and %v", nextTerm, next, term, b)
	}
}

func TestSkippedRangesAreBoundedAndForgetNoID(t *testing.T) {
	var ranges []*pb.Range
	var skipped []uint64
	for id := uint64(0); len(skipped) < 2*maxSkipped; id += 1 + uint64(len(skipped)%7) {
		ranges, skipped = skip(ranges, &pb.Range{First: id, Last: id}), append(skipped, id)
	}
	if len(ranges) != maxSkipped {
		t.Errorf("there are %d ranges", len(ranges))
	}
	for _, id := range skipped {
		if !slices.ContainsFunc(ranges, func(r *pb.Range) bool { return r.First <= id && id <= r.Last }) {
			t.Fatalf("%d passes for issued", id)
		}
	}
}

// A DataNode keeps the keys with the highest version that it has seen.
func TestTheKeysOfAnOldCopyOvertakeTheOriginals(t *testing.T) {
	rotate := func(times ...int64) uint64 {
		r := newReplica(t, 100)
		for _, now := range times {
			cmd := command(admin, &pb.RotateKeys{Block: [][]byte{{1}}})
			cmd.Time = now
			r.apply(cmd)
		}
		return r.Keys().Version
	}
	if original, restored, setBack := rotate(100, 200, 300), rotate(100, 400), rotate(100, 200, 300, 50); restored <= original || setBack <= original {
		t.Errorf("after version %d, the copy has %d and a slow clock gives %d", original, restored, setBack)
	}
}
