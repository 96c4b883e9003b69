package blockmap

import (
	"cmp"
	"slices"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// implausible is where numbers begin that no leader has issued. To follow one
// would use the counters up.
const implausible = 1 << 62

func raise(highest *uint64, named uint64) {
	if named < implausible {
		*highest = max(*highest, named)
	}
}

// Highest holds the highest numbers that DataNodes have named.
type Highest struct{ Block, Stamp, Term uint64 }

// Highest returns what the counters must not be behind.
func (m *Map) Highest() Highest { return m.highest }

// Behind reports whether some DataNode has a block whose id is yet to be issued.
func (m *Map) Behind() bool { return m.highest.Block > m.cfg.LastBlock }

// Skip records the committed counter of block ids, and all that it has jumped over.
func (m *Map) Skip(lastBlock uint64, skipped []*statepb.Range) {
	m.cfg.LastBlock, m.skipped, m.unknown = lastBlock, skipped, 0
	for id, all := range m.spill {
		m.countUnknown(id, m.blocks.get(id), len(all))
	}
	m.requestSweep()
}

func (m *Map) wasSkipped(id uint64) bool {
	i, _ := slices.BinarySearchFunc(m.skipped, id, func(r *statepb.Range, id uint64) int { return cmp.Compare(r.Last, id) })
	return i < len(m.skipped) && m.skipped[i].First <= id
}

// issued reports whether the namespace is sure to have issued an id.
func (m *Map) issued(id uint64) bool {
	return id >= m.cfg.FirstBlock && id <= m.cfg.LastBlock && !m.wasSkipped(id)
}

func (m *Map) countUnknown(id uint64, e *entry, replicas int) {
	if e == nil && m.wasSkipped(id) {
		m.unknown += replicas
	}
}
