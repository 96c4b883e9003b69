package blockmap

import (
	"cmp"
	"slices"
	"time"
)

// A Client is the IP address of a reader or writer, or empty.
type Client string

func (c Client) on(n *Node) bool { return string(c) == n.Info.Ip }

// A Placement asks for DataNodes to store a block on.
type Placement struct {
	Count int
	// Size is the room that each must have.
	Size   uint64
	Writer Client
	// Have are those that store the block already.
	Have, Excluded []*Node
}

// Place returns up to p.Count DataNodes that are ready, in pipeline order. As in
// HDFS the first replica is on the writer's host, the second in another rack
// and the third beside the second, so that a block survives the loss of a rack
// and crosses between racks once.
func (m *Map) Place(p Placement, now time.Time) []*Node {
	return m.place(p, now, func(*Node) bool { return true })
}

func (m *Map) place(p Placement, now time.Time, admit func(*Node) bool) []*Node {
	chosen := slices.Grow(slices.Clip(p.Have), p.Count)
	var best []*Node
	for range p.Count {
		best = best[:0]
		bestRank := 0
		for _, n := range m.nodes {
			if !n.Ready(now) || n.Load.GetRemainingBytes() < p.Size || slices.Contains(chosen, n) || slices.Contains(p.Excluded, n) || !admit(n) {
				continue
			}
			rank := rankFor(n, chosen, p.Writer)
			if len(best) == 0 || rank < bestRank {
				best, bestRank = best[:0], rank
			}
			if rank == bestRank {
				best = append(best, n)
			}
		}
		if len(best) == 0 {
			break
		}
		chosen = append(chosen, m.pick(best))
	}
	return chosen[len(p.Have):]
}

// rankFor is lower for a DataNode that is a better place for the next replica.
func rankFor(n *Node, chosen []*Node, writer Client) int {
	inRack := countInRack(chosen, n.Info.Rack)
	switch {
	case len(chosen) == 0 && !writer.on(n):
		return 1
	case len(chosen) == 2 && chosen[0].Info.Rack != chosen[1].Info.Rack:
		if n.Info.Rack == chosen[1].Info.Rack {
			return 0
		}
		return 2 - inRack
	}
	return inRack
}

func countInRack(nodes []*Node, rack string) (count int) {
	for _, n := range nodes {
		if n.Info.Rack == rack {
			count++
		}
	}
	return count
}

// pick draws two DataNodes and takes the one that is clearly less busy, or else
// either in proportion to its free space. Always taking the best would send
// every writer to one DataNode between two heartbeats.
func (m *Map) pick(nodes []*Node) *Node {
	a, b := nodes[m.cfg.Rand.IntN(len(nodes))], nodes[m.cfg.Rand.IntN(len(nodes))]
	if a.Load.GetTransfers() > b.Load.GetTransfers() {
		a, b = b, a
	}
	roomA, roomB := float64(a.Load.GetRemainingBytes()), float64(b.Load.GetRemainingBytes())
	if b.Load.GetTransfers() > 2*a.Load.GetTransfers()+4 || m.cfg.Rand.Float64()*(roomA+roomB) < roomA {
		return a
	}
	return b
}

// Nearest sorts DataNodes for a reader: those that are up first, and of these
// the one on its host, then those in its rack. Ties fall at random.
func (m *Map) Nearest(nodes []*Node, reader Client, now time.Time) {
	var home *Node
	if i := slices.IndexFunc(m.nodes, reader.on); i >= 0 {
		home = m.nodes[i]
	}
	distance := func(n *Node) int {
		switch {
		case !n.Up(now):
			return 3
		case reader.on(n):
			return 0
		case home != nil && home.Info.Rack == n.Info.Rack:
			return 1
		}
		return 2
	}
	m.cfg.Rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(distance(a), distance(b)) })
}

// surplus picks the replica to give up: from the rack that has the most, the
// one on the DataNode with the least room.
func surplus(nodes []*Node) *Node {
	return slices.MaxFunc(nodes, func(a, b *Node) int {
		return cmp.Or(
			cmp.Compare(countInRack(nodes, a.Info.Rack), countInRack(nodes, b.Info.Rack)),
			cmp.Compare(b.Load.GetRemainingBytes(), a.Load.GetRemainingBytes()))
	})
}
