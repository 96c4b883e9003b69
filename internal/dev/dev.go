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
	var known *api.Spec
	if cluster, err := h.Open(spec.DevCluster); err == nil {
		known = cluster.Deployment.Spec
	} else if _, unknown := errors.AsType[*home.UnknownError](err); !unknown {
		return nil, false, err
	}
	hosts, reservations, err := layOut(h, known, cmp.Or(options.Hosts, len(known.GetHosts()), DefaultHosts))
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
		err = errors.Join(err, Stop(context.WithoutCancel(ctx), h, false, provision.Quiet{}))
	}
	return cluster, wasRunning, err
}

// Stop ends the dev cluster's processes, and with purge deletes it.
func Stop(ctx context.Context, h home.Home, purge bool, progress provision.Progress) error {
	cluster, err := h.Open(spec.DevCluster)
	if _, unknown := errors.AsType[*home.UnknownError](err); unknown {
		return nil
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
		if host := newHost(h, i); exists(host.Dir) {
			all.Hosts = append(all.Hosts, host)
		}
	}
	removal, err := provision.NewRemoval(ctx, all, purge, how)
	if err != nil {
		return err
	}
	defer removal.Close()
	return removal.Apply(ctx, progress)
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

func newHost(h home.Home, i int) *api.Host {
	name := fmt.Sprintf("host%d", i+1)
	return &api.Host{
		Name: name, Address: "127.0.0.1", Rack: fmt.Sprintf("/r%d", i%2+1),
		Dir: filepath.Join(h.Dir(spec.DevCluster), "hosts", name),
	}
}

// layOut returns n hosts that share this machine. Known hosts keep their ports.
// Those of new hosts are reserved until the listeners are closed.
func layOut(h home.Home, known *api.Spec, n int) (hosts []*api.Host, reservations []net.Listener, err error) {
	if have := len(known.GetHosts()); n < have {
		return nil, nil, fmt.Errorf("the dev cluster has %d hosts, and cannot shrink: `howdah dev stop --purge` deletes it", have)
	}
	memory, err := mem.VirtualMemory()
	if err != nil {
		return nil, nil, err
	}
	const gib = 1 << 30
	for i := range n {
		host := newHost(h, i)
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
