package blockmap

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
)

const (
	finalized = storagepb.ReplicaState_REPLICA_STATE_FINALIZED
	corrupt   = storagepb.ReplicaState_REPLICA_STATE_CORRUPT
	gone      = storagepb.ReplicaState_REPLICA_STATE_GONE
)

// Config is what a [Map] starts from.
type Config struct {
	// FirstBlock and LastBlock bound the ids that have been issued.
	FirstBlock, LastBlock uint64
	// DeadAfter is how long a DataNode may be silent before it counts as lost.
	DeadAfter time.Duration
	Rand      *rand.Rand
}

// Map is the block map.
type Map struct {
	cfg    Config
	blocks table
	// spill holds the replicas that do not fit an entry: good ones beyond the
	// third, all that are not good, and those of blocks without an entry.
	spill map[uint64][]replica
	// pipelines holds the DataNodes that open blocks are written to.
	pipelines map[uint64][]*Node
	// nodes is indexed by slot less one.
	nodes  []*Node
	byID   map[string]*Node
	counts counts
	// skipped are the ids that may never have been issued, and unknown counts
	// the replicas that have such an id and no entry.
	skipped []*statepb.Range
	unknown int
	highest Highest
	// settled is the time until which dead DataNodes are expected back.
	settled time.Time
	// now is the time of the latest event that had one.
	now time.Time
	// repair is nil unless this NameNode leads.
	repair  *repair
	scratch []replica
}

// A holder is a DataNode's slot, and in the top bit the parity of the session
// that last named the replica.
type holder uint16

const parityBit = 1 << 15

type replica struct {
	holder holder
	// doomed is set once its removal has been ordered.
	doomed        bool
	state         storagepb.ReplicaState
	stamp, length uint64
}

// New returns an empty map. Every committed block must be [Map.Put] into it
// before the first DataNode connects, or its replicas would pass for deleted.
func New(cfg Config, now time.Time) *Map {
	m := &Map{cfg: cfg, now: now, spill: map[uint64][]replica{}, pipelines: map[uint64][]*Node{}, byID: map[string]*Node{}}
	m.expectReturns()
	return m
}

func (m *Map) node(h holder) *Node { return m.nodes[h&^parityBit-1] }

func (r replica) good(e *entry) bool {
	return e != nil && e.flags&unsealed == 0 && !r.doomed && r.is(e.stamp, e.length())
}

func (r replica) is(stamp, length uint64) bool {
	return r.state == finalized && r.stamp == stamp && r.length == length
}

// replicas returns all that is known of a block, whose entry may be nil. The
// slice is good until the next call.
func (m *Map) replicas(id uint64, e *entry) []replica {
	all := m.scratch[:0]
	if e != nil {
		for _, h := range e.holders {
			if h != 0 {
				all = append(all, replica{holder: h, state: finalized, stamp: e.stamp, length: e.length()})
			}
		}
	}
	if e == nil || e.flags&spilled != 0 {
		all = append(all, m.spill[id]...)
	}
	m.scratch = all
	return all
}

// take returns a block's replicas and takes the block off the counts, until
// file stores them again.
func (m *Map) take(id uint64, e *entry) []replica {
	all := m.replicas(id, e)
	m.counts.add(e, all, -1)
	m.countUnknown(id, e, -len(all))
	return all
}

func (m *Map) file(id uint64, e *entry, all []replica) {
	m.counts.add(e, all, +1)
	m.countUnknown(id, e, len(all))
	var inline [len(entry{}.holders)]holder
	var rest []replica
	n := 0
	for _, r := range all {
		if n < len(inline) && r.good(e) {
			inline[n] = r.holder
			n++
		} else {
			rest = append(rest, r)
		}
	}
	if rest != nil {
		m.spill[id] = rest
	} else if e == nil || e.flags&spilled != 0 {
		delete(m.spill, id)
	}
	if e != nil {
		e.holders = inline
		e.set(spilled, rest != nil)
	}
}

// Put records a committed block, new or changed.
func (m *Map) Put(b *statepb.Block) {
	m.cfg.LastBlock = max(m.cfg.LastBlock, b.Id)
	e := m.blocks.get(b.Id)
	all := m.take(b.Id, e)
	if e == nil {
		e = m.blocks.insert(b.Id)
	}
	e.stamp, e.want = b.Stamp, uint16(b.Replication)
	e.setLength(b.Length)
	e.set(unsealed, b.State != statepb.BlockState_BLOCK_STATE_SEALED)
	m.file(b.Id, e, all)

	writtenTo := m.pipelines[b.Id]
	delete(m.pipelines, b.Id)
	if len(b.Pipeline) > 0 {
		m.pipelines[b.Id] = m.Named(b.Pipeline)
	}
	if m.repair != nil && e.flags&unsealed == 0 {
		for _, n := range writtenTo {
			if !slices.ContainsFunc(all, func(r replica) bool { return m.node(r.holder) == n && r.good(e) }) {
				m.expect(b.Id, nil, n, reportDelay)
			}
		}
	}
	m.review(b.Id, e)
}

// Remove records that a block no longer exists.
func (m *Map) Remove(id uint64) {
	all := m.take(id, m.blocks.get(id))
	m.blocks.remove(id)
	m.file(id, nil, all)
	if m.repair != nil {
		m.purge(id)
		// These may have a replica that they have not reported.
		for _, n := range m.pipelines[id] {
			m.repair.purge(n, id)
		}
	}
	delete(m.pipelines, id)
}

// Report records what a DataNode says of one of its replicas.
func (m *Map) Report(n *Node, r storagepb.Replica) {
	e := m.blocks.get(r.Block)
	condemned := replica{holder: n.holder, doomed: true, state: r.State, stamp: r.Stamp, length: r.Length}
	if (e == nil || e.flags&spilled != 0) && slices.Contains(m.spill[r.Block], condemned) {
		// The report crossed the order to remove the replica, which still holds.
		return
	}
	all := m.takeWithout(n, r.Block, e)
	if r.State != gone {
		all = append(all, replica{holder: n.holder, state: r.State, stamp: r.Stamp, length: r.Length})
		n.replicas++
		n.named++
		raise(&m.highest.Block, r.Block)
		raise(&m.highest.Stamp, r.Stamp)
	}
	m.file(r.Block, e, all)
	if m.repair != nil && r.State != gone {
		m.arrived(r.Block, n)
	}
	m.review(r.Block, e)
}

// takeWithout is take, less the DataNode's replica.
func (m *Map) takeWithout(n *Node, id uint64, e *entry) []replica {
	return slices.DeleteFunc(m.take(id, e), func(r replica) bool {
		if m.node(r.holder) != n {
			return false
		}
		n.replicas--
		if r.holder == n.holder {
			n.named--
		}
		return true
	})
}

// visitHeld calls visit for each block that has a replica with this holder. It
// reads the whole table, which costs less than an index by DataNode would,
// because it is needed only when a DataNode has died or lost replicas.
func (m *Map) visitHeld(h holder, visit func(id uint64, e *entry)) {
	for id, e := range m.blocks.from(0) {
		if slices.Contains(e.holders[:], h) {
			visit(id, e)
		}
	}
	for id, rest := range m.spill {
		if slices.ContainsFunc(rest, func(r replica) bool { return r.holder == h }) {
			visit(id, m.blocks.get(id))
		}
	}
}

// forgetUnnamed drops the replicas that the DataNode's session has not named.
func (m *Map) forgetUnnamed(n *Node) {
	if n.named < n.replicas {
		m.visitHeld(n.holder^parityBit, func(id uint64, e *entry) { m.file(id, e, m.takeWithout(n, id, e)) })
	}
}

// unnameAll makes every replica of the DataNode one that is yet to be named.
func (m *Map) unnameAll(n *Node) {
	if n.named == n.replicas {
		n.holder ^= parityBit
	} else {
		m.visitHeld(n.holder, func(id uint64, e *entry) {
			all := m.take(id, e)
			for i := range all {
				if all[i].holder == n.holder {
					all[i].holder ^= parityBit
				}
			}
			m.file(id, e, all)
		})
	}
	n.named = 0
}

// holders returns the DataNodes whose replicas of a block pass the test.
func (m *Map) holders(id uint64, test func(replica) bool) []*Node {
	var nodes []*Node
	for _, r := range m.replicas(id, m.blocks.get(id)) {
		if !r.doomed && test(r) {
			nodes = append(nodes, m.node(r.holder))
		}
	}
	return nodes
}

// Holders returns the DataNodes that can serve a block. If none has a good
// replica, any with all its bytes will do: the caller's record may be older than
// the map's, and a cut or a recovery may have left the only ones unfinished.
func (m *Map) Holders(b *statepb.Block) []*Node {
	if b.State == statepb.BlockState_BLOCK_STATE_OPEN {
		return m.Named(b.Pipeline)
	}
	nodes := m.holders(b.Id, func(r replica) bool { return r.is(b.Stamp, b.Length) })
	if len(nodes) > 0 {
		return nodes
	}
	return m.holders(b.Id, func(r replica) bool {
		return r.state != corrupt && r.stamp >= b.Stamp && r.length >= b.Length
	})
}

// Arrival tells how far the replicas of an open block have been reported as
// finalized with a length: how many are there, and how many more are due from
// DataNodes that are up. ok is false if there is no such open block.
func (m *Map) Arrival(ref *statepb.BlockRef, now time.Time) (arrived, due int, ok bool) {
	e := m.blocks.get(ref.Id)
	if e == nil || e.flags&unsealed == 0 || e.stamp != ref.Stamp {
		return 0, 0, false
	}
	have := m.holders(ref.Id, func(r replica) bool { return r.is(ref.Stamp, ref.Length) })
	for _, n := range m.pipelines[ref.Id] {
		if n.Up(now) && !slices.Contains(have, n) {
			due++
		}
	}
	return len(have), due, true
}
