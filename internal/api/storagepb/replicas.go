package storagepb

import (
	"fmt"
	"iter"
)

// MaxRows is the most replicas that one message may name.
const MaxRows = 10_000

// Replica is one row of a [Replicas] table.
type Replica struct {
	Block, Stamp, Length uint64
	State                ReplicaState
}

// Len returns the number of rows.
func (t *Replicas) Len() int { return len(t.GetBlocks()) }

// Add appends a row.
func (t *Replicas) Add(r Replica) {
	t.Blocks = append(t.Blocks, r.Block)
	t.Stamps = append(t.Stamps, r.Stamp)
	t.Lengths = append(t.Lengths, r.Length)
	t.States = append(t.States, r.State)
}

// Rows returns the table's rows, or an error if its columns differ in length.
func (t *Replicas) Rows() (iter.Seq[Replica], error) {
	n := t.Len()
	if len(t.GetStamps()) != n || len(t.GetLengths()) != n || len(t.GetStates()) != n {
		return nil, fmt.Errorf("a table of %d replicas has %d stamps, %d lengths and %d states",
			n, len(t.GetStamps()), len(t.GetLengths()), len(t.GetStates()))
	}
	return func(yield func(Replica) bool) {
		for i := range n {
			if !yield(Replica{t.Blocks[i], t.Stamps[i], t.Lengths[i], t.States[i]}) {
				return
			}
		}
	}, nil
}
