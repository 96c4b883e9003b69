package agent

import (
	"context"
	"time"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/latest"
	"github.com/howdah-project/howdah/internal/process"
)

// settleTime is how long a service from the spec must last to count as running.
const settleTime = time.Second

// probe follows a process's health until stop is called. The health is nil
// until the process first answers.
func (s *supervisor) probe(ctx context.Context, p *process.Process) (health *latest.Value[*api.DaemonHealth], stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	health = &latest.Value[*api.DaemonHealth]{}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if api.IsBuiltin(s.role) {
			s.followDaemon(ctx, health)
		} else if clock.Sleep(ctx, settleTime-time.Since(p.Started())) {
			health.Set(&api.DaemonHealth{})
		}
	}()
	return health, func() { cancel(); <-done }
}

func (s *supervisor) followDaemon(ctx context.Context, health *latest.Value[*api.DaemonHealth]) {
	client := dial.Client(s.id, s.role)
	defer client.CloseIdleConnections()
	daemon := api.NewDaemonServiceClient(client, dial.URL(s.orders.Load().Agent.Host.Endpoint(s.role)))
	for pause := 10 * time.Millisecond; clock.Sleep(ctx, pause); pause = min(pause*9/8, 500*time.Millisecond) {
		stream, err := daemon.WatchHealth(ctx, &api.WatchHealthRequest{})
		if err != nil {
			continue
		}
		for stream.Receive() {
			health.Set(stream.Msg())
		}
		stream.Close()
		if health.Load() != nil {
			health.Set(&api.DaemonHealth{WaitingFor: "its process to answer"})
		}
	}
}
