package hdfs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math"
	"time"

	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// renewEvery is well within the minute after which another writer may take a lease.
const renewEvery = 15 * time.Second

// CreateOptions are the choices for a new file. The zero value is the usual.
type CreateOptions struct {
	// Overwrite replaces a file that has the name. Otherwise that is an [fs.ErrExist].
	Overwrite bool
	// Mode is 0o644 if zero.
	Mode fs.FileMode
	// Replication and BlockSize are the cluster's [Defaults] if zero.
	Replication int
	BlockSize   int64
}

// A Writer adds to the end of a file, of which it is the only writer. It
// buffers, so there is no need for a [bufio.Writer]. After an error it takes no
// more, and Close returns that error again.
type Writer struct {
	client *Client
	ctx    context.Context // ends when the writer does
	cancel context.CancelFunc
	name   string
	err    error

	// The file, as the NameNode's calls name it. Each writer has a lease of its
	// own, so one that is abandoned lapses whatever the client's others do.
	path, holder string
	fileID       uint64
	renewal      *time.Timer

	sum         transfer.Checksum
	replication int
	blockSize   int64
	size        int64
	// packet is being filled, and block is being sent. Either may be nil.
	packet *transfer.Packet
	block  *blockWriter
	// previous is the last block that was finished.
	previous *hdfspb.ExtendedBlockProto
	shunned  []shunned
}

func newHolder() string { return "howdah-" + rand.Text() }

// Create makes a file, and any parents that it lacks, and opens it for writing.
func (c *Client) Create(ctx context.Context, name string, options CreateOptions) (*Writer, error) {
	if options.Replication < 0 || options.Replication > math.MaxInt16 {
		return nil, pathError("create", name, errReplication)
	}
	defaults, err := c.Defaults(ctx)
	if err != nil {
		return nil, pathError("create", name, err)
	}
	flags := hdfspb.CreateFlagProto_CREATE
	if options.Overwrite {
		flags |= hdfspb.CreateFlagProto_OVERWRITE
	}
	holder := newHolder()
	r, err := call[hdfspb.CreateResponseProto](ctx, c, "create", &hdfspb.CreateRequestProto{
		Src: new(c.Abs(name)), Masked: permission(cmp.Or(options.Mode, 0o644)), ClientName: &holder,
		CreateFlag: new(uint32(flags)), CreateParent: new(true),
		Replication: new(uint32(cmp.Or(options.Replication, defaults.Replication))),
		BlockSize:   new(uint64(cmp.Or(options.BlockSize, defaults.BlockSize))),
	})
	if err != nil {
		return nil, pathError("create", name, err)
	}
	return c.newWriter(ctx, name, holder, r.Fs), nil
}

// Append opens a file that exists, to add to its end.
func (c *Client) Append(ctx context.Context, name string) (*Writer, error) {
	holder := newHolder()
	r, err := call[hdfspb.AppendResponseProto](ctx, c, "append",
		&hdfspb.AppendRequestProto{Src: new(c.Abs(name)), ClientName: &holder, Flag: new(uint32(hdfspb.CreateFlagProto_APPEND))})
	if err != nil {
		return nil, pathError("append", name, err)
	}
	w := c.newWriter(ctx, name, holder, r.Stat)
	if r.Block != nil {
		w.block = newBlockWriter(w, r.Block)
		if err := w.block.resume(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND, nil); err != nil {
			return nil, w.fail("append", err)
		}
	}
	return w, nil
}

// WriteFile makes a file with the data, which is durable when it returns nil.
func (c *Client) WriteFile(ctx context.Context, name string, data []byte, options CreateOptions) error {
	w, err := c.Create(ctx, name, options)
	if err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}

func (c *Client) newWriter(ctx context.Context, name, holder string, status *hdfspb.HdfsFileStatusProto) *Writer {
	w := &Writer{
		client: c, name: name, path: c.Abs(name), holder: holder, fileID: status.GetFileId(),
		sum: transfer.DefaultChecksum(), replication: int(status.GetBlockReplication()),
		blockSize: int64(status.GetBlocksize()), size: int64(status.GetLength()),
	}
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.renewal = time.AfterFunc(renewEvery, w.renewLease)
	return w
}

// renewLease runs beside the writer, once that has lasted long enough to need it.
func (w *Writer) renewLease() {
	for {
		// A lease that is lost shows in the writer's next call.
		_, err := call[hdfspb.RenewLeaseResponseProto](w.ctx, w.client, "renewLease", &hdfspb.RenewLeaseRequestProto{ClientName: &w.holder})
		if errors.Is(err, rpc.ErrClosed) || !clock.Sleep(w.ctx, renewEvery) {
			return
		}
	}
}

// Name returns the name that the file was opened by.
func (w *Writer) Name() string { return w.name }

// Size returns the file's length, with all that has been written.
func (w *Writer) Size() int64 { return w.size }

// room returns the unfilled part of the current packet, which is never empty.
func (w *Writer) room() []byte {
	if w.packet == nil {
		var offset int64
		if w.block != nil {
			offset = w.block.sent
		}
		// A packet that starts inside a chunk must end with it.
		size := int64(transfer.PacketSize)
		if used := offset % w.sum.Chunk(); used != 0 {
			size = w.sum.Chunk() - used
		}
		w.packet = transfer.NewPacket(w.sum, offset, int(min(size, w.blockSize-offset)))
	}
	data := w.packet.Data
	return data[len(data):cap(data)]
}

// filled takes note of n bytes that were put in the room.
func (w *Writer) filled(n int) error {
	p := w.packet
	p.Data = p.Data[:len(p.Data)+n]
	w.size += int64(n)
	if len(p.Data) < cap(p.Data) {
		return nil
	}
	return w.sendPacket(false)
}

// sendPacket sends what is buffered, and finishes the block if that fills it.
func (w *Writer) sendPacket(sync bool) (err error) {
	if w.packet == nil || len(w.packet.Data) == 0 {
		if !sync || w.block == nil {
			return nil
		}
		w.room() // An empty packet asks for the sync.
	}
	if w.block == nil {
		if w.block, err = w.addBlock(); err != nil {
			return err
		}
	}
	p := w.packet
	w.packet, p.Sync = nil, sync
	p.Seal(w.sum)
	if err := w.block.send(p); err != nil || w.block.sent < w.blockSize {
		return err
	}
	return w.finishBlock()
}

func (w *Writer) finishBlock() error {
	if err := w.block.finish(); err != nil {
		return err
	}
	w.previous, w.block = w.block.describe(w.block.sent), nil
	return nil
}

// fail ends the writer if err is not nil, and returns the error to show.
func (w *Writer) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	w.err = pathError(op, w.name, cmp.Or(context.Cause(w.ctx), err))
	w.stop()
	return w.err
}

func (w *Writer) stop() {
	w.cancel()
	w.renewal.Stop()
	if w.block != nil {
		w.block.abort()
	}
	if w.packet != nil {
		w.packet.Release()
	}
	w.block, w.packet = nil, nil
}

// Write implements [io.Writer].
func (w *Writer) Write(p []byte) (n int, err error) {
	for err = w.err; n < len(p) && err == nil; {
		more := copy(w.room(), p[n:])
		n += more
		err = w.fail("write", w.filled(more))
	}
	return n, err
}

// ReadFrom implements [io.ReaderFrom]. It reads straight into packets. An error
// of r's is returned as it is, and leaves the writer usable.
func (w *Writer) ReadFrom(r io.Reader) (n int64, err error) {
	for w.err == nil {
		more, err := r.Read(w.room())
		n += int64(more)
		if w.fail("write", w.filled(more)) != nil {
			break
		}
		if err == io.EOF {
			return n, nil
		}
		if err != nil {
			return n, err
		}
	}
	return n, w.err
}

// Flush returns when every DataNode of the pipeline has all that was written,
// and new readers see it. A loss of power may still take it: see [Writer.Sync].
func (w *Writer) Flush() error {
	if w.err != nil {
		return w.err
	}
	return w.fail("flush", w.flush(false))
}

func (w *Writer) flush(sync bool) error {
	if err := w.sendPacket(sync); err != nil || w.block == nil {
		return err
	}
	return w.block.wait()
}

// Sync is [Writer.Flush], and also waits until the data is on every
// DataNode's disk and the length is known to the NameNodes.
func (w *Writer) Sync() error {
	if w.err != nil {
		return w.err
	}
	if err := w.flush(true); err != nil {
		return w.fail("sync", err)
	}
	request := &hdfspb.FsyncRequestProto{Src: &w.path, Client: &w.holder, FileId: &w.fileID}
	if w.block != nil {
		request.LastBlockLength = new(w.block.sent)
	} else if w.previous != nil {
		request.LastBlockLength = new(int64(w.previous.GetNumBytes()))
	}
	_, err := call[hdfspb.FsyncResponseProto](w.ctx, w.client, "fsync", request)
	return w.fail("sync", err)
}

// Close finishes the file. If it returns nil, all of it is durable.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	if err := w.close(); err != nil {
		return w.fail("close", err)
	}
	w.Abort()
	return nil
}

func (w *Writer) close() error {
	if err := w.sendPacket(false); err != nil {
		return err
	}
	if w.block != nil {
		if err := w.finishBlock(); err != nil {
			return err
		}
	}
	return poll(w.ctx, "the NameNode has not heard of the last block from any DataNode", func() (bool, error) {
		r, err := call[hdfspb.CompleteResponseProto](w.ctx, w.client, "complete",
			&hdfspb.CompleteRequestProto{Src: &w.path, ClientName: &w.holder, Last: w.previous, FileId: &w.fileID})
		return r.GetResult(), err
	})
}

// Abort stops writing without finishing the file, which stays open until it is
// removed, its lease lapses or [Client.RecoverLease] is called. After Close it
// does nothing, so it can be deferred.
func (w *Writer) Abort() {
	if w.err == nil {
		w.err = pathError("write", w.name, fs.ErrClosed)
		w.stop()
	}
}
