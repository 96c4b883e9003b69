package datanode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/howdah-project/howdah/daemons/datanode/internal/store"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
	"github.com/howdah-project/howdah/internal/pki"
)

const (
	// maxVerifying limits how many replicas are read at a time on suspicion.
	maxVerifying = 2
	// copyTokenLifetime allows for the clocks of two hosts to differ.
	copyTokenLifetime = time.Hour
)

type dataNode struct {
	env     *daemon.Env
	log     *slog.Logger
	encrypt bool
	disks   *store.Disks
	peers   *transfer.Dialer
	rpc     *rpc.Server

	transfers atomic.Int32
	verifying *semaphore.Weighted

	// opening lets one session at a time open a pool. pools maps ids to *pool.
	opening sync.Mutex
	pools   sync.Map
}

// Run is the DataNode. It returns nil after a stop that ctx asked for.
func Run(ctx context.Context, env *daemon.Env) error {
	config := env.Config
	disks, err := store.Claim(config.Host.DataDirs, store.Owner{Cluster: config.ClusterId, Host: config.Host.Id}, config.Small)
	if err != nil {
		return err
	}
	defer disks.Close()
	d := &dataNode{
		env: env, log: env.Log, encrypt: config.Security.GetEncrypt(), disks: disks,
		peers: new(transfer.Dialer), verifying: semaphore.NewWeighted(maxVerifying),
	}
	defer d.close()
	if d.encrypt {
		d.peers.TLS = env.Identity.ClientTLS(api.DataNode)
		d.peers.TLS.NextProtos = []string{pki.HadoopALPN}
	}
	d.rpc = d.newRPCServer()
	env.Health.WaitFor(api.NameNode, "a leading NameNode to report to")

	listener := env.Port.Hadoop()
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return env.Serve(ctx) })
	parts.Go(func() error {
		rpc.Accept(ctx, listener, d.log, d.serve)
		return nil
	})
	for _, endpoint := range config.Namenodes {
		parts.Go(func() error { return d.attend(ctx, endpoint) })
	}
	return parts.Wait()
}

func (d *dataNode) close() {
	d.peers.Close()
	for _, p := range d.pools.Range {
		p.(*pool).Close()
	}
}

// A pool is the replicas and the keys of one namespace.
type pool struct {
	*store.Store
	id   string
	keys atomic.Pointer[keyRing]
}

type keyRing struct {
	version uint64
	current uint32
	token.Keys
}

// pool returns a pool that some NameNode has named since the start.
func (d *dataNode) pool(id string) (*pool, error) {
	p, ok := d.pools.Load(id)
	if !ok {
		return nil, fmt.Errorf("no NameNode has told this DataNode of block pool %q yet", id)
	}
	return p.(*pool), nil
}

// A diskError is a fault of this host's, which another session would not mend.
type diskError struct{ error }

func (d *dataNode) openPool(welcome *storagepb.Welcome) (*pool, error) {
	d.opening.Lock()
	defer d.opening.Unlock()
	p, err := d.pool(welcome.BlockPool)
	if err != nil {
		p = &pool{id: welcome.BlockPool}
		if p.Store, err = d.disks.Open(p.id, store.OS{}, d.log); err != nil {
			return nil, diskError{err}
		}
	}
	p.learn(welcome.Keys)
	d.pools.Store(p.id, p)
	return p, nil
}

// learn keeps the newest keys that any NameNode has sent.
func (p *pool) learn(keys *storagepb.Keys) {
	ring := &keyRing{version: keys.GetVersion(), current: keys.GetCurrent()}
	for _, k := range keys.GetKeys() {
		ring.Keys = append(ring.Keys, token.Key{ID: k.Id, Secret: k.Secret})
	}
	for {
		old := p.keys.Load()
		if old != nil && old.version >= ring.version || p.keys.CompareAndSwap(old, ring) {
			return
		}
	}
}

// keysOf returns no keys for a pool that is not known.
func (d *dataNode) keysOf(id string) token.Keys {
	p, err := d.pool(id)
	if err != nil {
		return nil
	}
	return p.keys.Load().Keys
}

// verify reads a replica that there is reason to doubt.
func (d *dataNode) verify(ctx context.Context, p *pool, block uint64) error {
	if err := d.verifying.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.verifying.Release(1)
	return p.Verify(ctx, block)
}

// doubt verifies a replica if an error in reading it speaks against it, and
// returns that error.
func (d *dataNode) doubt(ctx context.Context, p *pool, block uint64, err error) error {
	if store.Damaged(err) {
		return errors.Join(err, d.verify(ctx, p, block))
	}
	return err
}
