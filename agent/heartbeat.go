package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/agent/internal/metrics"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/latest"
)

const heartbeatInterval = time.Second

// attend keeps a stream open to the leading manager.
func (a *agent) attend(ctx context.Context) {
	// Sampling has its own goroutine, so that a hung disk does not silence the host.
	var load latest.Value[*api.HostMetrics]
	go a.sample(ctx, &load)

	for ctx.Err() == nil {
		managers := dial.NewLeader(a.id, api.Manager, a.orders.Load().Agent.Managers, api.NewHeartbeatServiceClient)
		err := managers.Call(ctx, func(ctx context.Context, manager api.HeartbeatServiceClient) error {
			return a.converse(ctx, manager, &load)
		})
		managers.Close()
		if ctx.Err() == nil {
			a.log.Warn("lost the manager", "error", err)
			clock.Sleep(ctx, heartbeatInterval)
		}
	}
}

func (a *agent) sample(ctx context.Context, load *latest.Value[*api.HostMetrics]) {
	var sampler metrics.Sampler
	for live := true; live; live = clock.Sleep(ctx, heartbeatInterval) {
		host := a.orders.Load().Agent.Host
		load.Set(sampler.Sample(slices.Concat([]string{host.Dir}, host.DataDirs, host.ScratchDirs)))
	}
}

// converse sends heartbeats and takes orders until the stream breaks.
func (a *agent) converse(ctx context.Context, manager api.HeartbeatServiceClient, load *latest.Value[*api.HostMetrics]) error {
	ctx, cancel := context.WithCancel(ctx)
	var sender sync.WaitGroup
	defer sender.Wait()
	defer cancel()
	stream, err := manager.Attend(ctx)
	if err != nil {
		return err
	}
	defer stream.CloseResponse() //nolint:errcheck // the stream has broken by then
	sender.Go(func() {
		defer stream.CloseRequest() //nolint:errcheck // likewise
		tick := time.NewTicker(heartbeatInterval)
		defer tick.Stop()
		for {
			roles, changed := a.statuses.Get()
			if stream.Send(&api.Heartbeat{AgentPid: int32(os.Getpid()), Metrics: load.Load(), Roles: roles}) != nil {
				return // Receive has the cause
			}
			select {
			case <-tick.C:
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	})
	for {
		orders, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return connect.NewError(connect.CodeUnavailable, errors.New("the manager hung up"))
		}
		if err == nil {
			err = a.accept(orders)
		}
		if err != nil {
			return err
		}
	}
}

// accept stores orders before it acts on them, so that a role that was stopped
// stays stopped whatever restarts.
func (a *agent) accept(orders *api.Orders) error {
	if proto.Equal(orders, a.orders.Load()) {
		return nil
	}
	if err := checkOrders(orders); err != nil {
		return err
	}
	if err := disk.WriteMessage(a.Dir.Orders(), orders, 0o600); err != nil {
		return fmt.Errorf("store new orders: %w", err)
	}
	a.orders.Set(orders)
	return nil
}
