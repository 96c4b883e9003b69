package scheduler

import (
	"fmt"
	"slices"
)

// Schedule grants all that can be granted now. It costs nothing if nothing has
// changed since the last call.
func (s *Scheduler) Schedule() []*Grant {
	if !s.changed {
		return nil
	}
	var grants []*Grant
	var tooLarge []Resources // for every node, for the rest of this call
	hopeless := func(a *App) bool {
		return !slices.ContainsFunc(a.demands, func(d *demand) bool { return d.count > 0 && !exceeds(d.Size, tooLarge) })
	}
	for apps := slices.Clone(s.asking); len(apps) > 0; {
		first := 0
		for i, a := range apps {
			if s.before(a, apps[first]) {
				first = i
			}
		}
		if g := s.grant(apps[first], &tooLarge); g != nil {
			grants = append(grants, g)
		} else {
			apps = slices.DeleteFunc(slices.Delete(apps, first, first+1), hopeless)
		}
	}
	s.changed = false
	return grants
}

func exceeds(size Resources, tooLarge []Resources) bool {
	return slices.ContainsFunc(tooLarge, func(r Resources) bool { return r.within(size) })
}

// load is how much of its guarantee a queue would use with the given resources.
func (s *Scheduler) load(q *Queue, used Resources) float64 {
	const least = 1e-6 // a queue without a guarantee comes after all others
	return (used.share(s.total) + least*least) / max(float64(q.Capacity)/100, least)
}

func (s *Scheduler) before(a, b *App) bool {
	if a.queue != b.queue {
		return s.load(a.queue, a.queue.used) < s.load(b.queue, b.queue.used)
	}
	return a.used.share(s.total) < b.used.share(s.total)
}

func (s *Scheduler) grant(a *App, tooLarge *[]Resources) *Grant {
	for _, d := range a.demands {
		if d.count <= 0 || s.limit(a, d) != noLimit || exceeds(d.Size, *tooLarge) {
			continue
		}
		n := s.place(a, d)
		if n == nil {
			if !d.strict && len(a.shunned) == 0 {
				*tooLarge = append(*tooLarge, d.Size)
			}
			continue
		}
		g := &Grant{App: a, Node: n, Master: d.master, Class: d.Class}
		s.Adopt(g)
		d.take(n)
		s.update(a)
		return g
	}
	return nil
}

type limit int

const (
	noLimit limit = iota
	clusterMasters
	queueMasters
	queueMaximum
)

// limit returns what forbids the demand's next container, other than room.
func (s *Scheduler) limit(a *App, d *demand) limit {
	q := a.queue
	over := func(held, used, most Resources) bool { return held != Resources{} && !used.Add(d.Size).within(most) }
	switch {
	case d.master && over(s.masters, s.masters, s.total.percent(masterPercent)):
		return clusterMasters
	case d.master && over(q.masters, q.masters, s.Limit(q).percent(masterPercent)):
		return queueMasters
	case d.master && over(q.used, q.used, s.Limit(q)), over(q.used.sub(q.masters), q.used, s.Limit(q)):
		return queueMaximum
	}
	return noLimit
}

// place picks the emptiest node among the hosts asked for, or else among the
// racks, or else among all.
func (s *Scheduler) place(a *App, d *demand) *Node {
	var best *Node
	var least float64
	consider := func(n *Node) {
		after := n.used.Add(d.Size)
		if !n.open || !after.within(n.Capacity) || a.shuns(n) {
			return
		}
		load := after.share(n.Capacity)
		if d.master && slices.Contains(a.lostOn, n) {
			load++
		}
		if best == nil || load < least {
			best, least = n, load
		}
	}
	for _, racks := range []bool{false, true} {
		for _, ask := range d.wanted {
			nodes := s.located[ask.Location]
			if len(nodes) > 0 && (nodes[0].Rack == ask.Location) == racks && (!racks || !ask.Strict) {
				for _, n := range nodes {
					consider(n)
				}
			}
		}
		if best != nil {
			return best
		}
	}
	if !d.strict {
		for _, n := range s.nodes {
			consider(n)
		}
	}
	return best
}

// Waiting says what the application waits for, or nothing if it has no open ask.
func (s *Scheduler) Waiting(a *App) string {
	d := a.next()
	if d == nil {
		return ""
	}
	what := "a container"
	if d.master {
		what = "its ApplicationMaster's container"
	}
	var why string
	switch limit := s.limit(a, d); {
	case !slices.ContainsFunc(s.nodes, func(n *Node) bool { return n.open }):
		why = "no NodeManager can take containers"
	case limit == clusterMasters:
		why = "ApplicationMasters already hold their half of the cluster"
	case limit == queueMasters:
		why = fmt.Sprintf("ApplicationMasters already hold their half of queue %s", a.queue.Name)
	case limit == queueMaximum && a.queue.MaxCapacity < 100:
		why = fmt.Sprintf("queue %s is at its limit of %v", a.queue.Name, s.Limit(a.queue))
	case d.strict || len(a.shunned) > 0:
		why = "no node that it accepts has that much free"
	default:
		why = "no node has that much free"
	}
	return fmt.Sprintf("waiting for %s of %v: %s", what, d.Size, why)
}

// Contended reports whether another application waits for room that a holds,
// and would still have the smaller share once it got a container.
func (s *Scheduler) Contended(a *App) bool {
	return slices.ContainsFunc(s.asking, func(b *App) bool {
		d := b.next()
		limit := s.limit(b, d)
		if b.queue == a.queue {
			return (limit == noLimit || limit == queueMaximum) && b.used.Add(d.Size).share(s.total) < a.used.share(s.total)
		}
		return limit == noLimit && s.load(b.queue, b.queue.used.Add(d.Size)) < s.load(a.queue, a.queue.used)
	})
}

// Headroom returns how much more the application could get now.
func (s *Scheduler) Headroom(a *App) Resources {
	free := s.total
	for _, q := range s.queues {
		free = free.sub(q.used)
	}
	allowed := s.Limit(a.queue).sub(a.queue.used)
	return Resources{max(min(free.MemoryMiB, allowed.MemoryMiB), 0), max(min(free.Cores, allowed.Cores), 0)}
}
