package blockmap

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
)

const (
	firstID   = 1000
	deadAfter = time.Minute
)

// A host is a simulated DataNode.
type host struct {
	info *statepb.DataNode
	node *Node // nil while it is stopped
	disk map[uint64]storagepb.Replica
	term uint64
	// deaf hosts take no commands, so they never learn of a new term.
	deaf bool
}

// A sim is a leader's map and DataNodes that obey it. It fails the test if an
// order would cost a block a replica that it needs.
type sim struct {
	*Map
	t      *testing.T
	rand   *rand.Rand
	hosts  []*host
	truth  map[uint64]*statepb.Block
	last   uint64
	clock  time.Time
	term   uint64
	inWork []func()
	// copies lists the blocks in the order in which their copies were ordered.
	copies  []uint64
	deletes int
}

func newSim(t *testing.T, seed uint64, racks ...string) *sim {
	s := &sim{t: t, rand: rand.New(rand.NewPCG(seed, 0)), truth: map[uint64]*statepb.Block{}, last: firstID - 1, clock: time.Unix(1e9, 0)}
	for i, rack := range racks {
		name := fmt.Sprint("host", i)
		info := &statepb.DataNode{Id: name, Host: name, Ip: fmt.Sprint("10.0.0.", i), Rack: rack}
		s.hosts = append(s.hosts, &host{info: info, disk: map[uint64]storagepb.Replica{}})
	}
	s.restart()
	s.start(s.hosts...)
	return s
}

// restart replaces the NameNode by one that has only the committed state.
func (s *sim) restart() {
	s.Map, s.inWork = New(Config{FirstBlock: firstID, LastBlock: s.last, DeadAfter: deadAfter, Rand: s.rand}, s.clock), nil
	for _, h := range s.hosts {
		h.node = nil
		if err := s.Enrol(h.info); err != nil {
			s.t.Fatal(err)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.truth)) {
		s.Put(s.truth[id])
	}
	s.elect()
}

func (s *sim) elect() {
	s.term++
	s.Follow()
	s.Lead(s.term, s.clock)
}

func (s *sim) connect(h *host) {
	var err error
	if h.node, err = s.Connect(h.info, s.clock); err != nil {
		s.t.Fatal(err)
	}
	s.beat(h)
}

func (s *sim) start(hosts ...*host) {
	for _, h := range hosts {
		s.connect(h)
		for _, id := range slices.Sorted(maps.Keys(h.disk)) {
			s.Report(h.node, h.disk[id])
		}
		s.EndInventory(h.node)
	}
}

func (s *sim) stop(hosts ...*host) {
	for _, h := range hosts {
		if h.node != nil {
			s.Disconnect(h.node)
			h.node = nil
		}
	}
}

func (s *sim) beat(h *host) {
	if !h.deaf {
		h.term = s.term
	}
	s.Hear(h.node, &storagepb.Heartbeat{RemainingBytes: 1<<40 - uint64(len(h.disk)), Term: h.term}, s.clock)
}

func (s *sim) host(id string) *host {
	return s.hosts[slices.IndexFunc(s.hosts, func(h *host) bool { return h.info.Id == id })]
}

func (s *sim) store(h *host, r storagepb.Replica) {
	if h.disk[r.Block] = r; r.State == gone {
		delete(h.disk, r.Block)
	}
	if h.node != nil {
		s.Report(h.node, r)
	}
}

func replicaOf(b *statepb.Block) storagepb.Replica {
	return storagepb.Replica{Block: b.Id, Stamp: b.Stamp, Length: b.Length, State: finalized}
}

// write stores a block on these hosts, or else where the map says.
func (s *sim) write(replication uint32, on ...*host) *statepb.Block {
	if on == nil {
		for _, n := range s.Place(Placement{Count: int(replication)}, s.clock) {
			on = append(on, s.host(n.Info.Id))
		}
	}
	s.last += 1 + s.rand.Uint64N(300)
	b := &statepb.Block{Id: s.last, Stamp: 5, Length: 5 << 32, Replication: replication}
	open := &statepb.Block{Id: b.Id, Stamp: b.Stamp, Replication: replication, State: statepb.BlockState_BLOCK_STATE_OPEN}
	for _, h := range on {
		open.Pipeline = append(open.Pipeline, h.info.Id)
	}
	s.Put(open)
	for _, h := range on {
		s.store(h, replicaOf(b))
	}
	s.truth[b.Id] = b
	s.Put(b)
	return b
}

func (s *sim) good(b *statepb.Block) (hosts []*host) {
	for _, h := range s.hosts {
		if h.disk[b.Id] == replicaOf(b) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// run lets time pass. A copy takes a second.
func (s *sim) run(d time.Duration) {
	for range d / time.Second {
		s.clock = s.clock.Add(time.Second)
		for _, h := range s.hosts {
			if h.node != nil {
				s.beat(h)
			}
		}
		work := s.inWork
		s.inWork = nil
		for _, finish := range work {
			finish()
		}
		s.Tick(s.clock)
		sending := map[*Node]int{}
		for more := true; more; {
			var orders []*Orders
			orders, more = s.Plan(s.clock)
			for _, o := range orders {
				if sending[o.Node] += len(o.Copies); sending[o.Node] > maxStreams {
					s.t.Fatalf("%s sends %d copies at once", o.Node.Info.Host, sending[o.Node])
				}
				s.obey(s.host(o.Node.Info.Id), o)
			}
		}
	}
}

func (s *sim) obey(h *host, o *Orders) {
	if h.node == nil || h.deaf {
		return
	}
	for _, c := range o.Copies {
		s.copies = append(s.copies, c.Block)
		s.inWork = append(s.inWork, func() {
			r, to := storagepb.Replica{Block: c.Block, Stamp: c.Stamp, Length: c.Length, State: finalized}, s.host(c.TargetId)
			ok := h.node != nil && to.node != nil && h.disk[c.Block] == r
			if s.CopyEnded(c, ok, s.clock); ok {
				s.store(to, r)
			}
		})
	}
	for _, r := range o.Deletes {
		s.deletes++
		b := s.truth[r.Block]
		if good := len(s.good(b)); good == 0 || r == replicaOf(b) && good <= int(b.Replication) {
			s.t.Fatalf("%s is told to delete %v, of a block with %d of %d good replicas", h.info.Host, r, good, b.Replication)
		}
		s.store(h, storagepb.Replica{Block: r.Block, State: gone})
	}
	for _, id := range o.Purges {
		if s.truth[id] != nil || id > s.last {
			s.t.Fatalf("%s is told to purge block %d", h.info.Host, id)
		}
		s.store(h, storagepb.Replica{Block: id, State: gone})
	}
}

// wantSettled checks that every block has just its replicas, in two racks if it
// can, and that the map's counts agree with the disks.
func (s *sim) wantSettled() {
	s.t.Helper()
	want := Census{Blocks: uint64(len(s.truth)), Copied: s.Census().Copied}
	replicas := 0
	for _, b := range s.truth {
		good := slices.DeleteFunc(s.good(b), func(h *host) bool { return h.node == nil })
		oneRack := func(hosts []*host) bool {
			return !slices.ContainsFunc(hosts, func(h *host) bool { return h.info.Rack != hosts[0].info.Rack })
		}
		if len(good) != int(b.Replication) || len(good) > 1 && oneRack(good) && !oneRack(s.hosts) {
			s.t.Fatalf("%v has %d good replicas; in one rack: %v", b, len(good), oneRack(good))
		}
		for len(want.ByReplicas) <= len(good) {
			want.ByReplicas = append(want.ByReplicas, 0)
		}
		want.ByReplicas[len(good)]++
		replicas += len(good)
	}
	for _, h := range s.hosts {
		if h.node != nil {
			if replicas -= len(h.disk); h.node.Replicas() != len(h.disk) {
				s.t.Errorf("%s has %d replicas, and the map says %d", h.info.Host, len(h.disk), h.node.Replicas())
			}
		}
	}
	if got := s.Census(); fmt.Sprint(got) != fmt.Sprint(want) || replicas != 0 {
		s.t.Errorf("the census is %+v, want %+v; the disks have %d other replicas", got, want, -replicas)
	}
}

func TestRandomFaultsLoseNothingAndHeal(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSim(t, seed, "/a", "/a", "/a", "/b", "/b", "/c")
			for range 30 {
				s.write(1 + s.rand.Uint32N(4))
			}
			for range 300 {
				s.disturb()
				s.run(time.Duration(s.rand.IntN(8)) * time.Second)
			}
			for _, h := range s.hosts {
				if h.node == nil {
					s.start(h)
				}
			}
			s.run(50 * time.Second)
			s.wantSettled()
		})
	}
}

func (s *sim) disturb() {
	h := s.hosts[s.rand.IntN(len(s.hosts))]
	ids := slices.Sorted(maps.Keys(s.truth))
	b := s.truth[ids[s.rand.IntN(len(ids))]]
	switch s.rand.IntN(12) {
	case 0, 1:
		s.stop(h)
	case 2, 3, 4:
		s.start(h)
	case 5:
		// A session breaks in the middle of its inventory.
		s.connect(h)
		for _, id := range slices.Sorted(maps.Keys(h.disk))[:len(h.disk)/2] {
			s.Report(h.node, h.disk[id])
		}
		s.stop(h)
	case 6, 7:
		// A replica rots or vanishes, unless it is the last good one.
		r, held := h.disk[b.Id]
		if others := slices.DeleteFunc(s.good(b), func(o *host) bool { return o == h }); held && len(others) > 0 {
			r.State = []storagepb.ReplicaState{corrupt, gone}[s.rand.IntN(2)]
			s.store(h, r)
		}
	case 8:
		b.Replication = 1 + s.rand.Uint32N(5)
		s.Put(b)
	case 9:
		// An append reaches some of the replicas.
		good := s.good(b)
		b.Stamp, b.Length = b.Stamp+1, b.Length+1
		for _, h := range good[:1+s.rand.IntN(len(good))] {
			s.store(h, replicaOf(b))
		}
		s.Put(b)
	case 10:
		if len(s.Place(Placement{Count: 1}, s.clock)) > 0 {
			delete(s.truth, b.Id)
			s.Remove(b.Id)
			s.write(3)
		}
	case 11:
		if s.elect(); s.rand.IntN(3) == 0 {
			s.restart()
		}
	}
}
