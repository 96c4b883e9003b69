package nodemanager

import (
	"context"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

const (
	heartbeat         = time.Second
	waitingForManager = "a ResourceManager to register with"
)

type managerStream = connect.BidiStreamForClientSimple[computepb.NodeStatus, computepb.NodeOrders]

// attend keeps a stream open to the leading ResourceManager.
func (m *manager) attend() {
	leader := dial.NewLeader(m.env.Identity, api.ResourceManager, m.env.Config.Resourcemanagers, computepb.NewNodeServiceClient)
	defer leader.Close()
	for {
		err := leader.Call(m.ctx, m.converse)
		if !clock.Sleep(m.ctx, 100*time.Millisecond) {
			return
		}
		m.env.Log.Info("the stream to the ResourceManager ended", "why", err)
	}
}

func (m *manager) converse(ctx context.Context, client computepb.NodeServiceClient) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.Attend(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.CloseResponse() }()
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cancel()
	sending.Go(func() { m.report(ctx, stream) })
	defer m.env.Health.WaitFor(api.NodeManager, waitingForManager)
	for {
		orders, err := stream.Receive()
		if err != nil {
			return err
		}
		if len(orders.Keys) > 0 {
			m.keys.Set(orders.Keys)
			m.env.Health.Ready(api.NodeManager)
		}
		m.obey(orders)
	}
}

// report sends statuses until the stream fails, of which Receive then tells.
func (m *manager) report(ctx context.Context, stream *managerStream) {
	defer func() { _ = stream.CloseRequest() }()
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	status := m.status(true)
	status.Registration = m.info
	for stream.Send(status) == nil {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			status = m.status(true)
		case <-m.changed:
			status = m.status(false)
		}
	}
}

func (m *manager) status(full bool) *computepb.NodeStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := &computepb.NodeStatus{Full: full, Trouble: m.trouble}
	for _, c := range m.containers {
		if full || c.unreported {
			status.Containers = append(status.Containers, proto.CloneOf(c.record.Status))
		}
		c.unreported = false
	}
	if full {
		for _, a := range m.apps {
			status.Applications = append(status.Applications, a.record.Id)
		}
	}
	return status
}

func (m *manager) obey(orders *computepb.NodeOrders) {
	for _, r := range orders.Start {
		// The stream vouches for the token, whatever this host's clock says.
		var grant yarnpb.ContainerTokenIdentifierProto
		err := proto.Unmarshal(r.ContainerToken.GetIdentifier(), &grant)
		if err == nil {
			err = m.start(&grant, r.ContainerLaunchContext)
		}
		if err != nil {
			m.env.Log.Warn("cannot start an ApplicationMaster", "error", err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, o := range orders.Stop {
		m.stop(m.containers[yarn.ContainerIDOf(o.Id)], o.Exit)
	}
	for _, id := range orders.Forget {
		if c := m.containers[yarn.ContainerIDOf(id)]; c != nil && c.record.Status.Exit != nil {
			delete(m.containers, c.id)
			m.drop(c.id)
		}
	}
	for _, id := range orders.Finish {
		m.finish(yarn.AppIDOf(id))
	}
}
