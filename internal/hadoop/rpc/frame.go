package rpc

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
	"github.com/howdah-project/howdah/internal/hadoop/sasl"
)

// Magic opens every connection. A version, a service class and the kind of
// authentication follow it.
const Magic = "hrpc"

const (
	version  = 9
	authNone = 0x00
	authSASL = 0xdf

	// The call ids of frames that are not calls.
	contextCallID = -3
	pingCallID    = -4
	saslCallID    = -33

	saslRealm = "default"
	saslURI   = "/default"

	// MaxRequest and MaxResponse are Hadoop's own limits on a frame.
	MaxRequest  = 64 << 20
	MaxResponse = 128 << 20
	// maxHandshake limits a frame from a peer that is not authenticated yet.
	maxHandshake = 64 << 10

	// keptBuffer is the largest buffer that is used again.
	keptBuffer = 256 << 10
	// ioTimeout is how long a peer may take over one frame.
	ioTimeout = time.Minute
)

var errMalformed = errors.New("malformed RPC frame")

// appendFrame appends a length and the delimited messages.
func appendFrame(b []byte, messages ...proto.Message) ([]byte, error) {
	start := len(b)
	b = append(b, 0, 0, 0, 0)
	for _, m := range messages {
		var err error
		b = protowire.AppendVarint(b, uint64(proto.Size(m)))
		if b, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(b, m); err != nil {
			return nil, err
		}
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b, nil
}

// A frame is the delimited messages that are still to be decoded.
type frame []byte

// next decodes one message, which keeps no reference to the frame.
func (f *frame) next(m proto.Message) error {
	b, n := protowire.ConsumeBytes(*f)
	if n < 0 {
		return errMalformed
	}
	*f = (*f)[n:]
	return proto.Unmarshal(b, m)
}

type frameReader struct {
	r   *bufio.Reader
	buf []byte
}

type tooLargeError struct{ size, limit int }

func (e tooLargeError) Error() string {
	return fmt.Sprintf("a message of %d bytes is over the limit of %d", e.size, e.limit)
}

// size waits for the next frame and returns its length.
func (r *frameReader) size(limit int) (int, error) {
	b, err := r.r.Peek(4)
	if err != nil {
		return 0, err
	}
	size := int(binary.BigEndian.Uint32(b))
	if size > limit {
		return 0, tooLargeError{size, limit}
	}
	_, err = r.r.Discard(4)
	return size, err
}

// body reads a frame's content, which lasts until the next is read.
func (r *frameReader) body(size int) (frame, error) {
	b := slices.Grow(r.buf[:0], size)[:size]
	if size <= keptBuffer {
		r.buf = b
	}
	_, err := io.ReadFull(r.r, b)
	return b, err
}

func (r *frameReader) read(limit int) (frame, error) {
	size, err := r.size(limit)
	if err != nil {
		return nil, err
	}
	return r.body(size)
}

// unwrapped returns a reader of the frames that travel inside r's WRAP
// messages, whose own header is decoded into header.
func (r *frameReader) unwrapped(layer *sasl.Layer, header proto.Message, limit int) *frameReader {
	return &frameReader{r: bufio.NewReader(&sasl.Reader{Layer: layer, Next: func() ([]byte, error) {
		f, err := r.read(limit + maxHandshake)
		if err != nil {
			return nil, err
		}
		var m commonpb.RpcSaslProto
		if f.next(header) != nil || f.next(&m) != nil || m.GetState() != commonpb.RpcSaslProto_WRAP {
			return nil, errors.New("an unprotected frame on a protected connection")
		}
		return m.Token, nil
	}})}
}

// A frameWriter lets concurrent senders share writes to a connection.
type frameWriter struct {
	conn net.Conn
	// With a layer, frames travel in WRAP messages under wrapHeader. Both are
	// set before concurrent use begins.
	layer      *sasl.Layer
	wrapHeader proto.Message

	mu      sync.Mutex
	drained sync.Cond
	queue   []byte
	spare   []byte
	writing bool
	err     error
}

func newFrameWriter(conn net.Conn) *frameWriter {
	w := &frameWriter{conn: conn}
	w.drained.L = &w.mu
	return w
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// encodeError means that a frame was not sent, and the connection is unharmed.
type encodeError struct{ error }

// send writes a frame, or leaves it to the sender that is writing already. A
// failed write closes the connection. If busy, other frames are likely to come
// at once, and are given the chance to join this one.
func (w *frameWriter) send(busy bool, limit int, messages ...proto.Message) error {
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	b, err := appendFrame((*buf)[:0], messages...)
	if err != nil {
		return encodeError{err}
	}
	if len(b)-4 > limit {
		return encodeError{tooLargeError{len(b) - 4, limit}}
	}
	if cap(b) <= keptBuffer {
		*buf = b
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for w.err == nil && len(w.queue) > keptBuffer {
		w.drained.Wait()
	}
	if w.err != nil {
		return w.err
	}
	w.queue = append(w.queue, b...)
	if w.writing {
		return nil
	}
	w.writing = true
	if busy {
		w.mu.Unlock()
		runtime.Gosched()
		w.mu.Lock()
	}
	for len(w.queue) > 0 && w.err == nil {
		batch := w.queue
		w.queue, w.spare = w.spare[:0], nil
		w.drained.Broadcast()
		w.mu.Unlock()
		err := w.write(batch)
		w.mu.Lock()
		if w.err = err; cap(batch) <= keptBuffer {
			w.spare = batch
		}
	}
	w.writing = false
	if w.err != nil {
		w.conn.Close()
		w.drained.Broadcast()
	}
	return w.err
}

func (w *frameWriter) write(b []byte) (err error) {
	if w.layer != nil {
		var wrapped []byte
		for piece := range slices.Chunk(b, sasl.MaxPiece) {
			m := &commonpb.RpcSaslProto{State: commonpb.RpcSaslProto_WRAP.Enum(), Token: w.layer.Wrap(nil, piece)}
			if wrapped, err = appendFrame(wrapped, w.wrapHeader, m); err != nil {
				return err
			}
		}
		b = wrapped
	}
	if err := w.conn.SetWriteDeadline(time.Now().Add(ioTimeout)); err != nil {
		return err
	}
	_, err = w.conn.Write(b)
	return err
}
