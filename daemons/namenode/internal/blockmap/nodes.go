package blockmap

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
)

const (
	// silentAfter is how long after its last heartbeat a DataNode is avoided.
	silentAfter = 4 * time.Second
	// settleFor is how long others are waited for when a dead DataNode returns.
	settleFor = 30 * time.Second
	// warmFor is how long a DataNode may take to connect and report before
	// writers go ahead without it.
	warmFor = 3 * time.Second
	// maxNodes is how many slots a holder can name.
	maxNodes = parityBit - 1
)

// A Node is a DataNode. Its exported fields are replaced and never changed, so
// their values may be kept.
type Node struct {
	// Info says where it is, and whether it is dead.
	Info *statepb.DataNode
	// Load is its latest heartbeat, or nil.
	Load *storagepb.Heartbeat

	// logged is its record in the committed roster, or nil.
	logged *statepb.DataNode
	holder holder
	// replicas counts those in the map, and named those of them that the
	// current session has reported.
	replicas, named int
	connected       bool
	// known is set once it has sent a whole inventory, and current if it has in
	// this session.
	known, current bool
	// replaced is set if it is dead, and its host has come back under another id.
	replaced bool
	// term is the highest that it has named in this session.
	term uint64
	// heard is its last sign of life. It dies when watched is also long past.
	heard, watched time.Time
	// sending and receiving count the copies in flight.
	sending, receiving int
}

// Up reports whether the DataNode is connected and not silent.
func (n *Node) Up(now time.Time) bool { return n.connected && now.Sub(n.heard) < silentAfter }

// Ready reports whether it is up, all its replicas are known, and it is in the
// committed roster, so that every later leader will wait for it.
func (n *Node) Ready(now time.Time) bool { return n.current && n.logged != nil && n.Up(now) }

// Replicas returns how many replicas it has.
func (n *Node) Replicas() int { return n.replicas }

// Nodes returns every DataNode.
func (m *Map) Nodes() []*Node { return m.nodes }

// Named returns the DataNodes with these ids, in order, less the unknown ones.
func (m *Map) Named(ids []string) []*Node {
	nodes := make([]*Node, 0, len(ids))
	for _, id := range ids {
		if n := m.byID[id]; n != nil && !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (m *Map) add(info *statepb.DataNode) (*Node, error) {
	if n := m.byID[info.Id]; n != nil {
		return n, nil
	}
	if len(m.nodes) == maxNodes {
		return nil, fmt.Errorf("a cluster cannot have more than %d DataNodes", maxNodes)
	}
	n := &Node{Info: info, holder: holder(len(m.nodes) + 1), watched: m.now}
	m.nodes, m.byID[info.Id] = append(m.nodes, n), n
	return n, nil
}

// Enrol records a committed entry of the roster.
func (m *Map) Enrol(record *statepb.DataNode) error {
	n, err := m.add(record)
	if err != nil {
		return err
	}
	n.logged = record
	m.requestSweep()
	if n.connected {
		return nil
	}
	if record.Dead {
		m.bury(n)
	} else if n.Info.Dead {
		n.watched = m.now
	}
	n.Info = record
	// The log may lag behind the sessions.
	n.replaced = slices.ContainsFunc(m.nodes, func(other *Node) bool { return other.connected && other.rivals(n) })
	if n.replaced && !record.Dead {
		m.bury(n)
	}
	return nil
}

// rivals reports whether two ids claim one name and endpoint.
func (n *Node) rivals(other *Node) bool {
	a, b := n.Info, other.Info
	return n != other && a.Host == b.Host && a.Address == b.Address && a.Port == b.Port
}

// Replace buries the DataNodes whose place one that has just connected takes:
// their host was wiped and enrolled anew. The caller must end their sessions.
func (m *Map) Replace(by *Node) (died []*Node) {
	for _, n := range m.nodes {
		if n.replaced = n.replaced || n.rivals(by); n.replaced && !n.Info.Dead {
			m.bury(n)
			died = append(died, n)
		}
	}
	return died
}

// Unlogged returns the entries that the committed roster lacks. The dead come
// first, so that it never has a DataNode alive beside its replacement.
func (m *Map) Unlogged() []*statepb.DataNode {
	var dead, living []*statepb.DataNode
	for _, n := range m.nodes {
		switch {
		case n.Info == n.logged || proto.Equal(n.Info, n.logged):
		case n.Info.Dead:
			dead = append(dead, n.Info)
		default:
			living = append(living, n.Info)
		}
	}
	return append(dead, living...)
}

// Connect begins a DataNode's session, in place of any earlier one. What is
// known of its replicas stands until [Map.EndInventory].
func (m *Map) Connect(info *statepb.DataNode, now time.Time) (*Node, error) {
	m.now = now
	n, err := m.add(info)
	if err != nil {
		return nil, err
	}
	if n.Info.Dead {
		m.expectReturns()
	}
	m.unnameAll(n)
	n.Info, n.heard, n.watched = info, now, now
	n.connected, n.current, n.replaced, n.term = true, false, false, 0
	return n, nil
}

// Disconnect ends a DataNode's session.
func (m *Map) Disconnect(n *Node) { n.connected, n.current = false, false }

// Hear records a sign of life, and the heartbeat if it is one.
func (m *Map) Hear(n *Node, beat *storagepb.Heartbeat, now time.Time) {
	m.now = now
	if !n.Up(now) || beat.GetTerm() > n.term {
		m.requestSweep()
	}
	n.heard = now
	if beat != nil {
		n.Load, n.term = beat, max(n.term, beat.Term)
		raise(&m.highest.Term, beat.Term)
	}
}

// EndInventory records that the session has named all the DataNode's replicas.
func (m *Map) EndInventory(n *Node) {
	m.forgetUnnamed(n)
	n.known, n.current = true, true
	m.requestSweep()
}

// Tick lets time pass. It returns the DataNodes that it has found dead, whose
// sessions the caller must end without another word from them.
func (m *Map) Tick(now time.Time) (died []*Node) {
	m.now = now
	for _, n := range m.nodes {
		if !n.Info.Dead && !n.Up(now) && min(now.Sub(n.heard), now.Sub(n.watched)) >= m.cfg.DeadAfter {
			m.bury(n)
			died = append(died, n)
		}
	}
	return died
}

func (m *Map) bury(n *Node) {
	m.Disconnect(n)
	m.unnameAll(n)
	m.forgetUnnamed(n)
	n.Info, n.known = proto.CloneOf(n.Info), false
	n.Info.Dead = true
	m.requestSweep()
}

// expectReturns holds back repairs for a while. DataNodes that were all stopped
// come back one after another, and the first ones must not copy what the last
// ones have.
func (m *Map) expectReturns() { m.settled = m.now.Add(min(m.cfg.DeadAfter, settleFor)) }

// Awaited returns the DataNodes whose replicas are not known, and that are not dead.
func (m *Map) Awaited() []*Node {
	var nodes []*Node
	for _, n := range m.nodes {
		if !n.known && !n.Info.Dead {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Warming reports whether some DataNode is not ready, but is likely to be in a
// moment because it or this NameNode has just started.
func (m *Map) Warming(now time.Time) bool {
	return slices.ContainsFunc(m.nodes, func(n *Node) bool {
		return (!n.current || n.logged == nil) && (n.connected || !n.known && !n.Info.Dead) && now.Sub(n.watched) < warmFor
	})
}
