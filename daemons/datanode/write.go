package datanode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/howdah-project/howdah/daemons/datanode/internal/store"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

type stage = hdfspb.OpWriteBlockProto_BlockConstructionStage

func isCopy(s stage) bool {
	return s == hdfspb.OpWriteBlockProto_TRANSFER_FINALIZED || s == hdfspb.OpWriteBlockProto_TRANSFER_RBW
}

// maxUnacknowledged is more packets than any client keeps in flight.
const maxUnacknowledged = 128

// A relay is this node's part in a pipeline. One goroutine takes packets from
// upstream, passes them on and stores them; another acknowledges each once the
// nodes downstream have.
type relay struct {
	request
	sum     transfer.Checksum
	replica *store.Writer
	acks    *transfer.Acker
	// mirror leads to the nodes downstream. It is nil if there are none.
	mirror     *transfer.Conn
	downstream []*hdfspb.DatanodeInfoProto
}

// A receipt stands for a packet that has come.
type receipt struct {
	seqno, end int64
	last       bool
	// stored gives this node's outcome.
	stored chan error
}

func (d *dataNode) write(ctx context.Context, r request, m *hdfspb.OpWriteBlockProto) error {
	sum, err := transfer.NewChecksum(m.RequestedChecksum.GetType(), m.RequestedChecksum.GetBytesPerChecksum())
	if err != nil {
		return refuse(r.Conn, err)
	}
	// The store ends this context when a recovery needs the replica.
	writing, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(writing, r.Close)()
	w := &relay{request: r, sum: sum, downstream: m.Targets}
	if w.replica, err = w.open(m, stop); err != nil {
		return d.doubt(ctx, r.pool, r.block, refuse(r.Conn, err))
	}
	defer w.replica.Close()
	w.stamp = w.replica.Row().Stamp

	if len(w.downstream) > 0 {
		if w.mirror, err = d.peers.StartWrite(writing, m, w.downstream); err != nil {
			w.replica.Close()
			bad, _ := errors.AsType[*transfer.NodeError](err)
			return refuseFor(r.Conn, transfer.Link(w.downstream[bad.Index]), bad.Err)
		}
	}
	if m.GetStage() == hdfspb.OpWriteBlockProto_PIPELINE_CLOSE_RECOVERY {
		err = w.closeAgain()
	} else if err = r.Send(success()); err == nil {
		err = w.run()
	}
	if w.mirror != nil {
		if err == nil {
			d.peers.Release(w.mirror)
		} else {
			w.mirror.Close()
		}
	}
	return err
}

func (w *relay) open(m *hdfspb.OpWriteBlockProto, stop func()) (*store.Writer, error) {
	switch s := m.GetStage(); s {
	case hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE:
		return w.pool.Create(w.block, w.stamp, w.sum, stop)
	case hdfspb.OpWriteBlockProto_TRANSFER_FINALIZED, hdfspb.OpWriteBlockProto_TRANSFER_RBW:
		return w.pool.Receive(w.block, w.stamp, w.sum, s == hdfspb.OpWriteBlockProto_TRANSFER_FINALIZED)
	case hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND, hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND_RECOVERY,
		hdfspb.OpWriteBlockProto_PIPELINE_SETUP_STREAMING_RECOVERY, hdfspb.OpWriteBlockProto_PIPELINE_CLOSE_RECOVERY:
		return w.pool.Resume(w.block, store.Resumption{
			Stamp: w.stamp, NewStamp: m.GetLatestGenerationStamp(), Acknowledged: int64(m.GetMinBytesRcvd()), Sent: int64(m.GetMaxBytesRcvd()),
		}, stop)
	default:
		return nil, fmt.Errorf("a write cannot begin in the stage %v", s)
	}
}

// closeAgain finalizes a replica whose last packet may have been lost. No packets follow.
func (w *relay) closeAgain() error {
	if err := w.replica.Finish(); err != nil {
		return refuse(w.Conn, err)
	}
	return w.Send(success())
}

func (w *relay) run() error {
	receipts, done := make(chan receipt, maxUnacknowledged), make(chan struct{})
	w.acks = transfer.NewAcker(w.Conn)
	var ackErr error
	go func() {
		defer close(done)
		defer w.acks.Stop()
		if ackErr = w.acknowledge(receipts); ackErr != nil {
			w.closeMirror()
		}
	}()
	err := w.receive(receipts, done)
	w.replica.Close()
	if err != nil {
		// Upstream is at fault, and must not be told that downstream is.
		w.Close()
		w.closeMirror()
	}
	close(receipts)
	<-done
	if ackErr != nil {
		w.Linger()
	}
	return cmp.Or(ackErr, err)
}

func (w *relay) closeMirror() {
	if w.mirror != nil {
		w.mirror.Close()
	}
}

// receive takes packets until the last, or a failure. It returns an error only
// if it could not read one.
func (w *relay) receive(receipts chan<- receipt, done <-chan struct{}) error {
	for {
		p, err := w.acks.ReadPacket(w.sum)
		if err != nil {
			return err
		}
		r := receipt{p.Seqno, p.End(), p.Last, make(chan error, 1)}
		select {
		case receipts <- r:
		case <-done:
			return nil
		}
		if w.mirror != nil {
			// Passing it on first lets all nodes write, and sync, side by side.
			// A failure shows when the acknowledgement is read.
			_ = w.mirror.SendPacket(p)
		}
		err = w.acks.Storing(func() error { return w.store(p) })
		p.Release()
		if r.stored <- err; r.last || err != nil {
			//nolint:nilerr // The acknowledgement carries it.
			return nil
		}
	}
}

func (w *relay) store(p *transfer.Packet) error {
	switch err := w.replica.Write(p, w.sum); {
	case err != nil:
		return err
	case p.Last && p.End() != w.replica.Length():
		return fmt.Errorf("the block ends at byte %d, but the replica has %d", p.End(), w.replica.Length())
	case p.Last:
		return w.replica.Finish()
	case p.Sync:
		return w.replica.Sync()
	}
	return nil
}

// acknowledge answers for this node and all downstream. The first failure is
// the last answer, and its place in the list of statuses names the node.
func (w *relay) acknowledge(receipts <-chan receipt) error {
	for r := range receipts {
		good := 1 + len(w.downstream)
		var failure error
		if w.mirror != nil {
			if bad := w.mirror.ReadAck(r.seqno, w.downstream); bad != nil {
				good, failure = 1+bad.Index, bad
			}
		}
		if err := <-r.stored; err != nil {
			good, failure = 0, err
		}
		replies := slices.Repeat([]hdfspb.Status{hdfspb.Status_SUCCESS}, good)
		if failure != nil {
			replies = append(replies, statusOf(failure))
		} else {
			w.pool.Acknowledge(w.block, w.stamp, r.end)
		}
		if err := cmp.Or(failure, w.acks.Ack(r.seqno, replies)); err != nil {
			return err
		}
	}
	return nil
}
