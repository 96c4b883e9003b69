package transfer

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

// An Op is the kind of a request.
type Op byte

const (
	OpWrite    Op = 80
	OpRead     Op = 81
	OpChecksum Op = 85
	// OpTransfer asks a DataNode to copy a replica to one that joins a pipeline.
	OpTransfer Op = 86
)

const (
	version = 28
	// maxMessage limits all that is not a packet.
	maxMessage = 256 << 10
	bufferSize = 16 << 10
)

// A Conn is a connection to or from a DataNode.
type Conn struct {
	raw       net.Conn
	r         *bufio.Reader
	w         *bufio.Writer
	encrypted bool
	// Timeout is how long one read or write of the socket may take.
	Timeout time.Duration
	// silence replaces Timeout for reads while the peer sends pulses.
	silence time.Duration

	// These belong to the Dialer, if one made the connection.
	address string
	unbind  func() bool
	expiry  *time.Timer
}

// NewConn wraps a connection, from which the bytes in prefix were already read.
func NewConn(raw net.Conn, prefix []byte, timeout time.Duration) *Conn {
	c := &Conn{raw: raw, Timeout: timeout}
	s := &socket{c, prefix}
	c.r, c.w = bufio.NewReaderSize(s, bufferSize), bufio.NewWriterSize(s, bufferSize)
	return c
}

// A socket applies its connection's time-out.
type socket struct {
	*Conn
	prefix []byte
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.prefix) > 0 {
		n := copy(p, s.prefix)
		s.prefix = s.prefix[n:]
		return n, nil
	}
	if err := s.raw.SetReadDeadline(time.Now().Add(cmp.Or(s.silence, s.Timeout))); err != nil {
		return 0, err
	}
	return s.raw.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	if err := s.raw.SetWriteDeadline(time.Now().Add(s.Timeout)); err != nil {
		return 0, err
	}
	n, err := s.raw.Write(p)
	if isTimeout(err) {
		abort(s.raw) // so that a reader does not wait as long again
	}
	return n, err
}

func isTimeout(err error) bool {
	e, ok := errors.AsType[net.Error](err)
	return ok && e.Timeout()
}

// Close ends the connection, and any read or write of it. Any goroutine may call it.
func (c *Conn) Close() {
	if c.unbind != nil {
		c.unbind()
	}
	abort(c.raw)
}

// abort closes a connection without TLS's farewell, which a frozen peer would hold up.
func abort(conn net.Conn) {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secured.NetConn()
	}
	conn.Close()
}

// Linger discards input until the peer hangs up, for a few seconds at most.
// Closing with input unread resets the connection, which may cost the peer the
// last message.
func (c *Conn) Linger() {
	if c.raw.SetReadDeadline(time.Now().Add(5*time.Second)) == nil {
		_, _ = io.Copy(io.Discard, c.raw)
	}
}

// Flush sends what has been written.
func (c *Conn) Flush() error { return c.w.Flush() }

// Write writes a message, which may wait for [Conn.Flush].
func (c *Conn) Write(m proto.Message) error {
	_, err := protodelim.MarshalTo(c.w, m)
	return err
}

// Send writes a message and flushes.
func (c *Conn) Send(m proto.Message) error {
	if err := c.Write(m); err != nil {
		return err
	}
	return c.Flush()
}

// Read reads a message.
func (c *Conn) Read(m proto.Message) error {
	return unexpected(protodelim.UnmarshalOptions{MaxSize: maxMessage}.UnmarshalFrom(c.r, m))
}

func (c *Conn) readFull(b []byte) error {
	_, err := io.ReadFull(c.r, b)
	return unexpected(err)
}

// errHungUp stands in for the end of input, which no caller must take for the end of a file.
var errHungUp = errors.New("the connection was closed")

func unexpected(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errHungUp
	}
	return err
}

// ErrVersion means that a request does not begin as this protocol's do.
var ErrVersion = errors.New("not version 28 of the data transfer protocol")

// ReadOp reads the start of a request. Its message follows.
func (c *Conn) ReadOp() (Op, error) {
	var b [3]byte
	if err := c.readFull(b[:]); err != nil {
		return 0, err
	}
	if binary.BigEndian.Uint16(b[:]) != version {
		return 0, ErrVersion
	}
	return Op(b[2]), nil
}

// request sends a request and reads the first answer, whatever its status.
func (c *Conn) request(op Op, m proto.Message) (*hdfspb.BlockOpResponseProto, error) {
	if _, err := c.w.Write([]byte{0, version, byte(op)}); err != nil {
		return nil, err
	}
	if err := c.Send(m); err != nil {
		return nil, err
	}
	response := new(hdfspb.BlockOpResponseProto)
	return response, c.Read(response)
}

// A Refusal is a DataNode's answer to a request that it did not carry out.
type Refusal struct {
	Status  hdfspb.Status
	Message string
	// BadLink is the address of the node further down a pipeline that is at
	// fault. It is empty if the one that answers is.
	BadLink string
}

func (r *Refusal) Error() string {
	if r.Message == "" {
		return "it answered " + r.Status.String()
	}
	return r.Message
}

// Address returns the host:port at which a DataNode transfers blocks.
func Address(node *hdfspb.DatanodeInfoProto) string {
	return net.JoinHostPort(node.GetId().GetIpAddr(), strconv.Itoa(int(node.GetId().GetXferPort())))
}

// Link returns a DataNode's address as Hadoop's firstBadLink has it, without
// brackets around an IPv6 address.
func Link(node *hdfspb.DatanodeInfoProto) string {
	return fmt.Sprintf("%s:%d", node.GetId().GetIpAddr(), node.GetId().GetXferPort())
}
