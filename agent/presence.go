package agent

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
	"github.com/howdah-project/howdah/internal/launcher"
	"github.com/howdah-project/howdah/internal/process"
)

// Presence describes an agent that has finished starting.
type Presence struct {
	Process process.Identity `json:"process"`
	Binary  string           `json:"binary"`
}

func (a *agent) announce() error {
	self, err := process.Identify(os.Getpid())
	if err != nil {
		return err
	}
	data, err := json.Marshal(Presence{Process: self, Binary: a.Binary})
	if err != nil {
		return err
	}
	return disk.WriteFile(a.Dir.AgentRecord(), data, 0o644)
}

// Find returns the agent that serves in dir, if one does.
func Find(dir hostdir.Dir) (Presence, bool) {
	var p Presence
	data, err := os.ReadFile(dir.AgentRecord())
	return p, err == nil && json.Unmarshal(data, &p) == nil && p.Process.Alive()
}

// Stop ends the agent in dir and leaves its daemons running. No agent can
// start there until the lock that it returns is closed.
func Stop(dir hostdir.Dir) (lock *os.File, err error) {
	signal := syscall.SIGTERM
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		p, running := Find(dir)
		if !running {
			lock, err = disk.Lock(dir.AgentLock())
			if !errors.Is(err, disk.ErrLocked) || time.Since(began) > 2*daemonGrace {
				return lock, err
			}
			continue // it is still starting
		}
		if time.Since(began) > daemonGrace {
			signal = syscall.SIGKILL
		}
		if err := syscall.Kill(p.Process.PID, signal); errors.Is(err, syscall.EPERM) {
			return nil, errors.New("the agent runs under another account")
		}
		signal = syscall.SIGCONT // from now on, in case it is frozen
	}
}

// StopAll ends the daemons and containers in dir. Its agent must be stopped.
func StopAll(dir hostdir.Dir) error {
	var stops sync.WaitGroup
	var errs []error
	for _, role := range recordedRoles(dir) {
		records := filepath.Join(dir.Daemons(), role)
		if p, err := process.Adopt(records); err == nil {
			stops.Go(func() { p.Stop(daemonGrace) })
		} else if !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	containers, err := launcher.Open(dir.Containers(), nil)
	if err == nil {
		containers.TerminateAll(containerGrace)
	}
	stops.Wait()
	return errors.Join(append(errs, err, os.RemoveAll(dir.Daemons()))...)
}

// Running returns the roles that have a process in dir.
func Running(dir hostdir.Dir) []string {
	var roles []string
	for _, role := range recordedRoles(dir) {
		if p, err := process.Adopt(filepath.Join(dir.Daemons(), role)); err == nil && p.Exit() == nil {
			p.Release()
			roles = append(roles, role)
		}
	}
	return roles
}

func recordedRoles(dir hostdir.Dir) []string {
	entries, _ := os.ReadDir(dir.Daemons()) // there is none before the first start
	roles := make([]string, len(entries))
	for i, entry := range entries {
		roles[i] = entry.Name()
	}
	return roles
}
