package nodemanager

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v3/mem"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/latest"
	"github.com/howdah-project/howdah/internal/launcher"
	"github.com/howdah-project/howdah/internal/pki"
	"github.com/howdah-project/howdah/internal/platform"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/internal/yarn/shuffle"
)

type manager struct {
	env      *daemon.Env
	ctx      context.Context // ends when the NodeManager stops
	work     sync.WaitGroup  // every goroutine
	info     *computepb.Registration
	cluster  conf.Client
	scratch  scratch
	cache    *cache
	launcher api.LauncherServiceClient
	keys     latest.Value[[]*computepb.Key]
	// changed has a value while some container has news for the ResourceManager.
	changed chan struct{}

	mu         sync.Mutex
	apps       map[yarn.AppID]*app
	containers map[yarn.ContainerID]*container
	trouble    string // why the node is closed
	shed       bool   // whether files have been given up for this trouble
}

// Run runs a NodeManager until ctx ends. Its containers run on.
func Run(ctx context.Context, env *daemon.Env) error {
	ctx, cancel := context.WithCancel(ctx)
	config := env.Config
	m := &manager{
		env: env, ctx: ctx, launcher: launcher.Dial(env.Socket), changed: make(chan struct{}, 1),
		scratch: scratch{dirs: config.Host.ScratchDirs, small: config.Small, room: disk.Room},
		cluster: conf.Client{
			NameNodes: config.Namenodes, ResourceManagers: config.Resourcemanagers,
			Encrypt: config.Security.GetEncrypt(), CA: env.Identity.CA(),
			Replication: config.Storage.GetReplication(), BlockSize: config.Storage.GetBlockSize(),
		},
		apps: map[yarn.AppID]*app{}, containers: map[yarn.ContainerID]*container{},
	}
	defer m.work.Wait()
	defer cancel()
	var err error
	if m.info, err = describe(config.Host); err != nil {
		return err
	}
	if err := m.scratch.prepare(m.cluster); err != nil {
		return fmt.Errorf("prepare the scratch folders: %w", err)
	}
	m.cache = newCache(m.scratch)
	if err := m.restore(); err != nil {
		return fmt.Errorf("adopt the containers: %w", err)
	}
	m.checkDisks()

	env.Health.WaitFor(api.NodeManager, waitingForManager)
	env.Port.Allow(pki.User).Handle(computepb.NewLogServiceHandler(m))
	listener, serve := env.Port.Hadoop(), m.hadoopServer()
	m.work.Go(func() { rpc.Accept(ctx, listener, env.Log, serve) })
	m.work.Go(m.attend)
	m.work.Go(m.endStrays)
	m.every(time.Second, func() { m.measure(); m.watchDisks() })
	m.every(time.Minute, m.tidy)
	return env.Serve(ctx)
}

func (m *manager) every(period time.Duration, do func()) {
	m.work.Go(func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-m.ctx.Done():
				return
			case <-ticker.C:
				do()
			}
		}
	})
}

func describe(host *api.Host) (*computepb.Registration, error) {
	if len(host.ScratchDirs) == 0 {
		return nil, errors.New("the host has no scratch folder")
	}
	memory := host.MemoryBytes
	if memory == 0 {
		physical, err := mem.VirtualMemory()
		if err != nil {
			return nil, fmt.Errorf("measure the host's memory: %w", err)
		}
		// The rest is for the daemons and for the page cache, on which the shuffle lives.
		memory = physical.Total / 4 * 3
	}
	// A job needs a core for its ApplicationMaster, which mostly waits, and one for its tasks.
	cores := cmp.Or(int(host.Cores), max(runtime.NumCPU()-runtime.NumCPU()/8, 2))
	local := platform.Local()
	return &computepb.Registration{
		Id:   &yarnpb.NodeIdProto{Host: &host.Address, Port: new(int32(host.Port(api.NodeManager)))},
		Name: host.Name, Rack: host.Rack, Capacity: yarn.Resource(int64(memory>>20), int64(cores)),
		Platform: &yarnpb.Platform{Os: local.OS, Arch: local.Arch, Glibc: local.Glibc},
	}, nil
}

// hadoopServer returns what serves a connection of Hadoop's RPC or of its shuffle.
func (m *manager) hadoopServer() func(context.Context, net.Conn) {
	calls := rpc.NewServer(rpc.ServerConfig{Authenticate: m.authenticate, RequirePrivacy: m.cluster.Encrypt, Log: m.env.Log})
	rpc.Handle(calls, yarn.ContainerProtocol, "startContainers", m.startContainers)
	rpc.Handle(calls, yarn.ContainerProtocol, "stopContainers", m.stopContainers)
	rpc.Handle(calls, yarn.ContainerProtocol, "getContainerStatuses", m.getContainerStatuses)
	outputs := &shuffle.Server{Port: int(m.info.Id.GetPort()), Key: m.shuffleKey, Open: m.scratch.openLocal}

	return func(ctx context.Context, conn net.Conn) {
		defer conn.Close()
		r := bufio.NewReader(conn)
		_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second)) // If this fails, so does Peek.
		head, err := r.Peek(len(rpc.Magic))
		_, private := conn.(*tls.Conn)
		switch {
		case err != nil:
		case string(head) == rpc.Magic:
			calls.ServeConn(ctx, conn, r)
		case m.cluster.Encrypt && !private:
			_ = shuffle.Refuse(conn, http.StatusForbidden, "this cluster encrypts, so it serves the shuffle only inside TLS")
		default:
			outputs.ServeConn(conn, r)
		}
	}
}
