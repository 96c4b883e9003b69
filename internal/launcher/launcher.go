// Package launcher starts containers on the NodeManager's behalf. It runs in
// the agent, which alone may change accounts, behind a Unix socket that checks
// its caller. Containers outlive both processes and are adopted from their records.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/process"
)

// Launcher implements api.LauncherServiceHandler.
type Launcher struct {
	dir     string
	account *syscall.Credential

	mu         sync.Mutex
	containers map[string]*process.Process
}

// Open adopts the containers recorded in dir. New ones run under the account,
// or under the launcher's own if it is nil.
func Open(dir string, account *syscall.Credential) (*Launcher, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l := &Launcher{dir: dir, account: account, containers: map[string]*process.Process{}}
	for _, entry := range entries {
		records := filepath.Join(dir, entry.Name())
		p, err := process.Adopt(records)
		if err == nil {
			l.containers[entry.Name()] = p
		} else if errors.Is(err, fs.ErrNotExist) {
			err = os.RemoveAll(records)
		}
		if err != nil {
			return nil, fmt.Errorf("adopt %s: %w", entry.Name(), err)
		}
	}
	return l, nil
}

// Close leaves the containers running.
func (l *Launcher) Close() {
	for _, p := range l.all() {
		p.Release()
	}
}

// TerminateAll ends every container, and keeps the records for the NodeManager.
func (l *Launcher) TerminateAll(grace time.Duration) {
	var stops sync.WaitGroup
	for _, p := range l.all() {
		stops.Go(func() { p.Stop(grace) })
	}
	stops.Wait()
}

func (l *Launcher) all() map[string]*process.Process {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.containers)
}

func (l *Launcher) find(id string) (*process.Process, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.containers[id]; p != nil {
		return p, nil
	}
	return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("no container is called %q", id))
}

func launched(id string, p *process.Process) *api.Launched {
	return &api.Launched{Id: id, Pid: int32(p.PID()), Group: int32(p.Group())}
}

// Launch starts a container unless one with its id is known.
func (l *Launcher) Launch(_ context.Context, req *api.LaunchRequest) (*api.Launched, error) {
	const idCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if req.Id == "" || strings.Trim(req.Id, idCharacters) != "" {
		return nil, connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("%q is not a container id", req.Id))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.containers[req.Id]
	if p == nil {
		var err error
		p, err = process.Start(filepath.Join(l.dir, req.Id), process.Spec{
			Command: req.Command, Env: req.Env, Dir: req.Dir, Stdout: req.Stdout, Stderr: req.Stderr,
			Account: l.account, Umask: 0o007,
		})
		if err != nil {
			return nil, connect.NewError(connect.CodeFailedPrecondition, err)
		}
		l.containers[req.Id] = p
	}
	return launched(req.Id, p), nil
}

// ListLaunched returns the containers that have not been forgotten.
func (l *Launcher) ListLaunched(context.Context, *api.ListLaunchedRequest) (*api.ListLaunchedResponse, error) {
	containers, list := l.all(), &api.ListLaunchedResponse{}
	for _, id := range slices.Sorted(maps.Keys(containers)) {
		list.Containers = append(list.Containers, launched(id, containers[id]))
	}
	return list, nil
}

// AwaitExit returns once the container has ended.
func (l *Launcher) AwaitExit(ctx context.Context, ref *api.ContainerRef) (*api.Exit, error) {
	p, err := l.find(ref.Id)
	if err != nil {
		return nil, err
	}
	select {
	case <-p.Done():
		return p.Exit(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Terminate ends a container.
func (l *Launcher) Terminate(_ context.Context, req *api.TerminateRequest) (*api.Exit, error) {
	p, err := l.find(req.Id)
	if err != nil {
		return nil, err
	}
	return p.Stop(req.Grace.AsDuration()), nil
}

// Forget drops the record of a container that has ended.
func (l *Launcher) Forget(_ context.Context, ref *api.ContainerRef) (*api.ForgetResponse, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.containers[ref.Id]
	if p == nil {
		return &api.ForgetResponse{}, nil
	}
	if p.Exit() == nil {
		return nil, connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf("%s still runs", ref.Id))
	}
	delete(l.containers, ref.Id)
	return &api.ForgetResponse{}, os.RemoveAll(filepath.Join(l.dir, ref.Id))
}
