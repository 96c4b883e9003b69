package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/howdah-project/howdah/internal/api"
)

// pollInterval is how soon the end of an adopted process is seen. That of a
// process that this supervisor started is seen at once.
const pollInterval = 100 * time.Millisecond

// Identity tells a process from a later one with the same pid.
type Identity struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"` // in the system's own unit
	Boot  string `json:"boot"`
}

var thisBoot = sync.OnceValues(bootID)

// Identify returns the identity of a running process.
func Identify(pid int) (Identity, error) {
	start, err := startTime(pid)
	if err != nil {
		return Identity{}, err
	}
	boot, err := thisBoot()
	return Identity{PID: pid, Start: start, Boot: boot}, err
}

// Alive reports whether the process still runs. A zombie does not. One that
// cannot be looked at for want of resources does, or it would be started twice.
func (id Identity) Alive() bool {
	now, err := Identify(id.PID)
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
		return true
	}
	return err == nil && now == id
}

// Process is a program that was started or adopted.
type Process struct {
	record  record
	done    chan struct{}
	exit    *api.Exit // set before done is closed
	release func()
}

// watch takes a function that reaps the watcher, if it is our child.
func watch(dir string, r record, reap func()) *Process {
	released := make(chan struct{})
	p := &Process{record: r, done: make(chan struct{}), release: sync.OnceFunc(func() { close(released) })}
	finish := func() {
		p.exit = readExit(dir)
		close(p.done)
	}
	if reap == nil && !r.alive() {
		finish()
		return p
	}
	go func() {
		if reap != nil {
			reap()
		}
		for r.alive() {
			select {
			case <-time.After(pollInterval):
			case <-released:
				return
			}
		}
		finish()
	}()
	return p
}

// PID returns the program's process id.
func (p *Process) PID() int { return p.record.Program.PID }

// Group returns the process group of the program and its children.
func (p *Process) Group() int { return p.record.Watcher.PID }

// Started returns when the program was started.
func (p *Process) Started() time.Time { return p.record.Started }

// Note returns Spec.Note.
func (p *Process) Note() json.RawMessage { return p.record.Note }

// Done is closed when the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit returns how the program ended, or nil while it runs.
func (p *Process) Exit() *api.Exit {
	select {
	case <-p.done:
		return p.exit
	default:
		return nil
	}
}

// Release stops watching. The program runs on, for another to adopt, and Stop
// must not be called any more.
func (p *Process) Release() { p.release() }

// Stop sends SIGTERM to the program's group and SIGKILL after the grace
// period. It returns when the program has ended.
func (p *Process) Stop(grace time.Duration) *api.Exit {
	p.signal(-p.Group(), syscall.SIGTERM)
	p.signal(-p.Group(), syscall.SIGCONT)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.signal(p.PID(), syscall.SIGKILL) // the watcher must live to record it
		<-p.done
	}
	return p.exit
}

// signal is safe from reused ids: a group's id is not handed out while a
// member lives.
func (p *Process) signal(target int, signal syscall.Signal) {
	if p.record.Program.Alive() {
		_ = syscall.Kill(target, signal) // it may have just ended
	}
}

func readExit(dir string) *api.Exit {
	path := filepath.Join(dir, statusFile)
	data, _ := os.ReadFile(path)
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	code, err := strconv.Atoi(lines[len(lines)-1])
	info, statErr := os.Stat(path)
	if err != nil || statErr != nil {
		return &api.Exit{Code: -1, Reason: "no status: the host restarted, or its session was killed", Time: timestamppb.Now()}
	}
	exit := &api.Exit{Code: int32(code), Reason: fmt.Sprintf("exit status %d", code), Time: timestamppb.New(info.ModTime())}
	if name := unix.SignalName(syscall.Signal(code - 128)); code > 128 && name != "" {
		exit.Reason = "killed by " + name
	} else if len(lines) > 1 { // the gate could not open the output
		exit.Reason += ": " + lines[0]
	}
	return exit
}
