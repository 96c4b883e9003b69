package consensus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/metadb"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/pki"
)

// timeout is how long a follower waits for its leader, and a leader for a
// quorum. A shorter one causes elections on a host whose cores are all busy.
const timeout = 500 * time.Millisecond

var errDamaged = errors.New("the replica's data is damaged")

// Open opens the daemon's replica and registers its services on the daemon's
// port. Format is the newest that the machine understands. The caller must
// call Run, which closes the replica in the end.
func Open[R any](env *daemon.Env, format uint32, machine Machine[R]) (*Group[R], error) {
	g := &Group[R]{env: env, halted: make(chan error, 1)}
	dir := filepath.Join(env.Dir, "replica")
	err := g.openFiles(dir, format, machine)
	damaged := errors.Is(err, errDamaged) || errors.Is(err, wal.ErrCorrupt) || pebble.IsCorruptionError(err)
	if damaged && len(g.endpoints()) > 1 {
		aside := fmt.Sprintf("%s.damaged-%d", dir, time.Now().Unix())
		env.Log.Error("setting the replica aside to copy it from the leader", "error", err, "kept", aside)
		if err = disk.Rename(dir, aside); err == nil {
			err = g.openFiles(dir, format, machine)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	if err := g.startRaft(); err != nil {
		return nil, errors.Join(fmt.Errorf("start Raft: %w", err), g.closeFiles())
	}
	role := env.Config.Role
	env.Port.Allow(role, api.Manager, pki.User).Handle(api.NewReplicaServiceHandler(replicaService[R]{g}))
	g.publish()
	return g, nil
}

func (g *Group[R]) openFiles(dir string, format uint32, machine Machine[R]) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, g.closeFiles())
		}
	}()
	g.wal = nil
	g.store = &store[R]{dir: dir, known: format, small: g.env.Config.Small, log: g.env.Log, machine: machine, halt: g.halt}
	if g.id, err = replicaID(dir); err != nil {
		return err
	}
	if err := requireIndex(filepath.Join(dir, "log")); err != nil {
		return err
	}
	segment := 64 << 20
	if g.env.Config.Small {
		segment = 4 << 20
	}
	g.wal, err = wal.Open(filepath.Join(dir, "log"),
		wal.WithMetaStore(&g.walMeta), wal.WithSegmentSize(segment), wal.WithLogger(raftLog(g.env.Log)))
	if err != nil {
		return fmt.Errorf("open the log: %w", err)
	}
	if g.snapshots, err = openSnapshots(filepath.Join(dir, "snapshots")); err != nil {
		return err
	}
	if err := g.store.open(); err != nil {
		return err
	}
	return g.reconcile()
}

func (g *Group[R]) closeFiles() error {
	err := g.store.close()
	if g.wal != nil {
		err = errors.Join(err, g.wal.Close())
	}
	return errors.Join(err, g.walMeta.Close()) // which a log that failed to open leaves locked
}

// replicaID returns the id stored in dir, after making the folder if there is
// none. The id lives inside the log's folder: a replica that has lost its log
// has forgotten its votes, and must not keep its name.
func replicaID(dir string) (string, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		fresh := filepath.Join(dir+".new", "log")
		if err := disk.MkdirAll(fresh, 0o700); err != nil {
			return "", err
		}
		if err := disk.WriteFile(filepath.Join(fresh, "id"), []byte(pki.NewID()), 0o600); err != nil {
			return "", err
		}
		if err := disk.Rename(dir+".new", dir); err != nil {
			return "", err
		}
	}
	id, err := os.ReadFile(filepath.Join(dir, "log", "id"))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(id) != len(pki.NewID()) {
		return "", fmt.Errorf("%w: its id is gone", errDamaged)
	}
	return string(id), err
}

// requireIndex refuses a log that has lost the file with its votes and its list
// of segments. raft-wal would take it for a new one, and delete the segments.
func requireIndex(log string) error {
	entries, err := os.ReadDir(log)
	if err != nil || !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".wal" }) {
		return err
	}
	if _, err = os.Stat(filepath.Join(log, metadb.FileName)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: its log has lost %s", errDamaged, metadb.FileName)
	}
	return err
}

// reconcile checks that the log, the latest snapshot and the store belong
// together, and finishes a restore that a crash interrupted. Raft takes the
// store to be at least as new as the snapshot, and the store would skip new
// commands if it were ahead of both.
func (g *Group[R]) reconcile() error {
	metas, err := g.snapshots.List()
	if err != nil {
		return err
	}
	var latest raft.SnapshotMeta
	var at position
	if len(metas) > 0 {
		latest = *metas[0]
		if at, err = g.snapshots.position(latest.ID); err != nil {
			return err
		}
	}
	first, firstErr := g.wal.FirstIndex()
	last, lastErr := g.wal.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil {
		return err
	}
	switch applied := g.store.position().applied; {
	case first > latest.Index+1:
		return fmt.Errorf("%w: its log begins at entry %d, and no snapshot has those before", errDamaged, first)
	case applied > max(last, at.applied):
		return fmt.Errorf("%w: its store has applied entry %d, and its log ends at %d", errDamaged, applied, last)
	case applied >= at.applied:
		return nil
	}
	_, stream, err := g.snapshots.Open(latest.ID)
	if err != nil {
		return err
	}
	defer stream.Close()
	return g.store.Restore(stream)
}

func (g *Group[R]) startRaft() error {
	config, role := g.env.Config, g.env.Config.Role
	tls := g.env.Identity.ClientTLS(role)
	tls.NextProtos = []string{raftALPN}
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(g.id)
	settings.Logger = raftLog(g.env.Log)
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = timeout, timeout, timeout
	settings.BatchApplyCh, settings.MaxAppendEntries = true, 256
	settings.NoSnapshotRestoreOnStart = true
	settings.SnapshotInterval = 15 * time.Second
	settings.ShutdownOnRemove = false
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: &streams{
			Listener: g.env.Port.Protocol(raftALPN),
			id:       g.id, endpoint: config.Host.Endpoint(role), role: role, tls: tls,
		},
		Logger:  settings.Logger,
		MaxPool: 3,
		Timeout: 5 * time.Second,
		// Without pipelining, entries that arrive during a round trip share the follower's next sync.
		MaxRPCsInFlight: 1,
	})
	// Followers are sent entries that were just written.
	cache, err := raft.NewLogCache(1024, g.wal)
	if err == nil {
		g.raft, err = raft.NewRaft(settings, g.store, monotonic{cache}, g.wal, g.snapshots, witnessed{transport, &g.witness})
	}
	if err != nil {
		return errors.Join(err, transport.Close())
	}
	return nil
}

// monotonic tells Raft what the cache hides: that the log cannot have a gap,
// and must be emptied when a snapshot arrives.
type monotonic struct{ raft.LogStore }

func (monotonic) IsMonotonic() bool { return true }
