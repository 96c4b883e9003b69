package scheduler

import (
	"errors"
	"fmt"
	"slices"
)

// masterPercent is the part of a queue, and of the cluster, that
// ApplicationMasters may hold.
const masterPercent = 50

// Scheduler holds the queues, the nodes and what is asked of them.
type Scheduler struct {
	queues  []*Queue
	nodes   []*Node
	located map[string][]*Node // by host, name and rack
	total   Resources
	masters Resources
	asking  []*App // those with an open ask, oldest first
	apps    uint64 // ever added
	changed bool   // whether Schedule could find anything new
}

// Queue is a share of the cluster, in percent.
type Queue struct {
	Name                  string
	Capacity, MaxCapacity int64

	used, masters Resources
}

// Node is a NodeManager. An ask may name it by its Host, its Name or its Rack.
type Node struct {
	Host, Name, Rack string
	Capacity         Resources

	used Resources
	open bool
}

// Grant is room on a node.
type Grant struct {
	App    *App // nil if the application is gone
	Node   *Node
	Master bool
	Class
}

// New returns a scheduler with no nodes. The first queue is the default.
func New(queues []*Queue) *Scheduler {
	return &Scheduler{queues: queues, located: map[string][]*Node{}}
}

// Queues returns the queues in the order given.
func (s *Scheduler) Queues() []*Queue { return s.queues }

// Queue returns the queue of that name, or nil. Hadoop's clients call the
// default queue "default".
func (s *Scheduler) Queue(name string) *Queue {
	for _, q := range s.queues {
		if q.Name == name || "root."+q.Name == name {
			return q
		}
	}
	if name == "" || name == "default" || name == "root.default" {
		return s.queues[0]
	}
	return nil
}

// Used returns what the queue's containers hold.
func (q *Queue) Used() Resources { return q.used }

// Guaranteed returns the queue's capacity on today's nodes.
func (s *Scheduler) Guaranteed(q *Queue) Resources { return s.total.percent(q.Capacity) }

// Limit returns the queue's maximum on today's nodes.
func (s *Scheduler) Limit(q *Queue) Resources { return s.total.percent(q.MaxCapacity) }

// Used returns what the node's containers hold.
func (n *Node) Used() Resources { return n.used }

func (n *Node) locations() []string {
	return slices.Compact([]string{n.Host, n.Name, n.Rack})
}

// AddNode counts a node's capacity. It gets no containers until it is opened.
func (s *Scheduler) AddNode(n *Node) {
	s.nodes = append(s.nodes, n)
	for _, l := range n.locations() {
		s.located[l] = append(s.located[l], n)
	}
	s.total = s.total.Add(n.Capacity)
	s.changed = true
}

// RemoveNode undoes AddNode. The node's grants stay until they are released.
func (s *Scheduler) RemoveNode(n *Node) {
	same := func(o *Node) bool { return o == n }
	s.nodes = slices.DeleteFunc(s.nodes, same)
	for _, l := range n.locations() {
		s.located[l] = slices.DeleteFunc(s.located[l], same)
	}
	s.total = s.total.sub(n.Capacity)
	s.changed = true
}

// SetOpen says whether the node may get new containers.
func (s *Scheduler) SetOpen(n *Node, open bool) {
	s.changed = s.changed || open != n.open
	n.open = open
}

// Adopt accounts for a container that already exists.
func (s *Scheduler) Adopt(g *Grant) { s.account(g, Resources.Add) }

// Release gives back a grant, once.
func (s *Scheduler) Release(g *Grant) {
	s.account(g, Resources.sub)
	s.changed = true
}

func (s *Scheduler) account(g *Grant, op func(Resources, Resources) Resources) {
	g.Node.used = op(g.Node.used, g.Size)
	if g.App == nil {
		return
	}
	q := g.App.queue
	g.App.used, q.used = op(g.App.used, g.Size), op(q.used, g.Size)
	if g.Master {
		s.masters, q.masters = op(s.masters, g.Size), op(q.masters, g.Size)
	}
}

// Largest returns the most memory and the most cores that any node has.
func (s *Scheduler) Largest() (r Resources) {
	for _, n := range s.nodes {
		r = Resources{max(r.MemoryMiB, n.Capacity.MemoryMiB), max(r.Cores, n.Capacity.Cores)}
	}
	return r
}

// ErrNoNodes is what CheckFit returns while there is no node at all.
var ErrNoNodes = errors.New("no NodeManager is running")

// CheckFit returns an error unless a container of this size fits on some node
// when that is empty but for the application's own master, if it has one.
func (s *Scheduler) CheckFit(size Resources, master *Grant) error {
	if len(s.nodes) == 0 {
		return ErrNoNodes
	}
	var beside string
	for _, n := range s.nodes {
		switch {
		case !size.within(n.Capacity):
		case master != nil && master.Node == n && !size.within(n.Capacity.sub(master.Size)):
			beside = fmt.Sprintf(" beside its ApplicationMaster (%v)", master.Size)
		default:
			return nil
		}
	}
	return fmt.Errorf("a container of %v fits on no node%s: the most that one has is %v", size, beside, s.Largest())
}

// Nodes returns how many nodes there are.
func (s *Scheduler) Nodes() int { return len(s.nodes) }
