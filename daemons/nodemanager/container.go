package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/internal/yarn/shuffle"
)

// stopGrace is the time between SIGTERM and SIGKILL.
const stopGrace = 3 * time.Second

type app struct {
	record *computepb.NodeApplication
	// removing is set while its files are being deleted.
	removing bool
}

type container struct {
	id     yarn.ContainerID
	record *computepb.NodeContainer
	// wanted ends when the container is told to stop, or the NodeManager stops.
	wanted context.Context
	unwant context.CancelFunc
	// unreported is set while the ResourceManager has not been told of a change.
	unreported bool
	usage      usage
}

// order is what a container is started from.
type order struct {
	user    string
	context *yarnpb.ContainerLaunchContextProto
}

func (m *manager) add(r *computepb.NodeContainer) *container {
	c := &container{id: yarn.ContainerIDOf(r.Status.GetId()), record: r}
	c.wanted, c.unwant = context.WithCancel(m.ctx)
	if r.Stopping != nil {
		c.unwant()
	}
	m.containers[c.id] = c
	return c
}

func (m *manager) announce(c *container) {
	c.unreported = true
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// start accepts a container whose token has been checked. It is safe to repeat.
func (m *manager) start(grant *yarnpb.ContainerTokenIdentifierProto, launch *yarnpb.ContainerLaunchContextProto) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	id, o := yarn.ContainerIDOf(grant.ContainerId), &order{grant.GetAppSubmitter(), launch}
	if m.containers[id] != nil {
		return nil
	}
	c := m.add(&computepb.NodeContainer{Format: recordFormat, Status: &computepb.ContainerStatus{
		Id: grant.ContainerId, Resource: grant.Resource, Priority: grant.Priority.GetPriority(), StartedUnixMs: time.Now().UnixMilli(),
	}})
	for _, r := range launch.GetLocalResources() {
		c.record.Cached = append(c.record.Cached, cacheKey(o.user, r.Value))
	}
	m.announce(c)
	if err := errors.Join(m.admit(id.Attempt.App, o), m.save(id, c.record)); err != nil {
		// The ResourceManager learns of it this way too, as nobody else would tell it of a master.
		c.record.Status.Exit = notStarted(err)
		c.unwant()
		return err
	}
	m.work.Go(func() { m.run(c, o) })
	return nil
}

// admit records the application, and its shuffle key if the container brings one.
func (m *manager) admit(id yarn.AppID, o *order) error {
	a, known := m.apps[id]
	if !known {
		a = &app{record: &computepb.NodeApplication{Format: recordFormat, Id: id.Proto(), User: o.user}}
		m.apps[id] = a
	}
	if a.removing {
		return fmt.Errorf("%v has ended", id)
	}
	for _, service := range o.context.GetServiceData() {
		if service.GetKey() != shuffle.Service {
			return fmt.Errorf("there is no auxiliary service %q", service.GetKey())
		}
		key, err := token.Parse(service.Value)
		if err != nil {
			return fmt.Errorf("read the shuffle's key: %w", err)
		}
		known = known && string(a.record.ShuffleKey) == string(key.Password)
		a.record.ShuffleKey = key.Password
	}
	if known {
		return nil
	}
	return m.save(id, a.record)
}

func (m *manager) shuffleKey(id yarn.AppID) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.apps[id]; a != nil {
		return a.record.ShuffleKey
	}
	return nil
}

// stop has a container end with the given exit. The caller holds mu.
func (m *manager) stop(c *container, exit *computepb.ContainerExit) {
	if c != nil && c.record.Stopping == nil && c.record.Status.Exit == nil {
		c.record.Stopping = exit
		m.update(c)
		c.unwant()
	}
}

func (m *manager) update(c *container) {
	if err := m.save(c.id, c.record); err != nil {
		m.env.Log.Warn("cannot save a record", "container", c.id, "error", err)
	}
}

func notStarted(err error) *computepb.ContainerExit {
	return &computepb.ContainerExit{Status: yarn.ExitNeverStarted, Diagnostics: strings.ToValidUTF8("it could not be started: "+dial.Message(err), "?")}
}

// run sees a container to its end. Without an order it adopts it.
func (m *manager) run(c *container, o *order) {
	exit := m.supervise(c, o)
	if m.ctx.Err() != nil {
		return
	}
	m.mu.Lock()
	if c.record.Stopping != nil {
		exit = c.record.Stopping
	}
	c.record.Status.Exit = exit
	m.update(c)
	m.announce(c)
	c.unwant()
	m.mu.Unlock()
	m.env.Log.Info("container ended", "id", c.id, "status", exit.Status)
	m.forgetLaunched(c.id.String())
	m.remove(m.scratch.each(containersDir, c.id.String())...)
}

func (m *manager) supervise(c *container, o *order) *computepb.ContainerExit {
	ref := &api.ContainerRef{Id: c.id.String()}
	if o != nil {
		request, err := m.prepare(c, o)
		if err != nil {
			return notStarted(err)
		}
		launched, err := persist(m.ctx, m.launcher.Launch, request)
		if err != nil {
			return notStarted(err)
		}
		m.watch(launched)
		m.env.Log.Info("container started", "id", c.id, "user", o.user, "pid", launched.Pid)
	}
	exit, err := persist(c.wanted, m.launcher.AwaitExit, ref)
	if err != nil && c.wanted.Err() != nil {
		exit, err = persist(m.ctx, m.launcher.Terminate, &api.TerminateRequest{Id: ref.Id, Grace: durationpb.New(stopGrace)})
	}
	switch {
	case err != nil:
		return &computepb.ContainerExit{Status: yarn.ExitAborted, Diagnostics: "it was lost: " + dial.Message(err)}
	case exit.Code < 0:
		return &computepb.ContainerExit{Status: yarn.ExitAborted, Diagnostics: exit.Reason}
	case exit.Code > 0:
		return &computepb.ContainerExit{Status: exit.Code, Diagnostics: exit.Reason + m.lastWords(c.id)}
	}
	return &computepb.ContainerExit{Diagnostics: exit.Reason}
}

// persist repeats a call to the launcher while the agent is away.
func persist[Request, Response any](ctx context.Context, call func(context.Context, Request) (Response, error), request Request) (Response, error) {
	for {
		response, err := call(ctx, request)
		switch connect.CodeOf(err) {
		case connect.CodeNotFound, connect.CodeInvalidArgument, connect.CodeFailedPrecondition:
			return response, err
		}
		if err == nil || !clock.Sleep(ctx, 100*time.Millisecond) {
			return response, err
		}
	}
}

func (m *manager) forgetLaunched(id string) {
	if _, err := persist(m.ctx, m.launcher.Forget, &api.ContainerRef{Id: id}); err != nil && m.ctx.Err() == nil {
		m.env.Log.Warn("the launcher keeps a container's record", "container", id, "error", err)
	}
}

// endStrays finds the processes of adopted containers, and ends those of no container.
func (m *manager) endStrays() {
	list, _ := persist(m.ctx, m.launcher.ListLaunched, &api.ListLaunchedRequest{}) // It fails only on a stop.
	for _, launched := range list.GetContainers() {
		if !m.watch(launched) {
			_, _ = persist(m.ctx, m.launcher.Terminate, &api.TerminateRequest{Id: launched.Id, Grace: durationpb.New(stopGrace)})
			m.forgetLaunched(launched.Id) // which complains if it still runs
		}
	}
}

// watch has a container's processes measured, and reports whether it is running.
func (m *manager) watch(launched *api.Launched) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	id, _ := yarn.ParseContainerID(launched.Id) // No container has the zero id.
	c := m.containers[id]
	if c == nil || c.record.Status.Exit != nil {
		return false
	}
	c.usage.session = int(launched.Group)
	return true
}
