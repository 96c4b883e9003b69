package blockmap

import (
	"slices"

	"github.com/howdah-project/howdah/internal/api/storagepb"
)

// bad reports whether a replica of a sealed block is damaged or stale, and has
// not been condemned yet. One that is ahead is neither: this NameNode may have
// been deposed, and the block appended to.
func (r replica) bad(e *entry) bool {
	ahead := r.stamp > e.stamp || r.stamp == e.stamp && r.length > e.length() && r.state != corrupt
	return !r.doomed && !r.good(e) && !ahead
}

// need reports whether a block needs work, and how urgently.
func (m *Map) need(id uint64, e *entry) (level int, needed bool) {
	if e.flags&unsealed != 0 || e.holders[0] == 0 {
		return 0, false
	}
	good, bad, oneRack := 0, false, true
	rack := m.node(e.holders[0]).Info.Rack
	for _, r := range m.replicas(id, e) {
		if r.good(e) {
			good++
			oneRack = oneRack && m.node(r.holder).Info.Rack == rack
		}
		bad = bad || r.bad(e)
	}
	r, want := m.repair, int(e.want)
	if good < want && good+r.unheard+len(r.expected[id]) < want {
		return min(good+len(r.expected[id])-1, moreReplicas), true
	}
	misplaced := oneRack && want > 1 && r.manyRacks && r.unheard == 0 && len(r.expected[id]) == 0
	return tidying, good >= want && (good > want || bad || misplaced)
}

// A step is what came of an attempt to mend a block.
type step int

const (
	// advanced means that something was ordered, or that nothing is needed.
	advanced step = iota
	// throttled means that the DataNodes concerned are busy with other copies.
	throttled
	// stuck means that nothing can be done until a DataNode or a replica changes.
	stuck
)

// A holding sorts the DataNodes by what they have of one block.
type holding struct {
	// good have a good replica. Of them, safe are sure to keep it.
	good, safe []*Node
	bad        []*Node
	// taken have some replica, or are about to.
	taken []*Node
}

func (m *Map) holding(id uint64, e *entry) (h holding) {
	for _, r := range m.replicas(id, e) {
		n := m.node(r.holder)
		h.taken = append(h.taken, n)
		switch {
		case r.good(e):
			h.good = append(h.good, n)
			if n.Ready(m.now) && n.term == m.repair.term {
				h.safe = append(h.safe, n)
			}
		case r.bad(e) && n.Ready(m.now):
			h.bad = append(h.bad, n)
		}
	}
	return h
}

// mend takes the next step towards a block's having the right replicas, unless
// it belongs in another queue by now.
func (m *Map) mend(id uint64, e *entry, level int) step {
	if now, needed := m.need(id, e); !needed || now != level {
		return advanced
	}
	h, want := m.holding(id, e), int(e.want)
	switch {
	case level != tidying:
		result := m.copy(id, e, h, func(*Node) bool { return true })
		if result == stuck && len(h.bad) > 0 && len(h.safe) > 0 {
			// The only room for a good replica is where a bad one lies.
			return m.condemn(id, e, h.bad[0])
		}
		return result
	case len(h.bad) > 0 && len(h.safe) >= want:
		return m.condemn(id, e, h.bad[0])
	case len(h.good) > want && len(h.safe) == len(h.good):
		return m.condemn(id, e, surplus(h.safe))
	case len(h.good) == want && want > 1 && m.repair.unheard == 0 && len(m.repair.expected[id]) == 0:
		// One more in another rack makes one of these surplus.
		if rack := h.good[0].Info.Rack; countInRack(h.good, rack) == want {
			return m.copy(id, e, h, func(n *Node) bool { return n.Info.Rack != rack })
		}
	}
	return stuck
}

// copy orders one more replica, on a DataNode that passes the test.
func (m *Map) copy(id uint64, e *entry, h holding, admit func(*Node) bool) step {
	sources := slices.DeleteFunc(slices.Clone(h.good), func(n *Node) bool { return !n.Ready(m.now) })
	p := Placement{Count: 1, Size: e.length(), Have: h.good, Excluded: h.taken}
	for _, a := range m.repair.expected[id] {
		p.Have = append(p.Have, a.to)
	}
	if len(sources) == 0 || len(sources) == m.repair.ready {
		return stuck
	}
	if sources = slices.DeleteFunc(sources, func(n *Node) bool { return n.sending >= maxStreams }); len(sources) == 0 {
		return throttled
	}
	// The best rack is chosen first, so that load never costs a block its second rack.
	best := m.place(p, m.now, admit)
	if len(best) == 0 {
		return stuck
	}
	rank := rankFor(best[0], p.Have, p.Writer)
	idle := m.place(p, m.now, func(n *Node) bool {
		return admit(n) && n.receiving < maxStreams && rankFor(n, p.Have, p.Writer) == rank
	})
	if len(idle) == 0 {
		return throttled
	}
	from, to := sources[m.cfg.Rand.IntN(len(sources))], idle[0]
	m.expect(id, from, to, copyTimeout)
	o := m.repair.ordersFor(from)
	o.Copies = append(o.Copies, &storagepb.Copy{
		Block: id, Stamp: e.stamp, Length: e.length(), TargetId: to.Info.Id,
		Target: &storagepb.Registration{Host: to.Info.Host, Address: to.Info.Address, Port: to.Info.Port, Rack: to.Info.Rack},
	})
	return advanced
}

// condemn orders the removal of a DataNode's replica, which stops counting at once.
func (m *Map) condemn(id uint64, e *entry, n *Node) step {
	all := m.take(id, e)
	r := &all[slices.IndexFunc(all, func(r replica) bool { return m.node(r.holder) == n })]
	r.doomed = true
	o := m.repair.ordersFor(n)
	o.Deletes = append(o.Deletes, storagepb.Replica{Block: id, Stamp: r.stamp, Length: r.length, State: r.state})
	m.file(id, e, all)
	return advanced
}
