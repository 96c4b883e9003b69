package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/howdah-project/howdah/agent/internal/runlog"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/process"
)

const (
	daemonGrace    = 10 * time.Second
	containerGrace = 2 * time.Second
	// steadyRun is how long a process must last for its exit to count as a first.
	steadyRun = time.Minute
)

// backOff is the wait before the next start, after so many exits in a row.
func backOff(failures uint32) time.Duration {
	return min(500*time.Millisecond<<min(failures-1, 6), 30*time.Second)
}

// launch is what a process was started for. It is kept with its record.
type launch struct {
	Generation   uint64 `json:"generation"`
	ConfigDigest string `json:"config_digest"`
	Binary       string `json:"binary,omitempty"`
}

// supervisor keeps one role as its order says.
type supervisor struct {
	*agent
	role   string
	logs   runlog.Dir
	status *api.RoleStatus
}

func newSupervisor(a *agent, role string) *supervisor {
	s := &supervisor{agent: a, role: role, logs: runlog.Dir(a.Dir.Logs(role)), status: &api.RoleStatus{}}
	if err := disk.ReadMessage(s.history(), s.status); err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.log.Warn("cannot read a role's earlier exits", "role", role, "error", err)
	}
	s.status.Name = role
	return s
}

func (s *supervisor) records() string { return filepath.Join(s.Dir.Daemons(), s.role) }
func (s *supervisor) history() string { return filepath.Join(string(s.logs), "exits.json") }

// order returns the role's order, which is nil if the role has been taken off
// the host, and a channel that is closed when orders arrive.
func (s *supervisor) order() (*api.RoleOrder, <-chan struct{}) {
	orders, changed := s.orders.Get()
	for _, order := range orders.Roles {
		if order.Config.Role == s.role {
			return order, changed
		}
	}
	return nil, changed
}

func (s *supervisor) report(state api.RoleState) {
	s.status.State = state
	status := proto.CloneOf(s.status)
	s.statuses.Update(func(all []*api.RoleStatus) []*api.RoleStatus {
		all = slices.Clone(all)
		if i := slices.IndexFunc(all, func(r *api.RoleStatus) bool { return r.Name == s.role }); i >= 0 {
			all[i] = status
			return all
		}
		return append(all, status)
	})
}

func (s *supervisor) run(ctx context.Context) error {
	if p, err := process.Adopt(s.records()); err == nil {
		s.log.Info("adopted", "role", s.role, "pid", p.PID())
		s.watch(ctx, p)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("adopt the %s: %w", s.role, err) // starting another could make two
	}
	for ctx.Err() == nil {
		order, changed := s.order()
		s.answer(order)
		var retry <-chan time.Time
		switch wait := s.untilRetry(); {
		case !order.GetRun():
			if s.role == api.NodeManager { // nobody would account for them
				s.launcher.TerminateAll(containerGrace)
			}
			s.report(api.RoleState_ROLE_STATE_STOPPED)
		case wait > 0:
			s.report(api.RoleState_ROLE_STATE_FAILED)
			retry = time.After(wait)
		default:
			if p, err := s.start(order); err != nil {
				s.recordExit(&api.Exit{Code: -1, Reason: err.Error(), Time: timestamppb.Now()}, true)
			} else {
				s.watch(ctx, p)
			}
			continue
		}
		select {
		case <-retry:
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

// answer makes the status the answer to an order. A new one forgives earlier exits.
func (s *supervisor) answer(order *api.RoleOrder) {
	if order.GetGeneration() != s.status.Generation {
		s.status.Generation, s.status.Failures = order.GetGeneration(), 0
	}
}

func (s *supervisor) untilRetry() time.Duration {
	since := time.Since(s.status.LastExit.GetTime().AsTime())
	if s.status.Failures == 0 || since < 0 { // the clock may have been set back
		return 0
	}
	return backOff(s.status.Failures) - since
}

func (s *supervisor) start(order *api.RoleOrder) (*process.Process, error) {
	log, err := s.logs.Begin()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(log.Close(), s.accounts.GiveToDaemons(log.Name())); err != nil {
		return nil, err
	}
	spec := process.Spec{
		Env: os.Environ(), Dir: string(s.Dir), Stdout: log.Name(), Stderr: log.Name(),
		Account: s.accounts.Daemon, Umask: 0o027,
	}
	note := launch{Generation: order.Generation, ConfigDigest: order.Config.Digest()}
	if service := order.Config.Service; service != nil {
		spec.Command, spec.Dir = service.Command, s.Dir.State(s.role)
		for _, v := range service.Env {
			spec.Env = append(spec.Env, v.Name+"="+v.Value)
		}
		err = errors.Join(os.MkdirAll(spec.Dir, 0o700), s.accounts.GiveToDaemons(spec.Dir))
	} else {
		config := s.Dir.Config(s.role)
		spec.Command, note.Binary = []string{s.Dir.Version(s.Binary), "daemon", s.role, config}, s.Binary
		err = errors.Join(disk.WriteMessage(config, order.Config, 0o600), s.accounts.GiveToDaemons(config))
	}
	if err == nil {
		spec.Note, err = json.Marshal(note)
	}
	if err != nil {
		return nil, err
	}
	p, err := process.Start(s.records(), spec)
	if err == nil {
		s.log.Info("started", "role", s.role, "pid", p.PID())
	}
	return p, err
}

// watch returns when the process has ended, by order or by itself, or when the
// agent stops.
func (s *supervisor) watch(ctx context.Context, p *process.Process) {
	defer p.Release()
	var note launch
	if err := json.Unmarshal(p.Note(), &note); err != nil {
		s.log.Warn("cannot tell what a process was started for", "role", s.role, "error", err)
	}
	s.status.Pid, s.status.Started = int32(p.PID()), timestamppb.New(p.Started())
	s.status.Generation, s.status.ConfigDigest, s.status.Binary = note.Generation, note.ConfigDigest, note.Binary
	health, stopProbe := s.probe(ctx, p)
	defer stopProbe()

	state := api.RoleState_ROLE_STATE_STARTING
	for {
		order, changed := s.order()
		if !order.GetRun() || order.Restarted > note.Generation {
			s.ended(p, p.Stop(daemonGrace), false)
			return
		}
		s.answer(order)
		var healthChanged <-chan struct{}
		if s.status.Health, healthChanged = health.Get(); s.status.Health != nil && s.status.Health.WaitingFor == "" {
			state = api.RoleState_ROLE_STATE_RUNNING
		}
		s.report(state)
		select {
		case <-p.Done():
			s.ended(p, p.Exit(), true)
			return
		case <-changed:
		case <-healthChanged:
		case <-ctx.Done():
			return
		}
	}
}

func (s *supervisor) ended(p *process.Process, exit *api.Exit, unasked bool) {
	exit = proto.CloneOf(exit)
	switch {
	case !unasked && exit.Code == 128+int32(syscall.SIGKILL):
		exit.Reason = fmt.Sprintf("killed, since it had not stopped %s after the request", daemonGrace)
	case !unasked:
		exit.Reason = "stopped on request"
	case exit.Code > 0 && exit.Code <= 128:
		exit.Reason += ": " + s.logs.LastWords()
	}
	if time.Since(p.Started()) > steadyRun {
		s.status.Failures = 0
	}
	s.status.Pid, s.status.Started, s.status.Health, s.status.ConfigDigest, s.status.Binary = 0, nil, nil, "", ""
	s.recordExit(exit, unasked)
}

func (s *supervisor) recordExit(exit *api.Exit, unasked bool) {
	s.status.LastExit = exit
	if unasked {
		s.status.Restarts++
		s.status.Failures++
	}
	s.log.Info("ended", "role", s.role, "reason", exit.Reason)
	if err := errors.Join(
		s.logs.Append("ended: "+exit.Reason),
		disk.WriteMessage(s.history(), &api.RoleStatus{Restarts: s.status.Restarts, LastExit: exit}, 0o600),
		os.RemoveAll(s.records()),
	); err != nil {
		s.log.Warn("cannot record an exit", "role", s.role, "error", err)
	}
}
