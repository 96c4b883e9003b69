// Package dev runs a cluster on this machine's loopback address. It is an
// ordinary cluster, installed by the ordinary plan, with a local shell in place
// of SSH.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/shirou/gopsutil/v3/mem"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/home"
	"github.com/howdah-project/howdah/internal/port"
	"github.com/howdah-project/howdah/internal/spec"
	"github.com/howdah-project/howdah/provision"
)

// The number of hosts of a new dev cluster, by default and at most.
const (
	DefaultHosts = 4
	MaxHosts     = 32
)

// Options say what the cluster should be. What is left out stays as it was.
type Options struct {
	Hosts int
	// File holds every block of a spec but the hosts.
	File string
	Vars []string
}

// Start makes the dev cluster run. It also reports whether it was running already.
func Start(ctx context.Context, h home.Home, options Options, progress provision.Progress) (cluster *home.Cluster, wasRunning bool, err error) {
	cluster, root, err := open(h)
	if err != nil && !errors.Is(err, ErrNone) {
		return nil, false, err
	}
	var known *api.Spec
	if cluster != nil {
		known = cluster.Deployment.Spec
	}
	hosts, reservations, err := layOut(root, known, cmp.Or(options.Hosts, len(known.GetHosts()), DefaultHosts))
	for _, r := range reservations {
		defer r.Close()
	}
	if err != nil {
		return nil, false, err
	}
	settings, err := readSettings(h, options)
	if err != nil {
		return nil, false, err
	}
	file, err := spec.Parse(settings.File, settings.Source, spec.Options{Vars: settings.Vars, Hosts: hosts})
	if err != nil {
		return nil, false, err
	}
	how, err := provisioning(h)
	if err != nil {
		return nil, false, err
	}
	plan, err := provision.NewPlan(ctx, file, how)
	if err != nil {
		return nil, false, err
	}
	defer plan.Close()
	if err := disk.MkdirAll(h.Dir(spec.DevCluster), 0o700); err != nil {
		return nil, false, err
	}
	if err := disk.WriteMessage(settingsFile(h), settings, 0o600); err != nil {
		return nil, false, err
	}
	wasRunning = slices.ContainsFunc(plan.Hosts, func(h *provision.Host) bool { return !slices.Contains(h.Steps, provision.StartAgent) })
	if cluster, err = plan.Apply(ctx, progress); err != nil && !wasRunning {
		plan.Close()
		err = errors.Join(err, Stop(context.WithoutCancel(ctx), h, false))
	}
	return cluster, wasRunning, err
}

// ErrNone means that the home has no dev cluster.
var ErrNone = errors.New("there is no dev cluster")

var errCopy = errors.New("this is a copy of a dev cluster")

// open returns the dev cluster and the folder of its hosts. Hosts know their
// files by absolute paths, so acting on a home that was copied would act on the
// original. That is errCopy.
func open(h home.Home) (cluster *home.Cluster, root string, err error) {
	root = filepath.Join(h.Dir(spec.DevCluster), "hosts")
	cluster, err = h.Open(spec.DevCluster)
	if _, unknown := errors.AsType[*home.UnknownError](err); unknown {
		return nil, root, ErrNone
	} else if err != nil {
		return nil, "", err
	}
	root = filepath.Dir(cluster.Deployment.Spec.Hosts[0].Dir)
	here, err := os.Stat(cluster.Dir)
	if err != nil {
		return nil, "", err
	}
	if there, err := os.Stat(filepath.Dir(root)); err != nil || !os.SameFile(here, there) {
		return cluster, "", fmt.Errorf("%w that runs only in %s: move it there, or delete this copy with `howdah dev stop --purge`", errCopy, filepath.Dir(root))
	}
	return cluster, root, nil
}

// Stop ends the dev cluster's processes, and with purge deletes it.
func Stop(ctx context.Context, h home.Home, purge bool) error {
	cluster, root, err := open(h)
	if errors.Is(err, errCopy) && purge {
		return cluster.Forget()
	} else if err != nil {
		return err
	}
	how, err := provisioning(h)
	if err != nil {
		return err
	}
	// A start that was cut short may have added hosts that the record lacks.
	all := cluster.Deployment.Spec
	for i := len(all.Hosts); i < MaxHosts; i++ {
		if host := newHost(root, i); exists(host.Dir) {
			all.Hosts = append(all.Hosts, host)
		}
	}
	removal, err := provision.NewRemoval(ctx, all, purge, how)
	if err != nil {
		return err
	}
	defer removal.Close()
	if removal.Unreachable != nil {
		return removal.Unreachable
	}
	return removal.Apply(ctx, provision.Quiet{})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func provisioning(h home.Home) (provision.Options, error) {
	binary, err := provision.OpenBinary("")
	return provision.Options{Home: h, Binary: binary, Connect: provision.Local(), Upgrade: true, Dev: true}, err
}

func settingsFile(h home.Home) string { return filepath.Join(h.Dir(spec.DevCluster), "settings.json") }

func readSettings(h home.Home, options Options) (*api.DevSettings, error) {
	settings := &api.DevSettings{Vars: options.Vars}
	if options.File == "" {
		if err := disk.ReadMessage(settingsFile(h), settings); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return settings, nil
	}
	source, err := os.ReadFile(options.File)
	if err != nil {
		return nil, fmt.Errorf("read the spec: %w", err)
	}
	settings.Source = source
	settings.File, err = filepath.Abs(options.File)
	return settings, err
}

func newHost(root string, i int) *api.Host {
	name := fmt.Sprintf("host%d", i+1)
	return &api.Host{
		Name: name, Address: "127.0.0.1", Rack: fmt.Sprintf("/r%d", i%2+1),
		Dir: filepath.Join(root, name),
	}
}

// layOut returns n hosts that share this machine. Known hosts keep their ports.
// Those of new hosts are reserved until the listeners are closed.
func layOut(root string, known *api.Spec, n int) (hosts []*api.Host, reservations []net.Listener, err error) {
	if have := len(known.GetHosts()); n < have {
		return nil, nil, fmt.Errorf("the dev cluster has %d hosts, and cannot shrink: `howdah dev stop --purge` deletes it", have)
	}
	memory, err := mem.VirtualMemory()
	if err != nil {
		return nil, nil, err
	}
	const gib = 1 << 30
	for i := range n {
		host := newHost(root, i)
		host.MemoryBytes, host.Cores = max(memory.Total*3/4/uint64(n)/gib, 1)*gib, uint32(max(runtime.NumCPU()/n, 2))
		for host.PortBase = known.Host(host.Name).GetPortBase(); host.PortBase == 0; {
			base, reservation, err := port.Reserve()
			if err != nil {
				return nil, reservations, err
			}
			reservations = append(reservations, reservation)
			if !slices.ContainsFunc(known.GetHosts(), func(h *api.Host) bool { return h.PortBase == base }) {
				host.PortBase = base
			}
		}
		hosts = append(hosts, host)
	}
	return hosts, reservations, nil
}
