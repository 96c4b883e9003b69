package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

const (
	// Each node of a pipeline adds timeoutPerNode to the sender's time-outs.
	setupTimeout   = 10 * time.Second
	sendTimeout    = 55 * time.Second
	timeoutPerNode = 5 * time.Second

	heartbeatEvery = 20 * time.Second
	// window is how many packets may await their acknowledgement.
	window = 32
)

// A NodeError blames one node of a pipeline.
type NodeError struct {
	Index   int
	Address string
	Err     error
}

func (e *NodeError) Error() string { return fmt.Sprintf("DataNode %s: %v", e.Address, e.Err) }
func (e *NodeError) Unwrap() error { return e.Err }

func blame(nodes []*hdfspb.DatanodeInfoProto, i int, err error) *NodeError {
	return &NodeError{i, Address(nodes[i]), err}
}

// StartWrite sets up a write through the nodes, of which there must be one at
// least. It fills in the parts of the request that describe them. Any error is
// a [*NodeError].
func (d *Dialer) StartWrite(ctx context.Context, request *hdfspb.OpWriteBlockProto, nodes []*hdfspb.DatanodeInfoProto) (*Conn, error) {
	request = proto.CloneOf(request)
	request.Targets, request.PipelineSize = nodes[1:], new(uint32(len(nodes)))
	request.TargetStorageTypes = slices.Repeat([]hdfspb.StorageTypeProto{hdfspb.StorageTypeProto_DISK}, len(nodes)-1)
	request.StorageId, request.TargetStorageIds = nil, nil
	extra := time.Duration(len(nodes)) * timeoutPerNode
	c, _, err := d.Request(ctx, Address(nodes[0]), setupTimeout+extra, OpWrite, request)
	if err != nil {
		bad := 0
		if r, ok := errors.AsType[*Refusal](err); ok {
			bad = max(0, slices.IndexFunc(nodes, func(n *hdfspb.DatanodeInfoProto) bool { return Link(n) == r.BadLink }))
		}
		return nil, blame(nodes, bad, err)
	}
	c.Timeout, c.silence = sendTimeout+extra, maxSilence
	return c, nil
}

// ReadAck waits for the acknowledgement of a packet by the nodes of a write.
// It returns nil if they all have the packet. Call it while the packet is being
// sent: it closes the connection on failure, which ends a send that is blocked.
func (c *Conn) ReadAck(seqno int64, nodes []*hdfspb.DatanodeInfoProto) (bad *NodeError) {
	defer func() {
		if bad != nil {
			c.Close()
		}
	}()
	var ack hdfspb.PipelineAckProto
	for ack.Seqno == nil || isPulse(&ack) {
		if err := c.Read(&ack); err != nil {
			return blame(nodes, 0, err)
		}
	}
	for i, status := range ack.Reply[:min(len(ack.Reply), len(nodes))] {
		if status != hdfspb.Status_SUCCESS {
			return blame(nodes, i, &Refusal{Status: status, Message: fmt.Sprintf("it failed in mid-write (%v); its log may say why", status)})
		}
	}
	if ack.GetSeqno() != seqno || len(ack.Reply) != len(nodes) {
		return blame(nodes, 0, fmt.Errorf("%d nodes acknowledged packet %d, not %d nodes packet %d", len(ack.Reply), ack.GetSeqno(), len(nodes), seqno))
	}
	return nil
}

// A Pipeline sends one block's packets, and keeps each until all nodes have
// acknowledged it. Its methods are for one goroutine.
type Pipeline struct {
	dialer *Dialer
	conn   *Conn
	nodes  []*hdfspb.DatanodeInfoProto

	// mu orders heartbeats with the owner's packets.
	mu        sync.Mutex
	heartbeat *time.Timer
	seqno     int64
	ended     bool      // no more heartbeats may be sent
	unsent    []*Packet // given to Send after the failure

	// sent hands packets to the goroutine that reads acknowledgements. The
	// fields below are that goroutine's until done is closed.
	sent     chan awaited
	done     chan struct{}
	failed   *Packet
	err      error
	acked    int64
	complete bool
}

// awaited is a packet, or a channel to close once all before it are acknowledged.
type awaited struct {
	packet *Packet
	// written is closed when the sender is done with the packet.
	written, reached chan struct{}
}

// OpenPipeline is [Dialer.StartWrite] for the node or client where the data comes from.
func (d *Dialer) OpenPipeline(ctx context.Context, request *hdfspb.OpWriteBlockProto, nodes []*hdfspb.DatanodeInfoProto) (*Pipeline, error) {
	conn, err := d.StartWrite(ctx, request, nodes)
	if err != nil {
		return nil, err
	}
	p := &Pipeline{
		dialer: d, conn: conn, nodes: nodes, acked: int64(request.GetMinBytesRcvd()),
		sent: make(chan awaited, window), done: make(chan struct{}),
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heartbeat = time.AfterFunc(heartbeatEvery, p.beat)
	go p.readAcks()
	return p, nil
}

func (p *Pipeline) readAcks() {
	defer close(p.done)
	for a := range p.sent {
		if a.packet == nil {
			close(a.reached)
			continue
		}
		if err := p.conn.ReadAck(a.packet.Seqno, p.nodes); err != nil {
			p.failed, p.err = a.packet, err
			return
		}
		<-a.written
		p.acked, p.complete = max(p.acked, a.packet.End()), a.packet.Last
		a.packet.Release()
	}
}

func (p *Pipeline) beat() {
	p.mu.Lock()
	defer p.mu.Unlock()
	packet := NewPacket(DefaultChecksum(), 0, 0)
	packet.Seqno = HeartbeatSeqno
	if !p.ended && p.send(packet) == nil {
		p.heartbeat.Reset(heartbeatEvery)
	}
}

// Send sends a sealed packet, and takes it over even if it fails. It waits only
// while too many are unacknowledged. Any error is a [*NodeError], and may be
// that of an earlier packet.
func (p *Pipeline) Send(packet *Packet) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	packet.Seqno = p.seqno
	p.seqno++
	p.ended = packet.Last
	return p.send(packet)
}

func (p *Pipeline) send(packet *Packet) error {
	select {
	case <-p.done:
	default:
		written := make(chan struct{})
		defer close(written)
		select {
		case p.sent <- awaited{packet: packet, written: written}:
			// If the write fails there will be no acknowledgement, but there may be
			// a message that says which node is to blame.
			_ = p.conn.SendPacket(packet)
			return nil
		case <-p.done:
		}
	}
	p.unsent = append(p.unsent, packet)
	return p.err
}

// Wait returns nil once every packet is acknowledged, or else a [*NodeError].
func (p *Pipeline) Wait() error {
	reached := make(chan struct{})
	select {
	case p.sent <- awaited{reached: reached}:
	case <-p.done:
		return p.err
	}
	select {
	case <-reached:
		return nil
	case <-p.done:
		return p.err
	}
}

// Finish waits for the acknowledgement of the last packet, which has been sent.
// If it returns nil the pipeline is closed.
func (p *Pipeline) Finish() error {
	if err := p.Wait(); err != nil {
		return err
	}
	p.stop()
	if !p.complete {
		panic("transfer: Finish before the last packet")
	}
	p.dialer.Release(p.conn)
	return nil
}

func (p *Pipeline) stop() {
	p.mu.Lock()
	p.ended = true
	p.heartbeat.Stop()
	close(p.sent)
	p.mu.Unlock()
	<-p.done
}

// Abort closes a pipeline that did not finish. It returns the length that all
// nodes are known to hold, and the packets that follow, in order.
func (p *Pipeline) Abort() (acked int64, rest []*Packet) {
	p.conn.Close()
	p.stop()
	rest = append(rest, p.failed)
	for a := range p.sent {
		rest = append(rest, a.packet)
	}
	return p.acked, slices.DeleteFunc(append(rest, p.unsent...), func(packet *Packet) bool {
		return packet == nil || packet.Seqno == HeartbeatSeqno
	})
}
