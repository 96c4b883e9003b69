package provision

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/home"
	"github.com/howdah-project/howdah/internal/hostdir"
)

// Options are what a plan is made with, besides the spec.
type Options struct {
	Home    home.Home
	Binary  Binary
	Connect Connector
	// Upgrade allows a binary other than the one that the cluster runs.
	Upgrade bool
	// Dev marks a cluster on this machine: small, and never under systemd.
	Dev bool
}

// Progress is told what is happening. Its methods are called concurrently.
type Progress interface {
	// Host says which step a host has reached, and how far through it, from 0 to 1.
	Host(name string, step Step, done float64)
	// HostDone says that a host has nothing more to do, or has failed.
	HostDone(name string, err error)
	// Cluster announces a step that concerns no one host. The hosts are done by then.
	Cluster(step string)
}

// Quiet is a Progress that tells nobody.
type Quiet struct{}

// Host implements Progress.
func (Quiet) Host(string, Step, float64) {}

// HostDone implements Progress.
func (Quiet) HostDone(string, error) {}

// Cluster implements Progress.
func (Quiet) Cluster(string) {}

// Step is something done on a host. It is also its title.
type Step string

// The steps, in the order in which they are taken.
const (
	Upload       Step = "upload the binary"
	Enrol        Step = "enrol"
	StartAgent   Step = "start the agent"
	RestartAgent Step = "restart the agent"
	Uninstall    Step = "stop and uninstall"
	Purge        Step = "stop, uninstall and delete all data"
)

// Host is a host and what is to be done on it.
type Host struct {
	*api.Host
	Steps []Step
	// NotPurged are the folders that a purge did not find.
	NotPurged []string
	shell     Shell
	facts     facts
}

func (h *Host) dir() hostdir.Dir { return hostdir.Dir(h.facts.dir) }

func (h *Host) upload(ctx context.Context, binary Binary, progress Progress) error {
	return h.shell.Upload(ctx, binary, h.dir().Version(binary.SHA256), func(sent int64) {
		progress.Host(h.Name, Upload, float64(sent)/float64(binary.Size))
	})
}

// survey is an open connection to every host, and what was found there.
type survey struct {
	Hosts []*Host
	// Unreachable names the hosts that could not be visited, if the plan goes on without them.
	Unreachable error

	options Options
	lock    *os.File
	cluster *home.Cluster // nil if this machine does not know it
}

// open takes the cluster's lock and reads what is known of it.
func (s *survey) open(name string) (err error) {
	if s.lock, err = s.options.Home.Lock(name); err != nil {
		return err
	}
	s.cluster, err = s.options.Home.Open(name)
	if _, unknown := errors.AsType[*home.UnknownError](err); unknown {
		return nil
	}
	return err
}

// visit gathers the facts of the hosts. One that fails is left without a shell.
func (s *survey) visit(ctx context.Context, hosts []*api.Host) error {
	for _, host := range hosts {
		s.Hosts = append(s.Hosts, &Host{Host: host})
	}
	return forEach(ctx, s.Hosts, func(h *Host) error {
		shell, err := s.options.Connect(ctx, h.Host)
		if err != nil {
			return err
		}
		if h.facts, err = gather(ctx, shell, h.Dir, s.options.Binary.SHA256); err == nil {
			err = s.checkOwner(h)
		}
		if err != nil {
			shell.Close()
			return err
		}
		h.shell = shell
		return nil
	})
}

func (s *survey) checkOwner(h *Host) error {
	switch e := h.facts.enrolment; {
	case e == nil:
		return nil
	case s.cluster == nil || e.ClusterId != s.cluster.Deployment.ClusterId:
		return fmt.Errorf("%s belongs to a cluster called %s, which is not this one, or whose credentials are not in %s",
			h.dir(), e.ClusterName, s.options.Home)
	case e.HostName != h.Name:
		return fmt.Errorf("%s belongs to host %s: hosts cannot be renamed, and each needs a dir of its own", h.dir(), e.HostName)
	}
	return nil
}

// work does each host's steps, on all hosts at once.
func (s *survey) work(ctx context.Context, progress Progress, do func(*Host, Step) error) error {
	return forEach(ctx, s.Hosts, func(h *Host) (err error) {
		if len(h.Steps) == 0 {
			return nil
		}
		defer func() { progress.HostDone(h.Name, err) }()
		for _, step := range h.Steps {
			progress.Host(h.Name, step, 0)
			if err := do(h, step); err != nil {
				return fmt.Errorf("%s: %w", step, err)
			}
		}
		return nil
	})
}

// Close ends the connections and lets other commands change the cluster.
func (s *survey) Close() {
	for _, h := range s.Hosts {
		if h.shell != nil {
			h.shell.Close()
		}
	}
	if s.lock != nil {
		s.lock.Close()
	}
}
