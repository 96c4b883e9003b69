package namenode

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/howdah-project/howdah/daemons/namenode/internal/blockmap"
	"github.com/howdah-project/howdah/daemons/namenode/internal/lease"
	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/hostdir"
)

// loadStep is how many blocks are loaded while writers wait.
const loadStep = 4096

// machine applies the log to the namespace, and keeps the soft state in step.
type machine struct {
	ns   *namespace.Namespace
	soft *softState
	// keys is nil until the namespace is made, and so never on a serving leader.
	keys atomic.Pointer[keySet]

	health    *daemon.Health
	stateDir  string
	deadAfter time.Duration
	// These call for loadBlocks, reapGarbage, recoverFiles and keepHouse.
	unloaded, garbage, orphans, newcomers signal
}

func newMachine(env *daemon.Env) (*machine, error) {
	cached := 1 << 17
	if env.Config.Small {
		cached = 1 << 15
	}
	ns, err := namespace.New(cached)
	return &machine{
		ns: ns, soft: newSoftState(env.Log), health: env.Health, deadAfter: env.Config.Storage.GetDeadAfter().AsDuration(),
		stateDir: hostdir.Dir(env.Config.Host.Dir).State(api.NameNode),
		unloaded: newSignal(), garbage: newSignal(), orphans: newSignal(), newcomers: newSignal(),
	}, err
}

// Load starts the soft state afresh. It reads only the open files and the
// roster, so that a start takes no longer for a large namespace.
func (m *machine) Load(store pebble.Reader) error {
	if err := m.ns.Load(store); err != nil {
		return err
	}
	leases, err := m.ns.View(store).Leases()
	if err != nil {
		return err
	}
	roster, err := m.ns.View(store).DataNodes()
	if err != nil {
		return err
	}
	skipped, err := m.ns.View(store).Skipped()
	if err != nil {
		return err
	}
	s, now := m.soft, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		s.drop(session)
	}
	s.blocks = blockmap.New(blockmap.Config{
		FirstBlock: namespace.FirstBlock, DeadAfter: m.deadAfter, Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}, now)
	s.blocks.Skip(m.ns.Header().LastBlock, skipped.Ranges)
	s.leases, s.loadFrom = lease.NewTable(), namespace.FirstBlock
	for _, l := range leases {
		s.leases.Grant(l.File, l.Holder, now)
	}
	for _, record := range roster {
		s.enrol(record)
	}
	m.publishKeys()
	m.unloaded.raise()
	return nil
}

// Apply implements consensus.Machine.
func (m *machine) Apply(batch *pebble.Batch, _ uint64, command []byte) (namespace.Outcome, error) {
	outcome, err := m.ns.Apply(batch, command)
	if err != nil {
		return outcome, err
	}
	e, s := &outcome.Effects, m.soft
	if e.Garbage {
		m.garbage.raise()
	}
	if len(e.Blocks)+len(e.Freed)+len(e.Leases)+len(e.Closed) == 0 && e.DataNode == nil && e.Skipped == nil && !e.Keys {
		return outcome, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range e.Blocks {
		s.blocks.Put(b)
	}
	for _, id := range e.Freed {
		s.blocks.Remove(id)
	}
	for _, l := range e.Leases {
		s.leases.Grant(l.File, l.Holder, time.Now())
		if l.Holder == "" {
			m.orphans.raise()
		}
	}
	for _, file := range e.Closed {
		s.leases.Release(file)
	}
	if e.DataNode != nil {
		s.enrol(e.DataNode)
	}
	if e.Skipped != nil {
		s.blocks.Skip(m.ns.Header().LastBlock, e.Skipped.Ranges)
	}
	if e.Keys {
		m.publishKeys()
	}
	s.announce()
	return outcome, nil
}

// publishKeys is called with both locks held.
func (m *machine) publishKeys() {
	if len(m.ns.Keys().Block) == 0 {
		m.health.WaitFor("namespace", "a namespace (if the cluster is not new and every NameNode says this, their state is lost: "+
			"put back a copy of each one's state folder, here "+m.stateDir+")")
		return
	}
	m.health.Ready("namespace")
	keys := &keySet{pool: m.ns.Header().BlockPool, rings: m.ns.Keys()}
	m.keys.Store(keys)
	for _, session := range m.soft.sessions {
		session.send(&storagepb.ToDataNode{Message: &storagepb.ToDataNode_Keys{Keys: keys.forDataNodes()}})
	}
}

// loadBlocks fills the block map from the store after each Load, in steps
// between which commands are applied. Those reach the map directly, and a step
// reads the newest records, so it does not matter which comes first.
func (n *nameNode) loadBlocks(ctx context.Context) error {
	for n.unloaded.await(ctx, nil) {
		if err := n.view(n.loadSome); err != nil && !deposed(err) {
			return fmt.Errorf("load the blocks: %w", err)
		}
	}
	return nil
}

func (m *machine) loadSome(v namespace.View) error {
	s := m.soft
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loadFrom == 0 {
		return nil
	}
	var next, steps uint64
	err := v.AllBlocks(s.loadFrom, func(b *statepb.Block) bool {
		if steps++; steps > loadStep {
			next = b.Id
			return false
		}
		s.blocks.Put(b)
		return true
	})
	if err != nil {
		return err
	}
	if s.loadFrom = next; next != 0 {
		m.unloaded.raise()
	}
	s.announce()
	return nil
}
