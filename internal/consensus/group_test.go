package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/hostdir"
)

const role = api.NameNode

// counter adds one for each command, so a command applied twice or never shows.
type counter struct{}

func count(r pebble.Reader) (int, error) {
	value, closer, err := r.Get([]byte("n"))
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer closer.Close()
	return strconv.Atoi(string(value))
}

func (counter) Load(pebble.Reader) error { return nil }

func (counter) Apply(b *pebble.Batch, _ uint64, command []byte) (int, error) {
	if string(command) != "add" {
		return 0, fmt.Errorf("unknown command %q", command)
	}
	n, err := count(b)
	return n + 1, errors.Join(err, b.Set([]byte("n"), []byte(strconv.Itoa(n+1)), nil))
}

type fixture struct {
	*daemontest.Cluster
	t      *testing.T
	format uint32
	groups sync.Map // by host
	exits  chan error
}

func start(t *testing.T, hosts int) *fixture {
	t.Parallel()
	f := &fixture{Cluster: daemontest.New(t, hosts), t: t, format: 1, exits: make(chan error, 100)}
	f.Start(role, f.main)
	return f
}

func (f *fixture) main(ctx context.Context, env *daemon.Env) error {
	g, err := Open(env, f.format, Machine[int](counter{}))
	if err == nil {
		f.groups.Store(env.Config.Host.Name, g)
		workers, ctx := errgroup.WithContext(ctx)
		workers.Go(func() error { return env.Serve(ctx) })
		workers.Go(func() error {
			return g.Run(ctx, func(ctx context.Context, _ uint64, serve func()) error {
				serve()
				<-ctx.Done()
				return nil
			})
		})
		err = workers.Wait()
	}
	if err != nil {
		f.exits <- err
	}
	return nil
}

func (f *fixture) group(host string) *Group[int] {
	g, _ := f.groups.Load(host)
	return g.(*Group[int])
}

// addUpTo proposes until the counter is at least n, and returns its value.
func (f *fixture) addUpTo(n int) (value int) {
	f.t.Helper()
	for value < n {
		var err error
		value, err = f.group(f.Leader(role)).Propose(f.t.Context(), []byte("add"))
		if _, deposed := errors.AsType[*NotLeaderError](err); err != nil && !deposed {
			f.t.Fatal(err)
		}
	}
	return value
}

func (f *fixture) awaitCount(host string, want int) {
	f.t.Helper()
	daemontest.Eventually(f.t, fmt.Sprintf("%s counts %d", host, want), func() bool {
		var n int
		err := f.group(host).Scan(func(r pebble.Reader) (err error) { n, err = count(r); return err })
		return err == nil && n == want
	})
}

func (f *fixture) follower() string {
	if f.Leader(role) == "host2" {
		return "host3"
	}
	return "host2"
}

func (f *fixture) replicaDir(host string) string {
	return filepath.Join(hostdir.Dir(f.Spec.Host(host).Dir).State(role), "replica")
}

// compact takes a snapshot and drops the log before it.
func (f *fixture) compact(host string) {
	f.t.Helper()
	r := f.group(host).raft
	config := r.ReloadableConfig()
	config.TrailingLogs = 1
	if err := errors.Join(r.ReloadConfig(config), r.Snapshot().Error()); err != nil {
		f.t.Fatal(err)
	}
}

func TestFailoverKeepsEveryCommandOnce(t *testing.T) {
	f := start(t, 3)
	before := f.addUpTo(20)
	old := f.Leader(role)
	f.Stop(old, role)
	if got := f.addUpTo(1); got <= before {
		t.Fatalf("the new leader counts %d after %d were acknowledged", got, before)
	}
	total := f.addUpTo(40)
	f.StartOn(old, role, f.main)
	f.AwaitReady(role)
	for _, host := range f.Spec.Hosts {
		f.awaitCount(host.Name, total)
	}
}

func TestOnlyALeaderWithAQuorumServes(t *testing.T) {
	f := start(t, 3)
	daemontest.Eventually(t, "the leader verifies and a follower names it", func() bool {
		leader := f.Leader(role)
		refusal, _ := errors.AsType[*NotLeaderError](f.group(f.follower()).Verify(t.Context()))
		return f.group(leader).Verify(t.Context()) == nil && refusal != nil && refusal.Leader == f.Spec.Host(leader).Endpoint(role)
	})
	leader := f.Leader(role)
	for _, host := range f.Spec.Hosts {
		if host.Name != leader {
			f.Stop(host.Name, role)
		}
	}
	if _, err := f.group(leader).Propose(t.Context(), []byte("add")); err == nil {
		t.Error("a command was acknowledged without a quorum")
	}
	if err := f.group(leader).Verify(t.Context()); err == nil {
		t.Error("a read was allowed without a quorum")
	}
}

func TestDeposedLeaderDropsWhatNoQuorumHad(t *testing.T) {
	f := start(t, 3)
	f.addUpTo(5)
	old := f.Leader(role)
	others := slices.DeleteFunc(f.Spec.HostNames(role), func(host string) bool { return host == old })
	for _, host := range others {
		f.Stop(host, role)
	}
	if _, err := f.group(old).Propose(t.Context(), []byte("add")); err == nil {
		t.Fatal("a command was acknowledged without a quorum")
	}
	f.Stop(old, role)
	for _, host := range others {
		f.StartOn(host, role, f.main)
	}
	for range 2 { // the second time, it opens a log whose tail was cut
		total := f.addUpTo(10)
		f.StartOn(old, role, f.main)
		f.AwaitReady(role)
		f.awaitCount(old, total)
		f.Stop(old, role)
	}
}

func TestLaggingFollowerGetsASnapshot(t *testing.T) {
	f := start(t, 3)
	lagging := f.follower()
	f.Stop(lagging, role)
	f.addUpTo(30)
	for _, host := range f.Spec.Hosts {
		if host.Name != lagging {
			f.awaitCount(host.Name, f.addUpTo(1))
			f.compact(host.Name)
			f.Stop(host.Name, role) // an open log still serves what it dropped from its last segment
			f.StartOn(host.Name, role, f.main)
		}
	}
	f.StartOn(lagging, role, f.main)
	f.AwaitReady(role)
	f.awaitCount(lagging, f.addUpTo(50))
	if metas, err := f.group(lagging).snapshots.List(); err != nil || len(metas) == 0 {
		t.Errorf("it caught up without a snapshot: %v", err)
	}
}

func TestLostOrDamagedReplicaRejoinsUnderANewID(t *testing.T) {
	for name, lose := range map[string]string{"folder": ".", "log": "log", "log's index": "log/wal-meta.db"} {
		t.Run(name, func(t *testing.T) {
			f := start(t, 3)
			f.addUpTo(10)
			old := f.group("host1").id // the founder
			f.Stop("host1", role)
			if err := os.RemoveAll(filepath.Join(f.replicaDir("host1"), lose)); err != nil {
				t.Fatal(err)
			}
			f.StartOn("host1", role, f.main)
			f.AwaitReady(role)
			f.awaitCount("host1", f.addUpTo(20))
			members := f.group("host1").members()
			for _, m := range members {
				if m.ID == raft.ServerID(old) || m.Suffrage != raft.Voter || len(members) != 3 {
					t.Errorf("members are %v; want three voters without %s", members, old)
				}
			}
		})
	}
}

func TestRepeatedBootstrapOrderFoundsNoSecondGroup(t *testing.T) {
	f := start(t, 1)
	order := &api.BootstrapRequest{ReplicaId: f.group("host1").id}
	replica := api.NewReplicaServiceClient(dial.Client(f.User("admin"), role), dial.URL(f.Spec.Endpoints(role)[0]))
	f.addUpTo(3)
	if _, err := replica.Bootstrap(t.Context(), order); err != nil {
		t.Fatal(err)
	}
	f.awaitCount("host1", 3)

	f.Stop("host1", role)
	if err := os.RemoveAll(f.replicaDir("host1")); err != nil {
		t.Fatal(err)
	}
	f.StartOn("host1", role, f.main)
	daemontest.Eventually(t, "the order is refused", func() bool {
		_, err := replica.Bootstrap(t.Context(), order)
		return connect.CodeOf(err) == connect.CodeFailedPrecondition
	})
	if health := f.Health("host1", role); health.UnformedReplica == "" || health.WaitingFor == "" {
		t.Errorf("an empty replica reports %v", health)
	}
}

func TestStoreIsRebuiltFromSnapshotAndLog(t *testing.T) {
	f := start(t, 1)
	f.addUpTo(10)
	f.compact("host1")
	f.addUpTo(15)
	for _, lose := range []string{"nothing", "store"} {
		f.Stop("host1", role)
		if err := os.RemoveAll(filepath.Join(f.replicaDir("host1"), lose)); err != nil {
			t.Fatal(err)
		}
		f.Start(role, f.main)
		f.awaitCount("host1", 15)
	}
}

// Such a replica would take new commands for ones that it has applied, and
// acknowledge them without effect.
func TestAReplicaWhosePartsDoNotFitIsRefused(t *testing.T) {
	for name, damage := range map[string]func(dir, backup string) error{
		"log without its index": func(dir, _ string) error { return os.Remove(filepath.Join(dir, "log", "wal-meta.db")) },
		"log behind the store": func(dir, backup string) error {
			return errors.Join(os.RemoveAll(filepath.Join(dir, "log")), os.Rename(backup, filepath.Join(dir, "log")))
		},
		"log without its snapshot": func(dir, _ string) error { return os.RemoveAll(filepath.Join(dir, "snapshots")) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, 1)
			dir, backup := f.replicaDir("host1"), filepath.Join(t.TempDir(), "log")
			f.addUpTo(5)
			f.compact("host1")
			f.Stop("host1", role)
			if err := os.CopyFS(backup, os.DirFS(filepath.Join(dir, "log"))); err != nil {
				t.Fatal(err)
			}
			f.Start(role, f.main)
			f.addUpTo(10)
			old := f.group("host1")
			f.Stop("host1", role)
			if err := damage(dir, backup); err != nil {
				t.Fatal(err)
			}
			f.StartOn("host1", role, f.main)
			daemontest.Eventually(t, "it opens or exits", func() bool { return len(f.exits) > 0 || f.group("host1") != old })
			if len(f.exits) == 0 || !errors.Is(<-f.exits, errDamaged) {
				t.Error("the replica was not found damaged")
			}
		})
	}
}

func TestUnknownCommandHaltsTheReplica(t *testing.T) {
	f := start(t, 1)
	if _, err := f.group("host1").Propose(t.Context(), []byte("multiply")); err == nil {
		t.Error("the command was acknowledged")
	}
	if err := <-f.exits; !strings.Contains(err.Error(), `unknown command "multiply"`) {
		t.Errorf("halted with %v", err)
	}
}

func TestFormatRisesOnlyAtFinalize(t *testing.T) {
	f := start(t, 1)
	restart := func(format uint32) {
		f.Stop("host1", role)
		f.format = format
		f.StartOn("host1", role, f.main)
	}
	restart(2)
	f.addUpTo(1)
	restart(1) // rolling back is still possible
	f.addUpTo(2)
	restart(2)
	if err := f.group(f.Leader(role)).Finalize(t.Context()); err != nil {
		t.Fatal(err)
	}
	restart(1)
	if err := <-f.exits; !strings.Contains(err.Error(), "format 2") {
		t.Errorf("the older binary failed with %v", err)
	}
	restart(2)
	f.AwaitReady(role)
	f.awaitCount("host1", 2)
}

func TestReplaySkipsWhatTheStoreHolds(t *testing.T) {
	s := &store[int]{dir: t.TempDir(), known: 1, log: slog.Default(), machine: counter{}, halt: func(err error) { t.Error(err) }}
	if err := s.open(); err != nil {
		t.Fatal(err)
	}
	defer s.close()
	entry := func(index uint64) *raft.Log {
		return &raft.Log{Index: index, Type: raft.LogCommand, Data: newEntry(entryCommand, 1, []byte("add"))}
	}
	s.ApplyBatch([]*raft.Log{entry(1), entry(2)})
	if got := s.ApplyBatch([]*raft.Log{entry(1), entry(2), entry(3)})[2].(*outcome[int]).result; got != 3 {
		t.Errorf("the count after entry 3 is %d", got)
	}
}
