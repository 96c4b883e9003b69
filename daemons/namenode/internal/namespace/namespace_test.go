package namespace

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pb "github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

func TestPermissions(t *testing.T) {
	r, ann, bob := newReplica(t, 100), user("ann"), user("bob")
	r.do(ann, &pb.Mkdirs{Path: "/tmp/ann", Mode: 0o750})
	r.do(ann, creation("/tmp/ann/f"))
	if f := r.stat("/tmp/ann/f"); f.Owner != "ann" || f.Group != rootGroup {
		t.Errorf("a new file belongs to %s:%s", f.Owner, f.Group)
	}
	r.refuses(Denied, bob, &pb.SetTimes{Path: "/tmp/ann/f"})
	r.refuses(Denied, ann, &pb.SetOwner{Path: "/tmp/ann", Owner: "bob"})
	r.refuses(Denied, ann, &pb.SetOwner{Path: "/tmp/ann", Group: "bob"})
	r.refuses(Denied, ann, &pb.SetQuota{Path: "/tmp/ann", Names: new(int64(9))})

	// The group's bits let bob pass and read, and no more.
	r.do(admin, &pb.SetOwner{Path: "/tmp/ann", Group: "bob"})
	if _, err := r.View(r.db).Stat(bob, "/tmp/ann/f", Read); err != nil {
		t.Error(err)
	}
	_, err := r.View(r.db).StatListable(user("eve"), "/tmp/ann")
	if want := `Permission denied: user=eve, access=READ_EXECUTE, inode="/tmp/ann":ann:bob:drwxr-x---`; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
	r.refuses(Denied, bob, creation("/tmp/ann/g"))
	r.refuses(Denied, bob, &pb.Delete{Path: "/tmp/ann/f"})
	r.refuses(Denied, bob, &pb.SetMode{Path: "/tmp/ann/f", Mode: 0o777})
	r.refuses(Denied, bob, &pb.SetReplication{Path: "/tmp/ann/f", Replication: 1})
	r.refuses(Denied, bob, &pb.Truncate{Path: "/tmp/ann/f"})
	r.refuses(Denied, bob, &pb.Append{Path: "/tmp/ann/f", Holder: "b"})

	// In a sticky directory, neither a rename nor an ancestor's deletion gets at another's file.
	r.do(bob, &pb.Mkdirs{Path: "/tmp/bob", Mode: 0o777})
	r.do(bob, creation("/tmp/bob/mine"))
	r.do(admin, &pb.Mkdirs{Path: "/tmp/bob/shared", Mode: 0o1777})
	r.do(ann, creation("/tmp/bob/shared/hers"))
	r.refuses(Denied, bob, &pb.Rename{Source: "/tmp/bob/mine", Target: "/tmp/bob/shared/hers", Style: pb.RenameStyle_RENAME_STYLE_REPLACE})
	r.refuses(Denied, bob, &pb.Delete{Path: "/tmp/bob", Recursive: true})
	r.do(ann, &pb.Delete{Path: "/tmp/bob/shared/hers"})
	r.do(bob, &pb.Delete{Path: "/tmp/bob", Recursive: true})
}

func TestQuotas(t *testing.T) {
	r := newReplica(t, 100)
	r.do(admin, &pb.Mkdirs{Path: "/q/in", Parents: true})
	r.do(admin, &pb.Mkdirs{Path: "/out/a", Parents: true})
	r.do(admin, &pb.SetQuota{Path: "/q", Names: new(int64(3)), Space: new(int64(2*testBlockSize + 100))})
	r.refuses(NameQuota, admin, creation("/q/implied/f"))
	r.refuses(NameQuota, admin, &pb.Rename{Source: "/out", Target: "/q"})
	h := handleOf(r.do(admin, creation("/q/in/f")).Inode.Id)

	b := r.do(admin, &pb.AddBlock{Handle: h}).Block
	r.refuses(SpaceQuota, admin, &pb.AddBlock{Handle: h, Previous: refTo(b, 51)})
	r.refuses(SpaceQuota, admin, &pb.SetReplication{Path: "/q/in/f", Replication: 3})
	r.do(admin, &pb.AddBlock{Handle: h, Previous: refTo(b, 50)})

	// A directory over its quota may still be tidied.
	r.do(admin, &pb.SetQuota{Path: "/q", Names: new(int64(1))})
	r.do(admin, &pb.Rename{Source: "/q/in/f", Target: "/q/f"})
	r.do(admin, &pb.Delete{Path: "/q/in"})
	r.do(admin, &pb.SetQuota{Path: "/q", Names: new(int64(-1))})
	if d := r.stat("/q").Directory; d.NameQuota != nil || d.GetSpaceQuota() != 2*testBlockSize+100 {
		t.Errorf("after clearing one quota: %v", d)
	}
}

func TestPipelineAndLeaseRecovery(t *testing.T) {
	r := newReplica(t, 100)
	file := r.do(admin, creation("/f")).Inode.Id
	h := handleOf(file)
	b := r.do(admin, &pb.AddBlock{Handle: h, Pipeline: []string{"a", "b"}}).Block
	r.do(admin, &pb.Sync{Handle: h, Length: 100})
	r.refuses(Conflict, admin, &pb.AbandonBlock{Handle: h, Block: b.Id})
	r.refuses(Conflict, admin, &pb.Complete{Handle: h, Last: refTo(b, 99)})
	r.refuses(Conflict, admin, &pb.Complete{Handle: h, Last: refTo(b, testBlockSize+1)})
	r.refuses(Conflict, admin, &pb.Complete{Handle: h})

	stamp := r.do(admin, &pb.NewStamp{Holder: "writer", Block: b.Id}).Stamp
	update := func(stamp uint64) *pb.UpdatePipeline {
		return &pb.UpdatePipeline{Holder: "writer", Block: &pb.BlockRef{Id: b.Id, Stamp: stamp, Length: 200}, Pipeline: []string{"b"}}
	}
	r.refuses(Conflict, admin, update(b.Stamp))
	r.refuses(Conflict, admin, update(stamp+1))
	r.do(admin, update(stamp))
	r.refuses(Conflict, admin, &pb.Complete{Handle: h, Last: refTo(b, 200)})

	r.refuses(Outdated, nil, &pb.BeginRecovery{File: file, Holder: "an earlier writer"})
	first := r.do(nil, &pb.BeginRecovery{File: file, Holder: "writer"}).Block
	if first.RecoveryStamp <= stamp || !slices.Equal(first.Pipeline, []string{"b"}) {
		t.Fatalf("recovery begins with %v", first)
	}
	r.refuses(NoLease, admin, &pb.Sync{Handle: h, Length: 300})
	r.refuses(NoLease, admin, &pb.Sync{Handle: &pb.Handle{File: file}, Length: 300})
	r.refuses(Recovering, admin, &pb.Append{Path: "/f", Holder: "next"})
	end := func(b *pb.Block) *pb.EndRecovery {
		return &pb.EndRecovery{RecoveryStamp: b.RecoveryStamp, Block: &pb.BlockRef{Id: b.Id, Stamp: b.RecoveryStamp, Length: 250}}
	}
	latest := r.do(nil, &pb.BeginRecovery{File: file}).Block
	r.refuses(Outdated, nil, end(first))
	r.do(nil, end(latest))
	r.refuses(Outdated, nil, end(latest))
	if f := r.stat("/f").File; f.Length != 250 || f.Writer != nil {
		t.Errorf("after recovery: %v", f)
	}
	// The old writer must not think that its close went through.
	r.refuses(NoLease, admin, &pb.Complete{Handle: h, Last: &pb.BlockRef{Id: b.Id, Stamp: stamp, Length: 250}})
}

func TestDeletionOfASubtreeTakesBoundedSteps(t *testing.T) {
	r := newReplica(t, 100)
	var last uint64
	for i := range 3000 {
		last = r.do(admin, creation(fmt.Sprintf("/big/%d/%d", i%3, i))).Inode.Id
	}
	step := func(cmd *pb.Command, most uint32) bool {
		defer r.flush()
		done := r.stage(cmd).Result.GetDone()
		if writes := r.batch.Count(); writes > most {
			t.Fatalf("%v wrote %d keys", cmd, writes)
		}
		return done
	}
	step(command(admin, &pb.Delete{Path: "/big", Recursive: true}), 5)
	r.refuses(NotFound, admin, &pb.AddBlock{Handle: handleOf(last)})
	for !step(command(nil, &pb.Reap{Records: 100}), 320) {
	}
	if leases, err := r.View(r.db).Leases(); err != nil || len(leases) > 0 {
		t.Errorf("%d leases are left: %v", len(leases), err)
	}
}

func TestRetryCacheKeepsACallForOneWholeGeneration(t *testing.T) {
	r := newReplica(t, 100)
	cmd := command(admin, creation("/f"))
	cmd.Call = []byte("call")
	for generation, want := range []Reason{0, 0, Busy} {
		if got := reasonIn(r.apply(cmd)); got != want {
			t.Errorf("in generation %d the reason is %d, want %d", generation, got, want)
		}
		r.do(nil, new(pb.Expire))
	}
}

func TestKeysArePublishedBeforeUseAndKeptAfter(t *testing.T) {
	r := newReplica(t, 100)
	rotate := func(now int64, secrets int) (ids []uint32) {
		cmd := command(nil, &pb.RotateKeys{Block: slices.Repeat([][]byte{{1}}, secrets), DropBefore: now - 15})
		cmd.Time = now
		r.apply(cmd)
		must(t, r.Load(r.db))
		for _, k := range r.Keys().Block {
			ids = append(ids, k.Id)
		}
		return ids
	}
	rotate(10, 2)
	rotate(20, 1)
	if ids := rotate(30, 1); !slices.Equal(ids, []uint32{1, 2, 3, 4}) || SigningKey(r.Keys().Block).Id != 3 {
		t.Errorf("the ring is %v", r.Keys().Block)
	}
	if ids := rotate(40, 1); !slices.Equal(ids, []uint32{2, 3, 4, 5}) {
		t.Errorf("the ring is %v", r.Keys().Block)
	}
}

func TestLimitsAreInclusive(t *testing.T) {
	r := newReplica(t, 100)
	r.do(admin, &pb.Mkdirs{Path: "/" + strings.Repeat("n", MaxName)})
	r.do(admin, &pb.Mkdirs{Path: strings.Repeat("/d", MaxDepth), Parents: true})
	r.refuses(NameTooLong, admin, &pb.Rename{Source: "/d", Target: "/" + strings.Repeat("n", MaxName+1)})
	r.refuses(InvalidArgument, admin, &pb.Mkdirs{Path: "/new/.snapshot", Parents: true})
}

func TestAnUnknownCommandHaltsTheReplica(t *testing.T) {
	r := newReplica(t, 100)
	const field200 = "\xc2\x0c\x00"
	if _, err := r.Apply(r.batch, []byte(field200)); err == nil || ReasonOf(err) != 0 {
		t.Errorf("got %v", err)
	}
}
