package master

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/internal/yarn/shuffle"
	"github.com/howdah-project/howdah/mapreduce/internal/staging"
	"github.com/howdah-project/howdah/mapreduce/internal/tracker"
	"github.com/howdah-project/howdah/mapreduce/internal/umbilical"
)

// lastCall bounds what is done after SIGTERM, which SIGKILL soon follows.
const lastCall = 2 * time.Second

type master struct {
	id      yarn.AttemptID
	plan    *staging.Plan
	output  *staging.Output
	manager *yarn.Master
	nodes   *yarn.Nodes
	launch  *yarnpb.ContainerLaunchContextProto
	// poked has a value while the ResourceManager should be called.
	poked chan struct{}

	mu         sync.Mutex
	changed    *sync.Cond // for idle workers
	tasks      *tracker.Tracker
	boundaries [][]byte
	widest     []int    // of each map's latest output
	sources    *sources // nil until a reduce needs it, and again when a map ends
	slots      map[yarn.ContainerID]*slot
	joined     int // slots whose worker has connected
	release    []yarn.ContainerID
	shunned    map[string]time.Time // until when, by node name
	nodeCount  int
	contended  bool
	misfires   int // containers in a row that brought no worker
	err        error
}

// Run runs one attempt of the job. It returns nil once the ResourceManager has
// the job's outcome, good or bad; after an error another attempt may follow.
func Run(ctx context.Context, session *staging.Session, id yarn.ContainerID, has func(job string) bool) error {
	plan, err := session.ReadPlan(ctx, string(umbilical.Secret(session.Credentials, umbilical.PlanPath)))
	if err != nil {
		return err
	}
	m := &master{
		id: id.Attempt, plan: plan, poked: make(chan struct{}, 1),
		tasks: tracker.New(plan.Sample, plan.Splits, plan.Reducers), widest: make([]int, len(plan.Splits)),
		slots: map[yarn.ContainerID]*slot{}, shunned: map[string]time.Time{},
	}
	m.changed = sync.NewCond(&m.mu)
	host := os.Getenv("NM_HOST")
	if m.manager, err = yarn.NewMaster(session.Cluster, session.Credentials, host, yarn.Resource(plan.MemoryMiB, 1)); err != nil {
		return err
	}
	defer m.manager.Close()
	if m.nodes, err = yarn.NewNodes(session.Cluster); err != nil {
		return err
	}
	if m.output, err = session.TakeOver(ctx, plan, id.Attempt.Number); err != nil {
		return err
	}
	listener, secrets, err := umbilical.Listen(host)
	if err != nil {
		return err
	}
	defer listener.Close()
	m.launch = workerLaunch(session, plan, secrets)

	switch {
	case m.output.Committed:
	case !has(plan.Job):
		m.err = fmt.Errorf("the executable does not pass a job named %q to mapreduce.Main", plan.Job)
	default:
		if err := m.work(ctx, listener); err != nil {
			return m.abandon(ctx, err)
		}
	}
	if m.err == nil {
		m.err = m.output.Commit(ctx, m.tasks.Counters())
	}
	if err := m.manager.Finish(ctx, m.err, m.status(true)); err != nil {
		return m.abandon(ctx, err)
	}
	// Until the outcome was in the log, another attempt would have needed the plan.
	return session.Discard(ctx, plan)
}

func workerLaunch(session *staging.Session, plan *staging.Plan, secrets []token.Secret) *yarnpb.ContainerLaunchContextProto {
	launch := session.Launch(plan, umbilical.Worker, append(secrets, session.Credentials.Secrets...))
	key := token.Token{Kind: "mapreduce.job", Password: umbilical.Secret(session.Credentials, umbilical.ShuffleKey)}
	launch.ServiceData = []*yarnpb.StringBytesMapProto{{Key: new(shuffle.Service), Value: key.Marshal()}}
	return launch
}

// abandon gives up the attempt. If the whole job has been killed, nobody else
// may be left to remove its files.
func (m *master) abandon(ctx context.Context, cause error) error {
	stopped := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCall)
	defer cancel()
	if stopped {
		if _, cause = m.manager.Allocate(ctx, yarn.Needs{}); cause == nil {
			cause = errors.New("told to stop")
		}
	}
	if rpc.ClassOf(cause) == rpc.ApplicationNotFound {
		return m.output.Discard(ctx, m.plan)
	}
	return cause
}

// work returns nil once the tasks have all succeeded or m.err says why not.
func (m *master) work(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { rpc.Accept(ctx, listener, slog.Default(), m.greet) })

	ticker := time.NewTicker(umbilical.Heartbeat)
	defer ticker.Stop()
	news, awaiting := make(chan error, 1), false
	for {
		needs, ended := m.needs()
		if ended {
			return nil
		}
		response, err := m.manager.Allocate(ctx, needs)
		if rpc.ClassOf(err) == rpc.InvalidResourceRequest {
			m.do(func() { m.err = err })
			return nil
		} else if err != nil {
			return err
		}
		m.nodes.AddTokens(response.NmTokens)
		for _, s := range m.hear(ctx, response) {
			running.Go(func() { m.serve(s) })
		}
		if !awaiting {
			awaiting = true
			running.Go(func() { news <- m.manager.Await(ctx) })
		}
		select {
		case <-news: // If that was an error, Allocate will meet it too.
			awaiting = false
		case <-m.poked:
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// do makes a change, and wakes all who may care.
func (m *master) do(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.changed.Broadcast()
	select {
	case m.poked <- struct{}{}:
	default:
	}
}

func (m *master) needs() (needs yarn.Needs, ended bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	ended, err := m.tasks.Ended()
	if m.err == nil {
		m.err = err
	}
	maps.DeleteFunc(m.shunned, func(_ string, until time.Time) bool { return time.Now().After(until) })
	now, _ := m.tasks.Demand()
	needs = yarn.Needs{Containers: max(now-len(m.slots), 0), Release: m.release, MapReduce: m.status(false)}
	m.release = nil
	if needs.Containers > 0 {
		needs.Near = m.tasks.Wanted()
	}
	if len(m.shunned) < m.nodeCount {
		needs.Shun = slices.Sorted(maps.Keys(m.shunned))
	}
	if needs.Progress = float32(needs.MapReduce.Map.Progress); m.plan.Reducers > 0 {
		needs.Progress = (needs.Progress + float32(needs.MapReduce.Reduce.Progress)) / 2
	}
	return needs, ended || m.err != nil
}

func (m *master) status(final bool) *yarnpb.MapReduceStatus {
	phase := func(kind tracker.Kind) *yarnpb.Phase {
		tasks, done, progress := m.tasks.Progress(kind)
		if m.output.Committed {
			done, progress = tasks, 1
		}
		return &yarnpb.Phase{Tasks: uint32(tasks), Done: uint32(done), Progress: progress}
	}
	status := &yarnpb.MapReduceStatus{Map: phase(tracker.Map), Reduce: phase(tracker.Reduce)}
	if final {
		counters := m.tasks.Counters()
		if m.output.Committed {
			counters = m.output.Counters
		}
		for _, name := range slices.Sorted(maps.Keys(counters)) {
			status.Counters = append(status.Counters, &yarnpb.Counter{Name: strings.ToValidUTF8(name, "?"), Value: counters[name]})
		}
	}
	return status
}

// hear takes the ResourceManager's answer, and returns the slots to start.
func (m *master) hear(ctx context.Context, response *yarnpb.AllocateResponseProto) (fresh []*slot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.nodeCount, m.contended = int(response.GetNumClusterNodes()), response.GetContended()
	for _, c := range response.AllocatedContainers {
		id := yarn.ContainerIDOf(c.Id)
		// An ask can cross a grant on the way, so more may come than are wanted.
		if _, later := m.tasks.Demand(); len(m.slots) >= later {
			m.release = append(m.release, id)
			continue
		}
		m.slots[id] = newSlot(ctx, c)
		fresh = append(fresh, m.slots[id])
	}
	for _, status := range response.CompletedContainerStatuses {
		if s := m.slots[yarn.ContainerIDOf(status.ContainerId)]; s != nil {
			s.end(&containerEnded{status.GetExitStatus(), status.GetDiagnostics()})
		}
	}
	m.changed.Broadcast()
	return fresh
}
