package tracker

import (
	"fmt"
	"slices"

	"github.com/howdah-project/howdah/mapreduce/internal/input"
)

// MaxFailures is how often one task may fail before its job does.
const MaxFailures = 4

// MaxCounters is how many counters a job may have.
const MaxCounters = 200

// Kind is a task's phase.
type Kind int

// The phases, in order.
const (
	Sample Kind = iota
	Map
	Reduce
	kinds
)

func (k Kind) String() string { return [...]string{"sample", "map", "reduce"}[k] }

// Attempt is one run of a task.
type Attempt struct {
	Kind         Kind
	Task, Number int
}

// Node is a NodeManager.
type Node struct {
	Name     string // in the spec
	Endpoint string // host:port
	Place    input.Place
}

// Output is where a finished map's records are.
type Output struct {
	Attempt Attempt
	Node    Node
}

// Counters are a task's or a job's counts, by name.
type Counters map[string]int64

type state int

const (
	pending state = iota
	running
	done
)

type task struct {
	state    state
	attempt  Attempt // the latest
	node     Node    // of that attempt
	places   []input.Place
	progress float64
	failedOn []string // a node's name for each failure
	counters Counters
}

type phase struct {
	tasks []*task
	done  int
	// Tasks that were pending when they were added, under each of their hosts
	// and racks and under anywhere.
	waiting map[string][]*task
}

const anywhere = ""

// Tracker is the state of one job's tasks.
type Tracker struct {
	phases  [kinds]phase
	workers map[string]int  // by node name
	counted map[string]bool // the names of all counters
	err     error
}

// New returns a tracker with a map for each split.
func New(sample bool, splits []input.Split, reduces int) *Tracker {
	t := &Tracker{workers: map[string]int{}, counted: map[string]bool{}}
	add := func(kind Kind, places []input.Place) {
		p := &t.phases[kind]
		task := &task{attempt: Attempt{kind, len(p.tasks), -1}, places: places}
		p.tasks = append(p.tasks, task)
		t.enqueue(task)
	}
	for k := range t.phases {
		t.phases[k].waiting = map[string][]*task{}
	}
	if sample {
		add(Sample, nil)
	}
	for _, s := range splits {
		add(Map, s.Places)
	}
	for range reduces {
		add(Reduce, nil)
	}
	return t
}

func (t *Tracker) enqueue(task *task) {
	p := &t.phases[task.attempt.Kind]
	if task.state == done {
		p.done--
	}
	task.state, task.progress, task.counters = pending, 0, nil
	for _, l := range append(locations(task.places), anywhere) {
		p.waiting[l] = append(p.waiting[l], task)
	}
}

// locations returns the hosts and racks, each once.
func locations(places []input.Place) []string {
	var all []string
	for _, p := range places {
		all = append(all, p.Host, p.Rack)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(l string) bool { return l == anywhere })
}

// current returns the first phase that is not done, or kinds.
func (t *Tracker) current() Kind {
	k := Sample
	for k < kinds && t.left(k) == 0 {
		k++
	}
	return k
}

func (t *Tracker) left(k Kind) int { return len(t.phases[k].tasks) - t.phases[k].done }

// Ended reports whether the job has ended, and why if it has failed.
func (t *Tracker) Ended() (bool, error) { return t.err != nil || t.current() == kinds, t.err }

// Join counts a worker on the node.
func (t *Tracker) Join(n Node) { t.workers[n.Name]++ }

// Leave undoes Join.
func (t *Tracker) Leave(n Node) {
	if t.workers[n.Name]--; t.workers[n.Name] == 0 {
		delete(t.workers, n.Name)
	}
}

// Start returns an attempt for an idle worker on the node, and whether its input
// is on that host. It prefers such a task, then one on the rack.
func (t *Tracker) Start(n Node) (a Attempt, local, ok bool) {
	if ended, _ := t.Ended(); ended {
		return Attempt{}, false, false
	}
	p := &t.phases[t.current()]
	for i, l := range []string{n.Place.Host, n.Place.Rack, anywhere} {
		queue := p.waiting[l]
		for len(queue) > 0 && queue[0].state != pending {
			queue = queue[1:]
		}
		p.waiting[l] = queue
		for _, task := range queue {
			if task.state == pending && t.suits(task, n) {
				task.state, task.node = running, n
				task.attempt.Number++
				return task.attempt, i == 0, true
			}
		}
	}
	return Attempt{}, false, false
}

// suits keeps a task from a node where it failed, while it has another to go to.
func (t *Tracker) suits(task *task, n Node) bool {
	if !slices.Contains(task.failedOn, n.Name) {
		return true
	}
	for name := range t.workers {
		if !slices.Contains(task.failedOn, name) {
			return false
		}
	}
	return true
}

func (t *Tracker) in(s state, a Attempt) *task {
	if task := t.phases[a.Kind].tasks[a.Task]; task.state == s && task.attempt == a {
		return task
	}
	return nil
}

// Advance records a running attempt's progress, from 0 to 1.
func (t *Tracker) Advance(a Attempt, progress float64) {
	if task := t.in(running, a); task != nil {
		task.progress = min(progress, 1)
	}
}

// Succeed ends an attempt whose output is in place.
func (t *Tracker) Succeed(a Attempt, counters Counters) {
	if task := t.in(running, a); task != nil {
		task.state, task.progress, task.counters = done, 1, counters
		t.phases[a.Kind].done++
		for name := range counters {
			t.counted[name] = true
		}
		if len(t.counted) > MaxCounters && t.err == nil {
			t.err = fmt.Errorf("the job has more than the limit of %d counters", MaxCounters)
		}
	}
}

// Interrupt ends an attempt that is not to blame.
func (t *Tracker) Interrupt(a Attempt) {
	if task := t.in(running, a); task != nil {
		t.enqueue(task)
	}
}

// Fail ends an attempt. A final failure is one that would only happen again.
func (t *Tracker) Fail(a Attempt, why string, final bool) {
	if task := t.in(running, a); task != nil {
		t.fail(task, why, final)
	}
}

func (t *Tracker) fail(task *task, why string, final bool) {
	task.failedOn = append(task.failedOn, task.node.Name)
	t.enqueue(task)
	switch a := task.attempt; {
	case t.err != nil:
	case final:
		t.err = fmt.Errorf("%v task %d failed on %s: %s", a.Kind, a.Task, task.node.Name, why)
	case len(task.failedOn) >= MaxFailures:
		t.err = fmt.Errorf("%v task %d failed %d times, last on %s: %s", a.Kind, a.Task, len(task.failedOn), task.node.Name, why)
	}
}

// LoseOutput has a map run again because its output cannot be read, and with it
// all others on its node if that is unreachable. It reports whether that is news.
func (t *Tracker) LoseOutput(a Attempt, why string, unreachable bool) bool {
	lost := t.in(done, a)
	if lost == nil {
		return false
	}
	t.fail(lost, "its output was lost: "+why, false)
	for _, task := range t.phases[Map].tasks {
		if unreachable && task.state == done && task.node == lost.node {
			t.enqueue(task)
		}
	}
	return true
}

// Outputs returns the maps' outputs, in order. It is for a reduce that has just started.
func (t *Tracker) Outputs() []Output {
	outputs := make([]Output, len(t.phases[Map].tasks))
	for i, task := range t.phases[Map].tasks {
		outputs[i] = Output{task.attempt, task.node}
	}
	return outputs
}

// Demand returns how many workers the job could use now, and how many it will
// be able to use at once before it ends.
func (t *Tracker) Demand() (now, later int) {
	if t.err != nil {
		return 0, 0
	}
	maps, reduces := t.left(Map), t.left(Reduce)
	if maps > 0 {
		return maps, max(maps, reduces)
	}
	return reduces, reduces
}

// Wanted counts the pending maps by the hosts and racks of their input.
func (t *Tracker) Wanted() map[string]int {
	wanted := map[string]int{}
	for _, task := range t.phases[Map].tasks {
		if task.state == pending {
			for _, l := range locations(task.places) {
				wanted[l]++
			}
		}
	}
	return wanted
}

// Progress returns a phase's tasks, how many are done, and its progress from 0 to 1.
func (t *Tracker) Progress(k Kind) (tasks, done int, progress float64) {
	p := t.phases[k]
	if len(p.tasks) == 0 {
		return 0, 0, 1
	}
	for _, task := range p.tasks {
		progress += task.progress
	}
	return len(p.tasks), p.done, progress / float64(len(p.tasks))
}

// Counters sums the counters of each finished map and reduce, once.
func (t *Tracker) Counters() Counters {
	sum := Counters{}
	for _, p := range t.phases[Map:] {
		for _, task := range p.tasks {
			for name, n := range task.counters {
				sum[name] += n
			}
			if len(task.failedOn) > 0 {
				sum["failed attempts"] += int64(len(task.failedOn))
			}
		}
	}
	return sum
}
