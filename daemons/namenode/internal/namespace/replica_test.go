package namespace

import (
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	pb "github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

var admin = &pb.Actor{User: "admin", Superuser: true}

func user(name string) *pb.Actor { return &pb.Actor{User: name, Groups: []string{name}} }

// A replica is a namespace on a store in memory.
type replica struct {
	*Namespace
	t     *testing.T
	db    *pebble.DB
	batch *pebble.Batch
}

type quietLog struct{ pebble.Logger }

func (quietLog) Infof(string, ...any) {}

func newReplica(t *testing.T, cached int) *replica {
	db, err := pebble.Open("", &pebble.Options{FS: vfs.NewMem(), DisableWAL: true, Logger: quietLog{pebble.DefaultLogger}})
	must(t, err)
	ns, err := New(cached)
	must(t, err)
	must(t, ns.Load(db))
	r := &replica{ns, t, db, db.NewIndexedBatch()}
	t.Cleanup(func() { must(t, db.Close()) })
	r.do(admin, &pb.Format{BlockPool: "pool"})
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command wraps an operation in the field of Command that has its type.
func command(actor *pb.Actor, op proto.Message) *pb.Command {
	cmd := &pb.Command{Actor: actor, Time: 1}
	m := cmd.ProtoReflect()
	for fields, i := m.Descriptor().Oneofs().ByName("op").Fields(), 0; i < fields.Len(); i++ {
		if f := fields.Get(i); f.Message() == op.ProtoReflect().Descriptor() {
			proto.Merge(m.Mutable(f).Message().Interface(), op)
		}
	}
	return cmd
}

// stage applies a command and leaves its batch open.
func (r *replica) stage(cmd *pb.Command) Outcome {
	r.t.Helper()
	entry, err := proto.Marshal(cmd)
	must(r.t, err)
	outcome, err := r.Apply(r.batch, entry)
	must(r.t, err)
	return outcome
}

func (r *replica) flush() {
	must(r.t, r.batch.Commit(pebble.NoSync))
	r.batch = r.db.NewIndexedBatch()
}

func (r *replica) apply(cmd *pb.Command) Outcome {
	r.t.Helper()
	defer r.flush()
	return r.stage(cmd)
}

// do applies an operation that must be granted.
func (r *replica) do(actor *pb.Actor, op proto.Message) *pb.Result {
	r.t.Helper()
	outcome := r.apply(command(actor, op))
	if outcome.Refusal != nil {
		r.t.Fatalf("%T{%v}: %v", op, op, outcome.Refusal)
	}
	return outcome.Result
}

// refuses applies an operation that must be refused, and change nothing.
func (r *replica) refuses(want Reason, actor *pb.Actor, op proto.Message) {
	r.t.Helper()
	outcome := r.stage(command(actor, op))
	if reasonIn(outcome) != want || !r.batch.Empty() {
		r.t.Fatalf("%T{%v}: got reason %d (%v) and %d writes, want reason %d", op, op, reasonIn(outcome), outcome.Refusal, r.batch.Count(), want)
	}
}

func reasonIn(o Outcome) Reason {
	if o.Refusal == nil {
		return 0
	}
	return o.Refusal.Reason
}

func (r *replica) stat(path string) *pb.Inode {
	r.t.Helper()
	in, err := r.View(r.db).Stat(admin, path, 0)
	must(r.t, err)
	return in
}

func (r *replica) dump() map[string]string {
	records := map[string]string{}
	must(r.t, Uncached(r.db).scan(nil, nil, func(k, value []byte) (bool, error) {
		records[string(k)] = string(value)
		return true, nil
	}))
	return records
}

const testBlockSize = 1024

func creation(path string) *pb.Create {
	return &pb.Create{Path: path, Holder: "writer", Mode: 0o644, Parents: true, Create: true, Replication: 2, BlockSize: testBlockSize}
}

func handleOf(file uint64) *pb.Handle { return &pb.Handle{File: file, Path: "/", Holder: "writer"} }

func refTo(b *pb.Block, length uint64) *pb.BlockRef {
	if b == nil {
		return nil
	}
	return &pb.BlockRef{Id: b.Id, Stamp: b.Stamp, Length: length}
}
