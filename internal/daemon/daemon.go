// Package daemon is what every built-in role starts with: its config, its
// identity, its port, and a way to tell its agent whether it is ready.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
	"github.com/howdah-project/howdah/internal/pki"
	"github.com/howdah-project/howdah/internal/port"
)

const startUp = "start-up"

// Main is a role's program. It returns nil after a stop that ctx asked for.
type Main func(ctx context.Context, env *Env) error

// Env is a daemon's surroundings.
type Env struct {
	Config   *api.DaemonConfig
	Identity *pki.Identity
	Log      *slog.Logger
	Port     *port.Port
	Health   *Health
	// Dir is the role's own state folder. No other process is using it.
	Dir string
	// Socket is the agent's Unix socket.
	Socket string
}

// Run prepares a role's surroundings and runs it.
func Run(ctx context.Context, config *api.DaemonConfig, socket string, log *slog.Logger, main Main) error {
	dir := hostdir.Dir(config.Host.Dir)
	id, err := pki.Load(dir.Keys(), config.Role)
	if err != nil {
		return fmt.Errorf("load the identity: %w", err)
	}
	env := &Env{Config: config, Identity: id, Log: log, Health: &Health{}, Dir: dir.State(config.Role), Socket: socket}
	if err := disk.MkdirAll(env.Dir, 0o700); err != nil {
		return err
	}
	lock, err := disk.Lock(filepath.Join(env.Dir, "lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if env.Port, err = port.Listen(config.Host.Endpoint(config.Role), id, log); err != nil {
		return err
	}
	defer env.Port.Close()
	env.Health.WaitFor(startUp, "its start-up to finish")
	env.Port.Allow(api.Agent).Handle(api.NewDaemonServiceHandler(env.Health))
	return main(ctx, env)
}

// Serve serves the port until the context ends. The daemon counts as ready
// from then on, unless Health.WaitFor has said otherwise.
func (e *Env) Serve(ctx context.Context) error {
	e.Log.Info("serving", "role", e.Config.Role, "address", e.Config.Host.Endpoint(e.Config.Role))
	e.Health.Ready(startUp)
	return e.Port.Serve(ctx)
}
