// Package daemontest runs daemons inside a test's process, on loopback, with
// real certificates, ports and disks but no agents or managers.
package daemontest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/hostdir"
	"github.com/howdah-project/howdah/internal/launcher"
	"github.com/howdah-project/howdah/internal/pki"
	"github.com/howdah-project/howdah/internal/port"
)

// Admin is the user who created every test cluster.
const Admin = "admin"

// Cluster is a set of hosts. Its methods are for the test's own goroutine.
type Cluster struct {
	// Spec may be edited. A daemon sees it as it is when the daemon starts.
	Spec       *api.Spec
	Deployment *api.Deployment
	Authority  *pki.Authority

	t       testing.TB
	sockets string
	running map[instance]*run
	founded map[string]bool
}

type instance struct{ host, role string }

type run struct {
	env    *daemon.Env
	cancel context.CancelFunc
	done   chan struct{}
}

// New makes hosts host1, host2 and so on, in two racks. The first three have
// the masters, or the first if there are fewer. Nothing runs yet.
func New(t testing.TB, hosts int, edits ...func(*api.Spec)) *Cluster {
	t.Helper()
	spec := &api.Spec{
		Name:     "test",
		Storage:  &api.StorageSettings{Replication: uint32(min(hosts, 3)), BlockSize: 128 << 20, DeadAfter: durationpb.New(5 * time.Minute)},
		Compute:  &api.ComputeSettings{Queues: []*api.Queue{{Name: "default", Capacity: 100, MaxCapacity: 100}}},
		Security: &api.SecuritySettings{},
	}
	c := &Cluster{
		Spec: spec, Deployment: &api.Deployment{ClusterId: pki.NewID(), Admin: Admin, Spec: spec, Small: true},
		t: t, running: map[instance]*run{}, founded: map[string]bool{},
	}
	var err error
	c.Authority, err = pki.NewAuthority(c.Deployment.ClusterId)
	c.must(err)
	c.sockets, err = os.MkdirTemp("", "howdah") // t.TempDir is too long for a socket's path
	c.must(err)
	t.Cleanup(func() { os.RemoveAll(c.sockets) })
	for i := range hosts {
		spec.Hosts = append(spec.Hosts, c.newHost(i, i == 0 || hosts >= 3 && i < 3))
	}
	for _, edit := range edits {
		edit(spec)
	}
	for _, host := range spec.Hosts {
		c.equip(host)
	}
	t.Cleanup(c.stopAll)
	return c
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *Cluster) newHost(i int, master bool) *api.Host {
	base, reservation, err := port.Reserve()
	c.must(err)
	c.t.Cleanup(func() { reservation.Close() })
	dir := hostdir.Dir(c.t.TempDir())
	host := &api.Host{
		Id: pki.NewID(), Name: fmt.Sprintf("host%d", i+1), Address: "127.0.0.1", Rack: fmt.Sprintf("/r%d", i%2+1),
		Dir: string(dir), DataDirs: []string{dir.Data()}, ScratchDirs: []string{dir.Scratch()},
		PortBase: base, MemoryBytes: 4 << 30, Cores: 4,
	}
	for _, role := range api.BuiltinRoles()[1:] {
		if master || !api.IsMaster(role) {
			host.Roles = append(host.Roles, role)
		}
	}
	return host
}

// equip does what enrolment and the agent would.
func (c *Cluster) equip(host *api.Host) {
	dir := hostdir.Dir(host.Dir)
	for _, path := range append(append([]string{dir.Keys()}, host.DataDirs...), host.ScratchDirs...) {
		c.must(os.MkdirAll(path, 0o700))
	}
	l, err := launcher.Open(dir.Containers(), nil)
	c.must(err)
	listener, err := launcher.Listen(filepath.Join(c.sockets, host.Name), os.Getuid())
	c.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- l.Serve(ctx, listener) }()
	c.t.Cleanup(func() {
		cancel()
		if err := <-served; err != nil {
			c.t.Error(err)
		}
		l.TerminateAll(0)
	})
}

// Identity returns the identity of a role on a host.
func (c *Cluster) Identity(host, role string) *pki.Identity {
	c.t.Helper()
	h := c.Spec.Host(host)
	keys := hostdir.Dir(h.Dir).Keys()
	id, err := pki.Load(keys, role)
	if err != nil {
		id, err = c.Authority.Issue(keys, pki.Peer{Role: role, Host: h.Id}, h.Address)
	}
	c.must(err)
	return id
}

// User returns a new identity for a person.
func (c *Cluster) User(name string) *pki.Identity {
	c.t.Helper()
	id, err := c.Authority.Issue(c.t.TempDir(), pki.Peer{Role: pki.User, User: name}, "")
	c.must(err)
	return id
}

// Start runs the role on each of its hosts and waits until all are ready. The
// first time, it founds a master's group.
func (c *Cluster) Start(role string, main daemon.Main) {
	c.t.Helper()
	hosts := c.Spec.HostsOf(role)
	for _, host := range hosts {
		c.StartOn(host.Name, role, main)
	}
	if api.IsMaster(role) && !c.founded[role] {
		c.founded[role] = true
		client := dial.Client(c.User(Admin), role)
		defer client.CloseIdleConnections()
		replica := api.NewReplicaServiceClient(client, dial.URL(hosts[0].Endpoint(role)))
		Eventually(c.t, "the first "+role+" founds its group", func() bool {
			info, err := replica.DescribeReplica(c.t.Context(), &api.DescribeReplicaRequest{})
			if err == nil {
				_, err = replica.Bootstrap(c.t.Context(), &api.BootstrapRequest{ReplicaId: info.Id})
			}
			return err == nil
		})
	}
	c.AwaitReady(role)
}

// StartOn runs one instance on whatever data it has, and does not wait for it
// to be ready. The test fails if the daemon does.
func (c *Cluster) StartOn(host, role string, main daemon.Main) {
	c.t.Helper()
	c.Identity(host, role)
	config := c.Deployment.Config(c.Spec.Host(host), role)
	log := slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("daemon", host+"/"+role)
	ctx, cancel := context.WithCancel(context.Background())
	r, began := &run{cancel: cancel, done: make(chan struct{})}, make(chan struct{})
	go func() {
		defer close(r.done)
		err := daemon.Run(ctx, config, filepath.Join(c.sockets, host), log, func(ctx context.Context, env *daemon.Env) error {
			r.env = env
			close(began)
			return main(ctx, env)
		})
		if err != nil {
			c.t.Errorf("%s on %s: %v", role, host, err)
		}
	}()
	select {
	case <-began:
		c.running[instance{host, role}] = r
	case <-r.done:
		cancel()
	}
}

// Stop ends one instance and waits for it.
func (c *Cluster) Stop(host, role string) {
	if r := c.running[instance{host, role}]; r != nil {
		r.cancel()
		<-r.done
		delete(c.running, instance{host, role})
	}
}

func (c *Cluster) stopAll() {
	var stops sync.WaitGroup
	for _, r := range c.running {
		r.cancel()
		stops.Go(func() { <-r.done })
	}
	stops.Wait()
}

// Health returns what a running instance would tell its agent.
func (c *Cluster) Health(host, role string) *api.DaemonHealth {
	return c.running[instance{host, role}].env.Health.Report()
}

// AwaitReady waits until every running instance of the role is ready.
func (c *Cluster) AwaitReady(role string) {
	c.t.Helper()
	for i := range c.running {
		if i.role == role {
			Eventually(c.t, role+" on "+i.host+" is ready", func() bool { return c.Health(i.host, role).WaitingFor == "" })
		}
	}
}

// Leader waits until a running instance of the role leads, and returns its host.
func (c *Cluster) Leader(role string) (host string) {
	c.t.Helper()
	Eventually(c.t, "a "+role+" leads", func() bool {
		for i := range c.running {
			if i.role == role && c.Health(i.host, role).Leader {
				host = i.host
			}
		}
		return host != ""
	})
	return host
}

// Eventually waits for a condition, for long enough on a busy machine.
func Eventually(t testing.TB, what string, met func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !met() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
