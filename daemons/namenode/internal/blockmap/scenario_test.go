package blockmap

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
)

func TestPlacement(t *testing.T) {
	s := newSim(t, 1, "/a", "/a", "/b", "/b", "/c", "/c")
	used := map[*Node]int{}
	for range 600 {
		p := s.Place(Placement{Count: 3, Writer: "10.0.0.1"}, s.clock)
		if p[0] != s.hosts[1].node || p[1].Info.Rack == "/a" || p[2].Info.Rack != p[1].Info.Rack || p[1] == p[2] {
			t.Fatalf("the pipeline is %v, %v, %v", p[0].Info, p[1].Info, p[2].Info)
		}
		used[s.Place(Placement{Count: 1}, s.clock)[0]]++
	}
	if counts := slices.Collect(maps.Values(used)); len(counts) != 6 || slices.Min(counts) < 70 {
		t.Errorf("a writer outside the cluster used the hosts %v times", counts)
	}

	// One host is full, one excluded, one stopped, and two fall silent.
	s.stop(s.hosts[2])
	s.clock = s.clock.Add(silentAfter)
	s.beat(s.hosts[1])
	s.beat(s.hosts[5])
	s.Hear(s.hosts[0].node, &storagepb.Heartbeat{RemainingBytes: 99}, s.clock)
	p := s.Place(Placement{Count: 3, Size: 100, Excluded: []*Node{s.hosts[1].node}}, s.clock)
	if len(p) != 1 || p[0] != s.hosts[5].node {
		t.Errorf("placed on %d hosts, want host5 alone", len(p))
	}
	nodes := s.Named([]string{"host3", "host5", "host0", "host1"})
	s.Nearest(nodes, "10.0.0.1", s.clock)
	if !slices.Equal(nodes, s.Named([]string{"host1", "host0", "host5", "host3"})) {
		t.Error("a reader is not sent to its host, its rack, elsewhere and the silent host, in that order")
	}
}

func TestRepairWaitsForDeathAndTakesTheRarestFirst(t *testing.T) {
	s := newSim(t, 1, "/a", "/a", "/a", "/a", "/a")
	h := s.hosts
	rare := map[uint64]bool{}
	for range 2 * planStep {
		s.write(3, h[0], h[2], h[3])
	}
	for range 40 {
		rare[s.write(3, h[0], h[1], h[2]).Id] = true
	}
	s.stop(h[0], h[1])
	if s.run(deadAfter - time.Second); len(s.copies) > 0 {
		t.Fatalf("%d copies before dead_after", len(s.copies))
	}
	s.run(10 * time.Second)
	for _, id := range s.copies {
		delete(rare, id)
	}
	if len(rare) > 0 {
		t.Errorf("%d blocks still have one replica, though their host has had time for them all", len(rare))
	}
	s.run(10 * time.Minute)
	s.wantSettled()

	s.start(h[0], h[1])
	s.run(10 * time.Second)
	s.wantSettled()
}

func TestRestartsStartNoCopies(t *testing.T) {
	for name, outage := range map[string]func(*sim){
		"of the NameNode":                 (*sim).restart,
		"of every DataNode":               func(s *sim) { s.stop(s.hosts...) },
		"after they were all written off": func(s *sim) { s.stop(s.hosts...); s.run(2 * deadAfter) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, 1, "/a", "/a", "/a", "/b", "/b", "/b")
			for range 100 {
				s.write(3)
			}
			outage(s)
			for _, h := range s.hosts {
				s.start(h)
				s.run(8 * time.Second)
			}
			if s.wantSettled(); len(s.copies)+s.deletes > 0 {
				t.Errorf("%d copies and %d deletions", len(s.copies), s.deletes)
			}
		})
	}
}

func TestANewLeaderTrimsOnlyWhenEveryHolderHasNamedItsTerm(t *testing.T) {
	s := newSim(t, 1, "/a", "/a", "/a")
	b := s.write(3)
	s.hosts[0].deaf = true
	s.elect()
	b.Replication = 1
	s.Put(b)
	if s.run(time.Minute); s.deletes > 0 {
		t.Fatal("a replica was trimmed while the old leader's order could still remove another")
	}
	s.hosts[0].deaf = false
	s.run(5 * time.Second)
	s.wantSettled()
}

func TestAReportThatCrossesAnOrderDoesNotReviveTheReplica(t *testing.T) {
	s := newSim(t, 1, "/a", "/a")
	b := s.write(1, s.hosts...)
	orders, _ := s.Plan(s.clock)
	if len(orders) != 1 || len(orders[0].Deletes) != 1 {
		t.Fatalf("the orders are %v", orders)
	}
	s.Report(orders[0].Node, replicaOf(b))
	if holders := s.Holders(b); len(holders) != 1 || holders[0] == orders[0].Node {
		t.Errorf("the block has %d holders", len(holders))
	}
}

func TestWhatIsNeverRemoved(t *testing.T) {
	s := newSim(t, 1, "/a", "/a", "/a")
	h := s.hosts
	ruined := s.write(2, h[0], h[1])
	s.store(h[0], storagepb.Replica{Block: ruined.Id, Stamp: ruined.Stamp, Length: ruined.Length, State: corrupt})
	s.store(h[1], storagepb.Replica{Block: ruined.Id, Stamp: ruined.Stamp - 1, Length: 1, State: finalized})
	behind := s.write(1, h[0])
	s.store(h[1], storagepb.Replica{Block: behind.Id, Stamp: behind.Stamp + 1, Length: 1, State: finalized})
	s.store(h[2], storagepb.Replica{Block: behind.Id, Stamp: behind.Stamp, Length: behind.Length + 1, State: finalized})
	s.store(h[2], storagepb.Replica{Block: s.last + 1, State: finalized})
	s.store(h[2], storagepb.Replica{Block: firstID - 1, State: finalized})
	s.run(2 * sweepEvery)
	if c := s.Census(); len(h[0].disk) != 2 || len(h[1].disk) != 2 || len(h[2].disk) != 3 || c.Missing != 1 || c.Corrupt != 1 {
		t.Errorf("the disks hold %v, %v and %v; the census is %+v", h[0].disk, h[1].disk, h[2].disk, c)
	}
}

func TestABlockInASkippedRangeIsStillDeleted(t *testing.T) {
	s := newSim(t, 1, "/a")
	h, b := s.hosts[0], s.write(1)
	s.Skip(b.Id+1, []*statepb.Range{{First: b.Id - 1, Last: b.Id + 1}})
	s.store(h, storagepb.Replica{Block: b.Id + 1, State: finalized})
	delete(s.truth, b.Id)
	s.Remove(b.Id)
	s.run(2 * sweepEvery)
	if _, kept := h.disk[b.Id+1]; !kept || len(h.disk) != 1 || s.Census().Unknown != 1 {
		t.Errorf("the disk holds %v, and the census is %+v", h.disk, s.Census())
	}
}

func TestALaggingLogDoesNotReviveAReplacedDataNode(t *testing.T) {
	s := newSim(t, 1, "/a", "/a")
	s.write(2)
	old := s.hosts[1]
	node := old.node
	s.stop(old)
	fresh, err := s.Connect(&statepb.DataNode{Id: "fresh", Host: old.info.Host}, s.clock)
	if err != nil {
		t.Fatal(err)
	}
	if died := s.Replace(fresh); len(died) != 1 || died[0] != node || s.Census().UnderReplicated != 1 {
		t.Errorf("%d died, and the census is %+v", len(died), s.Census())
	}
	if err := s.Enrol(old.info); err != nil || !node.Info.Dead {
		t.Errorf("it is %v: %v", node.Info, err)
	}
}

func TestACorruptReplicaMakesRoomWhenThereIsNoOther(t *testing.T) {
	s := newSim(t, 1, "/a", "/a", "/b")
	r := replicaOf(s.write(3))
	r.State = corrupt
	s.store(s.hosts[1], r)
	s.run(5 * time.Second)
	s.wantSettled()

	s.write(10)
	s.run(time.Second)
	if c := s.Census(); c.UnderReplicated != 1 || c.Unplaceable != 1 {
		t.Errorf("with more replicas than hosts, the census is %+v", c)
	}
}

func TestAFollowerTakesReportsBeforeItsLog(t *testing.T) {
	s := newSim(t, 1, "/a")
	s.Follow()
	b := &statepb.Block{Id: firstID, Stamp: 7, Length: 9, Replication: 1}
	s.store(s.hosts[0], replicaOf(b))
	s.Put(&statepb.Block{Id: b.Id, Stamp: 6, Length: 3, Replication: 1})
	s.Put(b)
	if len(s.Holders(b)) != 1 || len(s.spill) != 0 {
		t.Errorf("the block has %d holders, and %d blocks are spilled", len(s.Holders(b)), len(s.spill))
	}
}

func TestTable(t *testing.T) {
	if size := unsafe.Sizeof(entry{}); size != 24 {
		t.Errorf("an entry takes %d bytes", size)
	}
	var table table
	want, random := map[uint64]bool{}, rand.New(rand.NewPCG(1, 1))
	for step := range 60_000 {
		id := random.Uint64N(3 << pageBits)
		if (table.get(id) != nil) != want[id] {
			t.Fatalf("step %d: block %d is wrongly there, or not", step, id)
		}
		if step > 20_000 || want[id] {
			table.remove(id)
			delete(want, id)
		} else {
			table.insert(id).stamp, want[id] = id, true
		}
	}
	const from = 1<<pageBits + 100
	var got []uint64
	for id, e := range table.from(from) {
		if got = append(got, id); e.stamp != id {
			t.Fatalf("block %d has the entry of %d", id, e.stamp)
		}
	}
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(id uint64) bool { return id < from })
	if len(ids) == 0 || !slices.Equal(got, ids) || table.len != uint64(len(want)) {
		t.Errorf("got %v, want %v", got, ids)
	}
}

// BenchmarkInventory reports one replica of each of a million blocks.
func BenchmarkInventory(b *testing.B) {
	const blocks = 1_000_000
	now := time.Now()
	m := New(Config{FirstBlock: 1}, now)
	for id := range uint64(blocks) {
		m.Put(&statepb.Block{Id: id + 1, Stamp: 1, Length: 1, Replication: 3})
	}
	for b.Loop() {
		n, err := m.Connect(&statepb.DataNode{Id: "host"}, now)
		if err != nil {
			b.Fatal(err)
		}
		for id := range uint64(blocks) {
			m.Report(n, storagepb.Replica{Block: id + 1, Stamp: 1, Length: 1, State: finalized})
		}
		m.EndInventory(n)
	}
}
