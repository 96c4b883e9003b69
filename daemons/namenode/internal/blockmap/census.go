package blockmap

import "slices"

// counts sums up the sealed blocks. It is kept up to date with every change.
type counts struct {
	// byReplicas[n] counts the blocks with n good replicas, and short[n] those
	// of them that should have more.
	byReplicas, short []int64
	corrupt           int64
}

func (c *counts) add(e *entry, all []replica, delta int64) {
	if e == nil || e.flags&unsealed != 0 {
		return
	}
	good, damaged := 0, false
	for _, r := range all {
		if r.good(e) {
			good++
		}
		damaged = damaged || r.state == corrupt
	}
	for len(c.byReplicas) <= good {
		c.byReplicas, c.short = append(c.byReplicas, 0), append(c.short, 0)
	}
	c.byReplicas[good] += delta
	if good < int(e.want) {
		c.short[good] += delta
	}
	if damaged {
		c.corrupt += delta
	}
}

// A Census counts blocks. A replica counts until its DataNode is dead.
type Census struct {
	Blocks uint64
	// UnderReplicated blocks have some good replica, but too few. Unplaceable
	// are those of them that every DataNode has.
	UnderReplicated, Unplaceable uint64
	// Missing blocks have no good replica, and Corrupt ones have a damaged one.
	Missing, Corrupt uint64
	// Unknown counts replicas, of blocks that the namespace never issued.
	Unknown uint64
	// Copying and Copied count this leader's copies.
	Copying, Copied uint64
	// ByReplicas[n] counts the sealed blocks with n good replicas.
	ByReplicas []uint64
}

// Census takes time in proportion to the number of DataNodes, not of blocks.
func (m *Map) Census() Census {
	c := Census{Blocks: m.blocks.len, Corrupt: uint64(m.counts.corrupt), Unknown: uint64(m.unknown)}
	living := 0
	for _, n := range m.nodes {
		if !n.Info.Dead {
			living++
		}
		c.Copying += uint64(n.sending)
	}
	if m.repair != nil {
		c.Copied = m.repair.copied
	}
	for good, blocks := range m.counts.byReplicas {
		c.ByReplicas = append(c.ByReplicas, uint64(blocks))
		short := uint64(m.counts.short[good])
		if good == 0 {
			c.Missing = short
			continue
		}
		c.UnderReplicated += short
		if good >= living {
			c.Unplaceable += short
		}
	}
	for len(c.ByReplicas) > 0 && c.ByReplicas[len(c.ByReplicas)-1] == 0 {
		c.ByReplicas = slices.Delete(c.ByReplicas, len(c.ByReplicas)-1, len(c.ByReplicas))
	}
	return c
}
