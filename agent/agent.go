package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/agent/internal/account"
	"github.com/howdah-project/howdah/agent/internal/runlog"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
	"github.com/howdah-project/howdah/internal/latest"
	"github.com/howdah-project/howdah/internal/launcher"
	"github.com/howdah-project/howdah/internal/pki"
	"github.com/howdah-project/howdah/internal/port"
)

// Config is what an agent is started with. The rest is in its dir.
type Config struct {
	// Dir must also be the working directory.
	Dir hostdir.Dir
	// Binary is the SHA-256 that names this executable in Dir.
	Binary string
}

type agent struct {
	Config
	log      *slog.Logger
	id       *pki.Identity
	accounts account.Accounts
	launcher *launcher.Launcher
	orders   latest.Value[*api.Orders]
	statuses latest.Value[[]*api.RoleStatus]
}

// Run is the agent. When the context ends it returns, and the daemons run on.
func Run(ctx context.Context, config Config) (err error) {
	lock, err := disk.Lock(config.Dir.AgentLock())
	if err != nil {
		return fmt.Errorf("an agent already runs here: %w", err)
	}
	defer lock.Close()
	logFile, err := runlog.Dir(config.Dir.Logs(api.Agent)).Begin()
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			fmt.Fprintln(logFile, err)
		}
		logFile.Close()
	}()
	if err := debug.SetCrashOutput(logFile, debug.CrashOptions{}); err != nil {
		return err
	}
	a := &agent{Config: config, log: slog.New(slog.NewTextHandler(logFile, nil))}
	return a.run(ctx)
}

func (a *agent) run(ctx context.Context) error {
	orders, err := ReadOrders(a.Dir)
	if err != nil {
		return err
	}
	a.orders.Set(orders)
	host := orders.Agent.Host
	if a.id, err = pki.Load(a.Dir.Keys(), api.Agent); err != nil {
		return err
	}
	if a.accounts, err = account.Find(host); err != nil {
		return err
	}
	p, err := port.Listen(host.Endpoint(api.Agent), a.id, a.log)
	if err != nil {
		return err
	}
	defer p.Close()
	p.Allow(pki.User).Handle(api.NewAgentServiceHandler(logService{a}))
	if a.launcher, err = launcher.Open(a.Dir.Containers(), a.accounts.Job); err != nil {
		return err
	}
	defer a.launcher.Close()
	socket, err := launcher.Listen(hostdir.Dir(".").Socket(), a.accounts.DaemonUID())
	if err != nil {
		return err
	}
	defer socket.Close()
	if err := a.announce(); err != nil {
		return err
	}
	a.log.Info("serving", "address", host.Endpoint(api.Agent), "pid", os.Getpid(), "binary", a.Binary)

	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error { return p.Serve(ctx) })
	workers.Go(func() error { return a.launcher.Serve(ctx, socket) })
	workers.Go(func() error { a.supervise(ctx, workers); return nil })
	workers.Go(func() error { a.attend(ctx); return nil })
	workers.Go(func() error { a.rotateLogs(ctx); return nil })
	return workers.Wait()
}

// ReadOrders returns the orders that the host was last given.
func ReadOrders(dir hostdir.Dir) (*api.Orders, error) {
	orders := &api.Orders{}
	if err := disk.ReadMessage(dir.Orders(), orders); err != nil {
		return nil, err
	}
	if err := checkOrders(orders); err != nil {
		return nil, fmt.Errorf("read %s: %w", dir.Orders(), err)
	}
	return orders, nil
}

func checkOrders(orders *api.Orders) error {
	if orders.Format != api.OrdersFormat {
		return fmt.Errorf("the orders are in format %d, and this binary knows %d", orders.Format, api.OrdersFormat)
	}
	if orders.Agent.GetHost() == nil {
		return errors.New("the orders name no host")
	}
	return nil
}

// supervise gives a supervisor to every role that is ordered or has a process.
func (a *agent) supervise(ctx context.Context, workers *errgroup.Group) {
	var supervised []string
	_, _ = a.orders.Await(ctx, func(orders *api.Orders) bool { // until the context ends
		roles := recordedRoles(a.Dir)
		for _, order := range orders.Roles {
			roles = append(roles, order.Config.Role)
		}
		for _, role := range roles {
			if !slices.Contains(supervised, role) {
				supervised = append(supervised, role)
				workers.Go(func() error { return newSupervisor(a, role).run(ctx) })
			}
		}
		return false
	})
}

func (a *agent) rotateLogs(ctx context.Context) {
	for clock.Sleep(ctx, 5*time.Second) {
		limit := int64(runlog.MaxSize)
		if room, err := disk.Room(string(a.Dir), a.orders.Load().Agent.Small); err == nil && room.Available == 0 {
			limit = runlog.TightSize
		}
		for _, role := range append(recordedRoles(a.Dir), api.Agent) {
			if err := runlog.Dir(a.Dir.Logs(role)).Rotate(limit); err != nil {
				a.log.Warn("cannot rotate a log", "role", role, "error", err)
			}
		}
	}
}
