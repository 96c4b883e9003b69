package transfer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/sasl"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

// tape is a connection that reads what was written to it.
type tape struct {
	net.Conn
	bytes.Buffer
}

func (t *tape) Read(p []byte) (int, error)     { return t.Buffer.Read(p) }
func (t *tape) Write(p []byte) (int, error)    { return t.Buffer.Write(p) }
func (*tape) SetReadDeadline(time.Time) error  { return nil }
func (*tape) SetWriteDeadline(time.Time) error { return nil }
func (*tape) Close() error                     { return nil }

func drawChecksum(t *rapid.T) Checksum {
	sum, err := NewChecksum(hdfspb.ChecksumTypeProto(rapid.IntRange(1, 2).Draw(t, "kind")), rapid.Uint32Range(minChunk, 600).Draw(t, "chunk"))
	if err != nil {
		t.Fatal(err)
	}
	return sum
}

func drawData(t *rapid.T, least int) []byte {
	data := make([]byte, rapid.IntRange(least, 5000).Draw(t, "size"))
	for i := range data {
		data[i] = byte(i * i >> 3)
	}
	return data
}

func packetOf(sum Checksum, offset int64, data []byte) *Packet {
	p := NewPacket(sum, offset, len(data))
	p.Data = append(p.Data, data...)
	p.Seal(sum)
	return p
}

func TestJoinGivesTheCRCOfTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sum, head, data := drawChecksum(t), drawData(t, 0), drawData(t, 0)
		got := sum.Join(sum.Update(0, head), sum.Append(nil, data), int64(len(data)))
		if want := sum.Update(0, append(head, data...)); got != want {
			t.Fatalf("got %08x, want %08x", got, want)
		}
	})
}

func TestPacketsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sum, data, wire := drawChecksum(t), drawData(t, 0), new(tape)
		c, sent := NewConn(wire, nil, 0), packetOf(sum, rapid.Int64Range(0, maxOffset).Draw(t, "offset"), data)
		sent.Seqno, sent.Last, sent.Sync = rapid.Int64().Draw(t, "seqno"), rapid.Bool().Draw(t, "last"), rapid.Bool().Draw(t, "sync")
		if err := c.SendPacket(sent); err != nil {
			t.Fatal(err)
		}
		// The header is encoded by hand, and must be what protobuf would write.
		header := &hdfspb.PacketHeaderProto{OffsetInBlock: &sent.Offset, Seqno: &sent.Seqno, LastPacketInBlock: &sent.Last, DataLen: new(int32(len(data)))}
		if sent.Sync {
			header.SyncBlock = &sent.Sync
		}
		if want, _ := proto.Marshal(header); !bytes.HasPrefix(wire.Bytes()[6:], want) {
			t.Fatalf("the header is not %x", want)
		}
		got, err := c.ReadPacket(sum)
		if err != nil || got.Header != sent.Header || !bytes.Equal(got.Data, data) || sum.Verify(got.Sums(), got.Data, 0) != nil {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

// A reader returns the range, or the part of it before a damaged chunk and an error.
func TestBlockReader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sum, block, wire := drawChecksum(t), drawData(t, 1), new(tape)
		from := rapid.IntRange(0, len(block)-1).Draw(t, "from")
		to := rapid.IntRange(from+1, len(block)).Draw(t, "to")
		damaged := rapid.IntRange(from, 2*to).Draw(t, "damaged")
		start, end := from-from%sum.chunk, min((to+sum.chunk-1)/sum.chunk*sum.chunk, len(block))
		c := NewConn(wire, nil, 0)
		c.bind(t.Context())
		for at := start; at < end; {
			p := packetOf(sum, int64(at), block[at:min(at+sum.chunk*rapid.IntRange(1, 5).Draw(t, "chunks"), end)])
			if at <= damaged && damaged < int(p.End()) {
				p.Data[damaged-at] ^= 1
			}
			_ = c.SendPacket(p)
			at = int(p.End())
		}
		last := NewPacket(sum, int64(end), 0)
		last.Last = true
		_ = c.SendPacket(last)

		d := new(Dialer)
		defer d.Close()
		r := &BlockReader{dialer: d, conn: c, sum: sum, offset: int64(start), from: int64(from), to: int64(to)}
		var got []byte
		var err error
		for err == nil {
			p := make([]byte, rapid.IntRange(1, 2000).Draw(t, "buffer"))
			var n int
			n, err = r.Read(p)
			got = append(got, p[:n]...)
		}
		if damaged < end {
			if !errors.Is(err, ErrChecksum) || !bytes.HasPrefix(block[from:damaged], got) {
				t.Fatalf("got %d bytes, %v", len(got), err)
			}
		} else if !errors.Is(err, io.EOF) || !bytes.Equal(got, block[from:to]) || d.takeIdle("") != c {
			t.Fatalf("got %d bytes, %v", len(got), err)
		}
	})
}

func TestAStreamThatBreaksOffIsNotTheEndOfTheFile(t *testing.T) {
	sum, wire := DefaultChecksum(), new(tape)
	_ = NewConn(wire, nil, 0).SendPacket(packetOf(sum, 0, make([]byte, 1024)))
	for size := range wire.Len() + 1 {
		r := &BlockReader{conn: NewConn(new(tape), wire.Bytes()[:size], 0), sum: sum, to: 2048}
		if _, err := io.ReadAll(r); err == nil {
			t.Fatalf("no error after %d bytes", size)
		}
	}
}

// tapped records what is written to a connection.
type tapped struct {
	net.Conn
	record *bytes.Buffer
}

func (c tapped) Write(p []byte) (int, error) {
	c.record.Write(p)
	return c.Conn.Write(p)
}

func TestEncryption(t *testing.T) {
	key := token.NewKey(1 << 31)
	secret := bytes.Repeat([]byte("a secret. "), sasl.MaxPiece/4)
	for name, tc := range map[string]struct {
		key token.Key
		ok  bool
	}{"right": {key, true}, "unknown": {token.NewKey(2), false}, "wrong": {token.NewKey(key.ID), false}} {
		near, far := net.Pipe()
		var up, down bytes.Buffer
		client, server := NewConn(tapped{near, &up}, nil, time.Minute), NewConn(tapped{far, &down}, nil, time.Minute)
		served := make(chan error)
		go func() {
			err := errors.Join(server.readFull(make([]byte, len(EncryptionMagic))), server.AcceptEncryption(func(string) token.Keys { return token.Keys{key} }))
			if err == nil {
				p, _ := server.ReadPacket(DefaultChecksum())
				err = server.SendPacket(p)
			}
			served <- err
		}()
		err := client.offerEncryption(tc.key.EncryptionKey("pool", time.Now()))
		if err == nil {
			_ = client.SendPacket(packetOf(DefaultChecksum(), 0, secret))
			if p, err := client.ReadPacket(DefaultChecksum()); err != nil || !bytes.Equal(p.Data, secret) {
				t.Errorf("the echo differs: %v", err)
			}
		}
		if serverErr := <-served; (err == nil) != tc.ok || (serverErr == nil) != tc.ok || errors.Is(err, errStaleKey) != (name == "unknown") {
			t.Errorf("%s key: the client says %v, and the server %v", name, err, serverErr)
		}
		if bytes.Contains(append(up.Bytes(), down.Bytes()...), secret[:10]) {
			t.Error("the data was sent in the clear")
		}
	}
}

func TestAcksBlameTheRightNode(t *testing.T) {
	const ok, bad = hdfspb.Status_SUCCESS, hdfspb.Status_ERROR
	for _, tc := range []struct {
		seqno   int64
		replies []hdfspb.Status
		blamed  int
	}{
		{7, []hdfspb.Status{ok, ok, ok}, -1},
		{7, []hdfspb.Status{ok, bad}, 1},
		{-2, []hdfspb.Status{ok, ok, bad}, 2},
		{7, []hdfspb.Status{ok, ok}, 0},
		{7, []hdfspb.Status{ok, ok, ok, bad}, 0},
		{8, []hdfspb.Status{ok, ok, ok}, 0},
	} {
		c, blamed := NewConn(new(tape), nil, 0), -1
		_ = c.Send(&hdfspb.PipelineAckProto{Seqno: &tc.seqno, Reply: tc.replies})
		if err := c.ReadAck(7, make([]*hdfspb.DatanodeInfoProto, 3)); err != nil {
			blamed = err.Index
		}
		if blamed != tc.blamed {
			t.Errorf("%+v: blamed %d", tc, blamed)
		}
	}
}

func FuzzReadPacket(f *testing.F) {
	sum, wire := DefaultChecksum(), new(tape)
	_ = NewConn(wire, nil, 0).SendPacket(packetOf(sum, 512, make([]byte, 600)))
	f.Add(wire.Bytes())
	f.Add(Header{}.appendTo(nil, 0, -1))
	f.Add(Header{}.appendTo(nil, 1<<23, 1<<30))
	f.Add(binary.BigEndian.AppendUint16(make([]byte, 4), 1<<16-1))
	f.Fuzz(func(t *testing.T, input []byte) {
		p, err := NewConn(new(tape), input, 0).ReadPacket(sum)
		if err == nil && (p.Offset < 0 || len(p.Data) > len(input) || int64(len(p.Sums())) != sum.Size(int64(len(p.Data)))) {
			t.Errorf("accepted %+v", p.Header)
		}
	})
}
