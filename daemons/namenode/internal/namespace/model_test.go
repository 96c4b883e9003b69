package namespace

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	pb "github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// The model is a map from paths to nodes, with none of the namespace's ids,
// counts or indexes.
type model map[string]*node

type node struct {
	Dir, Open   bool
	Blocks      []uint64 // their lengths
	Replication int64
	filling     bool
}

func (n *node) length() (sum uint64) {
	for _, length := range n.Blocks {
		sum += length
	}
	return sum
}

func within(p, dir string) bool {
	return p == dir || strings.HasPrefix(p, strings.TrimSuffix(dir, "/")+"/")
}

func (m model) subtree(dir string) (paths []string) {
	for p := range m {
		if within(p, dir) {
			paths = append(paths, p)
		}
	}
	return paths
}

func (m model) usage(dir string) (u Usage) {
	for _, p := range m.subtree(dir) {
		n := m[p]
		if n.Dir {
			u.Directories++
			continue
		}
		charged := n.length()
		if n.filling {
			charged += testBlockSize - n.Blocks[len(n.Blocks)-1]
		}
		u.Files, u.Bytes, u.Space = u.Files+1, u.Bytes+int64(n.length()), u.Space+int64(charged)*n.Replication
	}
	return u
}

func (m model) add(p string, n *node, parents bool) Reason {
	above := path.Dir(p)
	for m[above] == nil {
		above = path.Dir(above)
	}
	if !m[above].Dir {
		return NotDirectory
	}
	if above != path.Dir(p) && !parents {
		return NotFound
	}
	for dir := path.Dir(p); dir != above; dir = path.Dir(dir) {
		m[dir] = &node{Dir: true}
	}
	m[p] = n
	return 0
}

func (m model) rename(from, to string, style pb.RenameStyle) Reason {
	move := style == pb.RenameStyle_RENAME_STYLE_MOVE
	if m[from] == nil {
		return NotFound
	}
	if move && m[to] != nil && m[to].Dir {
		to = path.Join(to, path.Base(from))
	}
	switch old := m[to]; {
	case from == to && move:
		return 0
	case from == to:
		return Exists
	case within(to, from), old != nil && old.Dir != m[from].Dir:
		return Conflict
	case old != nil && style != pb.RenameStyle_RENAME_STYLE_REPLACE:
		return Exists
	case len(m.subtree(to)) > 1:
		return Conflict
	}
	if reason := m.add(to, m[from], false); reason != 0 {
		return reason
	}
	for _, p := range m.subtree(from) {
		m[to+p[len(from):]] = m[p]
		delete(m, p)
	}
	return 0
}

// A world feeds one log to the model and two replicas. The follower has next to
// no cache, batches its commands, and restarts now and then.
type world struct {
	*rand.Rand
	t                *testing.T
	model            model
	leader, follower *replica
	calls            int
	// These follow the effects, as the soft state does.
	blocks map[uint64]bool
	leases map[uint64]string
}

func (w *world) run(op proto.Message, want Reason) *pb.Result {
	w.t.Helper()
	w.calls++
	cmd := command(admin, op)
	cmd.Time, cmd.Call = int64(w.calls), fmt.Append(nil, w.calls)
	first, second := w.leader.apply(cmd), w.follower.stage(cmd)
	if reasonIn(first) != want || reasonIn(second) != want || !proto.Equal(first.Result, second.Result) {
		w.t.Fatalf("call %d, %T{%v}: got %v and %v, want reason %d", w.calls, op, op, first, second, want)
	}
	if want == 0 && w.IntN(4) == 0 {
		repeat := w.leader.stage(cmd)
		if !w.leader.batch.Empty() || repeat.Refusal != nil || repeat.Result.GetDone() != first.Result.GetDone() ||
			!proto.Equal(repeat.Result.GetInode(), first.Result.GetInode()) {
			w.t.Fatalf("a repeat of %T{%v} gave %v after %v", op, op, repeat, first)
		}
	}
	if w.IntN(8) == 0 {
		w.follower.flush()
		must(w.t, w.follower.Load(w.follower.db))
	}
	for _, b := range first.Effects.Blocks {
		w.blocks[b.Id] = true
	}
	for _, id := range first.Effects.Freed {
		delete(w.blocks, id)
	}
	for _, l := range first.Effects.Leases {
		w.leases[l.File] = l.Holder
	}
	for _, file := range first.Effects.Closed {
		delete(w.leases, file)
	}
	return first.Result
}

func (w *world) answers(op proto.Message, want bool) {
	w.t.Helper()
	if got := w.run(op, 0).GetDone(); got != want {
		w.t.Fatalf("%T{%v} answered %v", op, op, got)
	}
}

func (w *world) path() string {
	p := ""
	for range 1 + w.IntN(3) {
		p += "/" + []string{"a", "ab", "é"}[w.IntN(3)]
	}
	return p
}

func (w *world) changeTree() {
	m, p := w.model, w.path()
	old := m[p]
	switch w.IntN(7) {
	case 0:
		op, want := &pb.Mkdirs{Path: p, Mode: 0o755, Parents: w.IntN(2) == 0}, Reason(0)
		if old == nil {
			want = m.add(p, &node{Dir: true}, op.Parents)
		} else if !old.Dir {
			want = Exists
		}
		w.run(op, want)
	case 1, 2, 3:
		op := creation(p)
		op.Overwrite = w.IntN(4) == 0
		switch {
		case old == nil || !old.Dir && op.Overwrite:
			w.run(op, m.add(p, &node{Open: true, Replication: 2}, true))
		case old.Open:
			w.run(op, Busy)
		default:
			w.run(op, Exists)
		}
	case 4:
		op := &pb.Delete{Path: p, Recursive: w.IntN(2) == 0}
		if len(m.subtree(p)) > 1 && !op.Recursive {
			w.run(op, NotEmpty)
			return
		}
		maps.DeleteFunc(m, func(q string, _ *node) bool { return within(q, p) })
		w.answers(op, old != nil)
	default:
		op := &pb.Rename{Source: p, Target: w.path(), Style: pb.RenameStyle(w.IntN(3))}
		if reason := m.rename(op.Source, op.Target, op.Style); op.Style == pb.RenameStyle_RENAME_STYLE_MOVE {
			w.answers(op, reason == 0)
		} else {
			w.run(op, reason)
		}
	}
}

func (w *world) changeFile() {
	files := slices.DeleteFunc(slices.Sorted(maps.Keys(w.model)), func(p string) bool { return w.model[p].Dir })
	if len(files) == 0 {
		return
	}
	p := files[w.IntN(len(files))]
	n, file := w.model[p], w.leader.stat(p)
	last, err := w.leader.View(w.leader.db).LastBlock(file)
	must(w.t, err)
	switch {
	case w.IntN(8) == 0:
		n.Replication = 1 + w.Int64N(4)
		w.answers(&pb.SetReplication{Path: p, Replication: uint32(n.Replication)}, true)
	case n.Open:
		w.write(n, file.Id, last)
	case w.IntN(2) == 0:
		op := &pb.Append{Path: p, Holder: "writer", NewBlock: w.IntN(3) == 0, Last: refTo(last, last.GetLength()), Pipeline: []string{"dn"}}
		n.Open, n.filling = true, last != nil && last.Length < testBlockSize && !op.NewBlock
		w.run(op, 0)
	default:
		length := w.Uint64N(n.length() + 1)
		for len(n.Blocks) > 0 && n.length()-n.Blocks[len(n.Blocks)-1] >= length {
			n.Blocks = n.Blocks[:len(n.Blocks)-1]
		}
		excess := n.length() - length
		if w.answers(&pb.Truncate{Path: p, Length: length}, excess == 0); excess > 0 {
			n.Blocks[len(n.Blocks)-1] -= excess
			w.recover(file.Id, n.Blocks[len(n.Blocks)-1])
		}
	}
}

func (w *world) write(n *node, file uint64, last *pb.Block) {
	length := last.GetLength()
	if n.filling {
		length = min(length+w.Uint64N(4)*400, testBlockSize)
		n.Blocks[len(n.Blocks)-1] = length
	}
	choice := w.IntN(6)
	if choice == 0 {
		w.run(&pb.Sync{Handle: handleOf(file), Length: int64(length)}, 0)
		return
	}
	n.Blocks = slices.DeleteFunc(n.Blocks, func(length uint64) bool { return length == 0 })
	n.Open, n.filling = false, false
	switch choice {
	case 1:
		w.recover(file, length)
	case 2:
		w.run(&pb.Complete{Handle: handleOf(file), Last: refTo(last, length)}, 0)
	default:
		n.Open, n.filling, n.Blocks = true, true, append(n.Blocks, 0)
		op := &pb.AddBlock{Handle: handleOf(file), Previous: refTo(last, length), Pipeline: []string{"dn"}}
		if first, again := w.run(op, 0), w.run(op, 0); first.Block.Id != again.Block.Id {
			w.t.Fatalf("a repeated AddBlock gave block %d after %d", again.Block.Id, first.Block.Id)
		}
	}
}

func (w *world) recover(file, length uint64) {
	if b := w.run(&pb.BeginRecovery{File: file, Holder: "writer"}, 0).Block; b != nil {
		w.run(&pb.EndRecovery{RecoveryStamp: b.RecoveryStamp, Block: &pb.BlockRef{Id: b.Id, Stamp: b.RecoveryStamp, Length: length}}, 0)
	}
}

// read rebuilds the model from a view, and checks each inode's counts on the way.
func (w *world) read(v View, in *pb.Inode, p string, into model) {
	n := &node{Dir: in.Directory != nil, Open: in.File.GetWriter() != nil, Replication: int64(in.File.GetReplication())}
	into[p], n.filling = n, in.File.GetWriter().GetFilling()
	if got, want := UsageOf(in), w.model.usage(p); got != want {
		w.t.Fatalf("after call %d, %s counts %+v and holds %+v", w.calls, p, got, want)
	}
	all, _, err := v.Blocks(in, 0, math.MaxUint64)
	must(w.t, err)
	for _, b := range all {
		if b.Offset != n.length() || int64(b.Replication) != n.Replication {
			w.t.Fatalf("after call %d, %s has the block %v", w.calls, p, b)
		}
		n.Blocks = append(n.Blocks, b.Length)
		if b.Length > 0 {
			at := b.Offset + w.Uint64N(b.Length)
			if found, _, err := v.Blocks(in, at, at+1); err != nil || len(found) != 1 || found[0].Id != b.Id {
				w.t.Fatalf("byte %d of %s is in %v, not in %v (%v)", at, p, b, found, err)
			}
		}
	}
	var children int64
	must(w.t, v.Children(in, "", func(child *pb.Inode) (bool, error) {
		children++
		w.read(v, child, path.Join(p, child.Name), into)
		return true, nil
	}))
	if children != in.Directory.GetChildren() {
		w.t.Fatalf("%s has %d children and counts %d", p, children, in.Directory.GetChildren())
	}
}

func (w *world) check() {
	v, got := Uncached(w.leader.db), model{}
	root, err := v.inode(rootID)
	must(w.t, err)
	w.read(v, root, "/", got)
	if diff := cmp.Diff(w.model, got, cmp.AllowUnexported(node{}), cmp.Comparer(slices.Equal[[]uint64])); diff != "" {
		w.t.Fatalf("after call %d the tree differs from the model:\n%s", w.calls, diff)
	}
	blocks, leases := map[uint64]bool{}, map[uint64]string{}
	must(w.t, v.AllBlocks(0, func(b *pb.Block) bool { blocks[b.Id] = true; return true }))
	open, err := v.Leases()
	must(w.t, err)
	for _, l := range open {
		leases[l.File] = l.Holder
	}
	if !maps.Equal(blocks, w.blocks) || !maps.Equal(leases, w.leases) {
		w.t.Fatalf("the effects tell of %v and %v, and the store has %v and %v", w.blocks, w.leases, blocks, leases)
	}
	w.follower.flush()
	if !maps.Equal(w.leader.dump(), w.follower.dump()) {
		w.t.Fatalf("after call %d the replicas differ", w.calls)
	}
}

func TestAgainstAModel(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{
				Rand: rand.New(rand.NewPCG(seed, 0)), t: t, model: model{}, leader: newReplica(t, 1000), follower: newReplica(t, 1),
				blocks: map[uint64]bool{}, leases: map[uint64]string{},
			}
			fresh := slices.Sorted(maps.Keys(w.leader.dump()))
			for _, p := range []string{"/", "/tmp", "/user", "/user/admin"} {
				w.model[p] = &node{Dir: true}
			}
			for step := range 1000 {
				switch w.IntN(10) {
				case 0:
					w.run(&pb.Reap{Records: 2 + w.Uint32N(8)}, 0)
				case 1, 2, 3, 4:
					w.changeTree()
				default:
					w.changeFile()
				}
				if step%25 == 0 {
					w.check()
				}
			}

			for _, p := range []string{"/a", "/ab", "/é"} {
				w.run(&pb.Delete{Path: p, Recursive: true}, 0)
			}
			for !w.leader.do(nil, &pb.Reap{Records: 5}).Done {
			}
			w.leader.do(nil, new(pb.Expire))
			w.leader.do(nil, new(pb.Expire))
			if diff := cmp.Diff(fresh, slices.Sorted(maps.Keys(w.leader.dump()))); diff != "" {
				t.Errorf("records are left after all was deleted:\n%s", diff)
			}
		})
	}
}
