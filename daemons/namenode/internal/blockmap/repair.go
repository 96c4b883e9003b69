package blockmap

import (
	"maps"
	"slices"
	"time"

	"github.com/howdah-project/howdah/internal/api/storagepb"
)

const (
	// maxStreams is how many copies a DataNode sends at once, and receives.
	maxStreams = 4
	// copyTimeout is how long a copy may take. retryDelay is the pause after one
	// that failed, and reportDelay how long a finished replica's report may lag.
	copyTimeout = 15 * time.Minute
	retryDelay  = time.Second
	reportDelay = 5 * time.Second
	// sweepEvery is the longest time between two sweeps.
	sweepEvery = time.Minute
	// One call of Plan sweeps sweepStep blocks and examines planStep of each queue.
	sweepStep = 1 << 15
	planStep  = 1 << 10
)

// The repair queues, the most urgent first. A replica on its way counts.
const (
	lastReplica = iota
	twoReplicas
	moreReplicas
	// tidying is for blocks that have enough replicas, but also bad ones, too
	// many, or all in one rack.
	tidying
	levels
)

// repair is what only the leader keeps.
type repair struct {
	term   uint64
	queues [levels][]uint64
	// expected are the replicas that are on their way.
	expected map[uint64][]arrival
	copied   uint64
	orders   map[*Node]*Orders
	// A sweep is under way while cursor is not zero.
	cursor    uint64
	nextSweep time.Time

	// These sum up the DataNodes as of the latest Plan.
	unheard, ready int
	manyRacks      bool
}

type arrival struct {
	// from is nil for a replica that a client wrote.
	from, to *Node
	deadline time.Time
}

// Orders are what one DataNode is to do.
type Orders struct {
	Node *Node
	// The caller tells [Map.CopyEnded] how each copy ends.
	Copies  []*storagepb.Copy
	Deletes []storagepb.Replica
	Purges  []uint64
}

// Lead starts repairs, and the DataNodes' time to live anew.
func (m *Map) Lead(term uint64, now time.Time) {
	m.now = now
	m.repair = &repair{term: term, expected: map[uint64][]arrival{}, orders: map[*Node]*Orders{}}
	for _, n := range m.nodes {
		n.watched = now
	}
	m.survey()
}

// Follow ends repairs. Removals that are not confirmed may have been ignored,
// so their replicas count again.
func (m *Map) Follow() {
	if m.repair == nil {
		return
	}
	for level, queue := range m.repair.queues {
		for _, id := range queue {
			if e := m.blocks.get(id); e != nil {
				e.set(queued<<level, false)
			}
		}
	}
	m.repair = nil
	for _, n := range m.nodes {
		n.sending, n.receiving = 0, 0
	}
	for id := range m.spill {
		e := m.blocks.get(id)
		all := m.take(id, e)
		for i := range all {
			all[i].doomed = false
		}
		m.file(id, e, all)
	}
}

func (m *Map) requestSweep() {
	if m.repair != nil {
		m.repair.nextSweep = time.Time{}
	}
}

func (m *Map) survey() {
	r := m.repair
	unheard := r.unheard
	r.unheard, r.ready, r.manyRacks = 0, 0, false
	var first *Node
	for _, n := range m.nodes {
		if !n.known && (!n.Info.Dead || !n.replaced && m.now.Before(m.settled)) {
			r.unheard++
		}
		if n.Ready(m.now) {
			r.ready++
			if first == nil {
				first = n
			}
			r.manyRacks = r.manyRacks || n.Info.Rack != first.Info.Rack
		}
	}
	if r.unheard < unheard {
		m.requestSweep()
	}
}

func (r *repair) ordersFor(n *Node) *Orders {
	if r.orders[n] == nil {
		r.orders[n] = &Orders{Node: n}
	}
	return r.orders[n]
}

func (r *repair) purge(n *Node, id uint64) {
	o := r.ordersFor(n)
	if len(o.Purges) == 0 || o.Purges[len(o.Purges)-1] != id {
		o.Purges = append(o.Purges, id)
	}
}

// purge orders the removal of the replicas of a block that was deleted.
func (m *Map) purge(id uint64) {
	for i, r := range m.spill[id] {
		if n := m.node(r.holder); !r.doomed && n.connected {
			m.spill[id][i].doomed = true
			m.repair.purge(n, id)
		}
	}
}

// review queues a block if it needs work. Its entry is nil if it does not exist.
func (m *Map) review(id uint64, e *entry) {
	if m.repair == nil {
		return
	}
	if e == nil {
		if m.issued(id) {
			m.purge(id)
		}
		return
	}
	if level, needed := m.need(id, e); needed && e.flags&(queued<<level) == 0 {
		e.set(queued<<level, true)
		m.repair.queues[level] = append(m.repair.queues[level], id)
	}
}

// Plan returns the orders that are due, and whether it should be called again
// at once. Each call does a bounded amount of work. A follower has no orders.
func (m *Map) Plan(now time.Time) (orders []*Orders, more bool) {
	r := m.repair
	if r == nil {
		return nil, false
	}
	m.now = now
	m.survey()
	m.expire()
	m.sweep()
	// Less urgent blocks wait while the copies of more urgent ones could go on.
	for level := range levels {
		if more = m.serve(level); more {
			break
		}
	}
	for _, n := range m.nodes {
		if o := r.orders[n]; o != nil {
			orders = append(orders, o)
		}
	}
	clear(r.orders)
	return orders, more || r.cursor != 0
}

// serve examines the front of a queue. It reports whether there is more in it
// that could be done now.
func (m *Map) serve(level int) bool {
	queue := &m.repair.queues[level]
	waiting, progress := len(*queue), false
	for range min(waiting, planStep) {
		id := (*queue)[0]
		*queue = (*queue)[1:]
		e := m.blocks.get(id)
		if e == nil {
			progress = true
			continue
		}
		e.set(queued<<level, false)
		result := m.mend(id, e, level)
		progress = progress || result != throttled
		if result != stuck {
			m.review(id, e)
		}
	}
	return progress && waiting > planStep
}

func (m *Map) sweep() {
	r := m.repair
	if r.cursor == 0 {
		if m.now.Before(r.nextSweep) {
			return
		}
		r.nextSweep = m.now.Add(sweepEvery)
		for _, id := range slices.Sorted(maps.Keys(m.spill)) {
			if m.blocks.get(id) == nil {
				m.review(id, nil)
			}
		}
	}
	steps := 0
	for id, e := range m.blocks.from(r.cursor) {
		if steps++; steps > sweepStep {
			r.cursor = id
			return
		}
		m.review(id, e)
	}
	r.cursor = 0
}

func (m *Map) expect(id uint64, from, to *Node, within time.Duration) {
	m.repair.expected[id] = append(m.repair.expected[id], arrival{from, to, m.now.Add(within)})
	if from != nil {
		from.sending++
		to.receiving++
	}
}

// settle stops expecting those replicas of a block that pass the test. It
// returns how many of them were copies.
func (m *Map) settle(id uint64, test func(arrival) bool) (copies uint64) {
	rest := slices.DeleteFunc(m.repair.expected[id], func(a arrival) bool {
		if !test(a) {
			return false
		}
		if a.from != nil {
			a.from.sending--
			a.to.receiving--
			copies++
		}
		return true
	})
	if len(rest) == 0 {
		delete(m.repair.expected, id)
	} else {
		m.repair.expected[id] = rest
	}
	return copies
}

func (m *Map) arrived(id uint64, n *Node) {
	m.repair.copied += m.settle(id, func(a arrival) bool { return a.to == n })
}

func (m *Map) expire() {
	overdue := func(a arrival) bool {
		return m.now.After(a.deadline) || a.from != nil && (!a.from.Up(m.now) || !a.to.Up(m.now))
	}
	var ids []uint64
	for id, arrivals := range m.repair.expected {
		if slices.ContainsFunc(arrivals, overdue) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range ids {
		m.settle(id, overdue)
		m.review(id, m.blocks.get(id))
	}
}

// CopyEnded records the sender's word on a copy. The replica counts only when
// its receiver reports it.
func (m *Map) CopyEnded(c *storagepb.Copy, succeeded bool, now time.Time) {
	if m.repair == nil {
		return
	}
	delay := retryDelay
	if succeeded {
		delay = reportDelay
	}
	for i, a := range m.repair.expected[c.Block] {
		if a.to.Info.Id == c.TargetId {
			m.repair.expected[c.Block][i].deadline = now.Add(delay)
		}
	}
}
