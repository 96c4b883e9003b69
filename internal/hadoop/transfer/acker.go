package transfer

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

const (
	pulseEvery = time.Second
	// maxSilence is how long a node that owes an acknowledgement may send nothing.
	maxSilence = 10 * time.Second
	// maxStoring is how long a node goes on pulsing while its disk has one packet.
	maxStoring = 50 * time.Second
)

// A pulse is a heartbeat's acknowledgement without statuses, which Hadoop's
// DataStreamer and other clients skip.
func isPulse(ack *hdfspb.PipelineAckProto) bool {
	return ack.GetSeqno() == HeartbeatSeqno && len(ack.Reply) == 0
}

// An Acker is a DataNode's end of a write. From a packet's first byte until its
// acknowledgement it sends pulses, so that a slow network, disk or next node
// does not make this one look frozen. One goroutine may read and store packets
// while another acknowledges them.
type Acker struct {
	conn *Conn
	owed atomic.Int64
	// storing is when the disk was given the packet that it has, or nil.
	storing atomic.Pointer[time.Time]

	// mu orders pulses with acknowledgements.
	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// NewAcker takes over a connection whose write is set up, until [Acker.Stop].
func NewAcker(conn *Conn) *Acker {
	a := &Acker{conn: conn}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timer = time.AfterFunc(pulseEvery, a.pulse)
	return a
}

// ReadPacket is [Conn.ReadPacket]. Each packet must be given one [Acker.Ack].
func (a *Acker) ReadPacket(sum Checksum) (*Packet, error) {
	if _, err := a.conn.r.Peek(1); err != nil {
		return nil, unexpected(err)
	}
	a.owed.Add(1)
	return a.conn.ReadPacket(sum)
}

// Storing runs store. If that hangs, the pulses end and the pipeline drops this node.
func (a *Acker) Storing(store func() error) error {
	a.storing.Store(new(time.Now()))
	defer a.storing.Store(nil)
	return store()
}

// Ack answers the oldest packet with a status for each node, this one first.
func (a *Acker) Ack(seqno int64, replies []hdfspb.Status) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.owed.Add(-1)
	return a.send(seqno, replies)
}

func (a *Acker) send(seqno int64, replies []hdfspb.Status) error {
	// Some clients hang on a message as short as the sequence number alone.
	return a.conn.Send(&hdfspb.PipelineAckProto{Seqno: &seqno, Reply: replies, DownstreamAckTimeNanos: new(uint64(0))})
}

func (a *Acker) pulse() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return
	}
	if since := a.storing.Load(); a.owed.Load() > 0 && (since == nil || time.Since(*since) < maxStoring) {
		_ = a.send(HeartbeatSeqno, nil) // A failure shows in the next acknowledgement.
	}
	a.timer.Reset(pulseEvery)
}

// Stop ends the pulses.
func (a *Acker) Stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	a.timer.Stop()
}
