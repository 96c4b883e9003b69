package master

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/mapreduce/internal/input"
	"github.com/howdah-project/howdah/mapreduce/internal/tracker"
	"github.com/howdah-project/howdah/mapreduce/internal/umbilical"
	"github.com/howdah-project/howdah/mapreduce/internal/worker"
)

const (
	// startTimeout allows for fetching the executable on a busy cluster.
	startTimeout = 5 * time.Minute
	// obituaryWait is how long the reason for a worker's end may take to arrive.
	obituaryWait = 3 * time.Second
	// shunFor sends the next container elsewhere after a failure. It is short,
	// since there may be no room elsewhere.
	shunFor     = time.Second
	maxMisfires = 8
)

// slot is a container of the job.
type slot struct {
	container *yarnpb.ContainerProto
	node      tracker.Node
	ctx       context.Context // ends with the container; the cause may be a *containerEnded
	end       context.CancelCauseFunc
	conn      chan *umbilical.Conn
	// cutOff is set, under master.mu, when nothing can be fetched from its node.
	cutOff bool
}

type containerEnded struct {
	status int32
	why    string
}

func (e *containerEnded) Error() string { return "its container ended: " + e.why }

func blameless(err error) bool {
	ended, ok := errors.AsType[*containerEnded](err)
	return ok && yarn.Blameless(ended.status) || errors.Is(err, context.Canceled)
}

func newSlot(ctx context.Context, c *yarnpb.ContainerProto) *slot {
	s := &slot{container: c, conn: make(chan *umbilical.Conn), node: tracker.Node{
		Name: c.GetHostName(), Endpoint: yarn.Endpoint(c.NodeId), Place: input.Place{Host: c.NodeId.GetHost(), Rack: c.GetRack()},
	}}
	s.ctx, s.end = context.WithCancelCause(ctx)
	return s
}

// greet hands a worker's connection to its slot, and keeps it open for as long as that lasts.
func (m *master) greet(_ context.Context, raw net.Conn) {
	conn := umbilical.NewConn(raw)
	defer conn.Close()
	var hello umbilical.Hello
	if conn.SetDeadline(time.Now().Add(umbilical.Silence)) != nil || conn.Decode(&hello) != nil {
		return
	}
	id, _ := yarn.ParseContainerID(hello.Container) // No slot has the zero id.
	m.mu.Lock()
	s := m.slots[id]
	m.mu.Unlock()
	if s == nil {
		return
	}
	select {
	case s.conn <- conn:
	case <-s.ctx.Done():
	}
	<-s.ctx.Done()
}

// serve starts a container's worker and gives it tasks while it is of use.
func (m *master) serve(s *slot) {
	id := yarn.ContainerIDOf(s.container.Id)
	defer m.do(func() {
		s.end(nil)
		delete(m.slots, id)
		m.release = append(m.release, id)
	})
	conn, err := m.start(s)
	if err != nil {
		m.misfire(s, err)
		return
	}
	defer context.AfterFunc(s.ctx, func() { m.do(func() {}) })()
	m.do(func() {
		m.misfires = 0
		m.joined++
		m.tasks.Join(s.node)
	})
	for fit, ran := true, false; ; ran = true {
		t := m.next(s, fit, ran)
		if t == nil {
			return
		}
		result, err := m.run(s, conn, t)
		fit = m.conclude(s, t, result, err)
	}
}

func (m *master) start(s *slot) (*umbilical.Conn, error) {
	if err := m.nodes.Start(s.ctx, s.container, m.launch); err != nil && s.ctx.Err() == nil {
		return nil, err
	}
	select {
	case conn := <-s.conn:
		return conn, nil
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	case <-time.After(startTimeout):
		return nil, fmt.Errorf("it did not connect within %v", startTimeout)
	}
}

func (m *master) misfire(s *slot, err error) {
	if blameless(err) {
		return
	}
	slog.Warn("a worker did not start", "host", s.node.Name, "why", err)
	m.do(func() {
		m.shunned[s.node.Name] = time.Now().Add(shunFor)
		// One bad node must not fail a job that has workers elsewhere.
		if m.misfires++; m.misfires >= maxMisfires && m.joined == 0 && m.err == nil {
			m.err = fmt.Errorf("%d workers in a row did not start, the last on %s: %w", m.misfires, s.node.Name, err)
		}
	})
}

// task is an attempt that a worker has been given.
type task struct {
	attempt    tracker.Attempt
	assignment umbilical.Assignment
	local      bool
	sources    *sources
}

// sources are the maps' outputs. All running reduces share them, as there may
// be thousands of each. They never change.
type sources struct {
	outputs []tracker.Output
	listed  []umbilical.Source
}

func (m *master) listSources() *sources {
	s := &sources{outputs: m.tasks.Outputs()}
	for i, o := range s.outputs {
		s.listed = append(s.listed, umbilical.Source{Node: o.Node.Endpoint, Name: m.name(o.Attempt), Widest: m.widest[i]})
	}
	return s
}

// next waits for a task. It returns nil when the worker has left the job.
func (m *master) next(s *slot, fit, ran bool) *task {
	m.mu.Lock()
	defer m.mu.Unlock()
	for fit && s.ctx.Err() == nil && !s.cutOff {
		if ran && m.contended {
			m.contended = false // One container goes for each time that it is said.
			break
		}
		if attempt, local, ok := m.tasks.Start(s.node); ok {
			return m.assign(attempt, local)
		}
		if _, later := m.tasks.Demand(); m.joined > later {
			break
		}
		m.changed.Wait()
	}
	m.joined--
	m.tasks.Leave(s.node)
	return nil
}

// name returns Hadoop's form of an attempt's id. It differs between ApplicationMasters.
func (m *master) name(a tracker.Attempt) string {
	return fmt.Sprintf("attempt_%s_%.1s_%06d_%d", m.id.App.Digits(), a.Kind, a.Task, int(m.id.Number-1)*1_000_000+a.Number)
}

func (m *master) assign(attempt tracker.Attempt, local bool) *task {
	plan := m.plan
	t := &task{attempt: attempt, local: local, assignment: umbilical.Assignment{
		Job: plan.Job, Args: plan.Args, MemoryMiB: plan.MemoryMiB, Reducers: plan.Reducers,
		Kind: attempt.Kind, Task: attempt.Task, Name: m.name(attempt),
	}}
	a := &t.assignment
	switch attempt.Kind {
	case tracker.Sample:
		a.Chunks = input.Sample(plan.Splits, min(max(32, 4*plan.Reducers), 4000), worker.SampleBytes)
	case tracker.Map:
		a.Chunks, a.Boundaries = plan.Splits[attempt.Task].Chunks, m.boundaries
	case tracker.Reduce:
		if m.sources == nil {
			m.sources = m.listSources()
		}
		t.sources, a.Sources = m.sources, m.sources.listed
	}
	if attempt.Kind == tracker.Reduce || plan.Reducers == 0 {
		a.Output = plan.Draft(a.Name)
	}
	return t
}

// run has the worker run an attempt, and commits what it wrote.
func (m *master) run(s *slot, conn *umbilical.Conn, t *task) (*umbilical.Result, error) {
	var report umbilical.Report
	err := errors.Join(conn.SetDeadline(time.Now().Add(umbilical.Silence)), conn.Encode(t.assignment))
	for err == nil && report.Result == nil {
		report = umbilical.Report{}
		err = errors.Join(conn.SetDeadline(time.Now().Add(umbilical.Silence)), conn.Decode(&report))
		m.mu.Lock()
		m.tasks.Advance(t.attempt, report.Progress)
		m.mu.Unlock()
	}
	if err != nil {
		select {
		case <-s.ctx.Done():
			return nil, context.Cause(s.ctx)
		case <-time.After(obituaryWait):
			return nil, fmt.Errorf("its worker stopped answering: %w", err)
		}
	}
	if report.Result.Failure == nil && t.assignment.Output != "" {
		part := fmt.Sprintf("part-%.1s-%05d", t.attempt.Kind, t.attempt.Task)
		if err := m.output.Accept(s.ctx, t.assignment.Output, part); err != nil {
			return nil, err
		}
	}
	return report.Result, nil
}

// conclude records an attempt's end, and reports whether its worker is fit for another.
func (m *master) conclude(s *slot, t *task, result *umbilical.Result, err error) (fit bool) {
	m.do(func() {
		switch {
		case blameless(err):
			m.tasks.Interrupt(t.attempt)
		case err != nil:
			m.fail(s, t, &umbilical.Failure{Why: err.Error()})
		case result.Failure == nil:
			m.succeed(t, result)
			fit = true
		case result.Failure.Lost != nil:
			m.tasks.Interrupt(t.attempt)
			m.lose(t.sources.outputs[result.Failure.Lost.Source], result.Failure)
			fit = true
		default:
			// The job's code may have left the process in any state.
			m.fail(s, t, result.Failure)
		}
	})
	return fit
}

func (m *master) succeed(t *task, result *umbilical.Result) {
	switch t.attempt.Kind {
	case tracker.Sample:
		m.boundaries = result.Boundaries
	case tracker.Map:
		m.widest[t.attempt.Task], m.sources = result.Widest, nil
	}
	if t.local {
		result.Counters["data-local maps"] = 1
	}
	m.tasks.Succeed(t.attempt, result.Counters)
}

func (m *master) fail(s *slot, t *task, f *umbilical.Failure) {
	slog.Warn("an attempt failed", "attempt", t.assignment.Name, "host", s.node.Name, "why", f.Why)
	m.shunned[s.node.Name] = time.Now().Add(shunFor)
	m.tasks.Fail(t.attempt, f.Why, f.Final)
}

func (m *master) lose(o tracker.Output, f *umbilical.Failure) {
	if !m.tasks.LoseOutput(o.Attempt, f.Why, f.Lost.Unreachable) {
		return
	}
	slog.Warn("a map's output is lost", "attempt", m.name(o.Attempt), "host", o.Node.Name, "why", f.Why)
	for _, s := range m.slots {
		s.cutOff = s.cutOff || f.Lost.Unreachable && s.node == o.Node
	}
}
