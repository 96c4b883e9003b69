package scheduler

import (
	"cmp"
	"slices"
)

// Anywhere is the location of the ask that gives a class's total.
const Anywhere = "*"

// Class is what asks have in common when they are for the same containers.
type Class struct {
	Priority  int32 // the lowest is served first
	RequestID int64
	Size      Resources
}

// Ask is how many containers of a class an application still wants at a
// location. As in YARN, it replaces the earlier ask for both.
type Ask struct {
	Class
	// A host, a rack or Anywhere.
	Location string
	Count    int
	// Strict means that a container is not to be placed at this location for
	// its own sake, only on a host or rack within it that was asked for.
	Strict bool
}

// App is an application in a queue.
type App struct {
	queue   *Queue
	order   uint64
	used    Resources
	demands []*demand // by priority
	shunned map[string]bool
	lostOn  []*Node // where its masters ended
}

// demand is all the asks of one class.
type demand struct {
	Class
	master bool
	count  int
	strict bool
	wanted []Ask // hosts and racks, sorted by location
}

// NewApp returns an application that asks for nothing yet.
func (s *Scheduler) NewApp(q *Queue) *App {
	s.apps++
	return &App{queue: q, order: s.apps}
}

// Queue returns the application's queue.
func (a *App) Queue() *Queue { return a.queue }

// Used returns what the application's containers hold.
func (a *App) Used() Resources { return a.used }

// AskMaster asks for the ApplicationMaster's container.
func (s *Scheduler) AskMaster(a *App, size Resources) {
	a.demands = []*demand{{Class: Class{Size: size}, master: true, count: 1}}
	s.update(a)
}

// MasterLost makes the node the last choice for the application's later masters.
// A node that can start nothing is the emptiest, and would get every attempt.
func (a *App) MasterLost(n *Node) { a.lostOn = append(a.lostOn, n) }

// Withdraw drops the application's asks and its blacklist.
func (s *Scheduler) Withdraw(a *App) {
	a.demands, a.shunned = nil, nil
	s.update(a)
}

// Ask records an application's asks.
func (s *Scheduler) Ask(a *App, asks ...Ask) {
	if len(asks) == 0 {
		return
	}
	for _, ask := range asks {
		i := slices.IndexFunc(a.demands, func(d *demand) bool { return d.Class == ask.Class && !d.master })
		if i < 0 {
			i, a.demands = len(a.demands), append(a.demands, &demand{Class: ask.Class})
		}
		a.demands[i].set(ask)
	}
	slices.SortStableFunc(a.demands, func(x, y *demand) int { return cmp.Compare(x.Priority, y.Priority) })
	s.update(a)
}

// Shun adds a host or rack to the application's blacklist, or takes it off.
func (s *Scheduler) Shun(a *App, location string, shun bool) {
	if !shun {
		delete(a.shunned, location)
		s.changed = true
		return
	}
	if a.shunned == nil {
		a.shunned = map[string]bool{}
	}
	a.shunned[location] = true
}

func (a *App) shuns(n *Node) bool {
	return len(a.shunned) > 0 && (a.shunned[n.Host] || a.shunned[n.Name] || a.shunned[n.Rack])
}

func (s *Scheduler) update(a *App) {
	a.demands = slices.DeleteFunc(a.demands, func(d *demand) bool { return d.count <= 0 && len(d.wanted) == 0 })
	i, listed := slices.BinarySearchFunc(s.asking, a, func(x, y *App) int { return cmp.Compare(x.order, y.order) })
	switch asks := a.next() != nil; {
	case asks && !listed:
		s.asking = slices.Insert(s.asking, i, a)
	case !asks && listed:
		s.asking = slices.Delete(s.asking, i, i+1)
	}
	s.changed = true
}

// next returns the most urgent open demand, or nil.
func (a *App) next() *demand {
	for _, d := range a.demands {
		if d.count > 0 {
			return d
		}
	}
	return nil
}

func (d *demand) find(location string) (int, bool) {
	return slices.BinarySearchFunc(d.wanted, location, func(a Ask, l string) int { return cmp.Compare(a.Location, l) })
}

func (d *demand) set(ask Ask) {
	if ask.Location == Anywhere {
		d.count, d.strict = ask.Count, ask.Strict
		return
	}
	switch i, found := d.find(ask.Location); {
	case found && ask.Count > 0:
		d.wanted[i] = ask
	case found:
		d.wanted = slices.Delete(d.wanted, i, i+1)
	case ask.Count > 0:
		d.wanted = slices.Insert(d.wanted, i, ask)
	}
}

// take counts a container on n against the asks that it meets.
func (d *demand) take(n *Node) {
	d.count--
	for _, l := range n.locations() {
		if i, found := d.find(l); found {
			ask := d.wanted[i]
			ask.Count--
			d.set(ask)
		}
	}
}
