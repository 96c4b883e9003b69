package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// A silent DataNode is left after readTimeout while another may serve, and
// after lastReadTimeout otherwise.
const (
	readTimeout     = 5 * time.Second
	lastReadTimeout = 30 * time.Second
)

// A File is open for reading. It ends where the file ended when it was opened,
// which for a file that is being written is after all that was flushed.
type File struct {
	ctx    context.Context
	name   string
	layout *layout
	cursor cursor
	closed atomic.Bool
}

// Open opens a file for reading.
func (c *Client) Open(ctx context.Context, name string) (*File, error) {
	l, err := c.openLayout(ctx, c.Abs(name))
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return &File{ctx: ctx, name: name, layout: l, cursor: cursor{layout: l, end: l.size}}, nil
}

// ReadFile returns a file's content.
func (c *Client) ReadFile(ctx context.Context, name string) ([]byte, error) {
	f, err := c.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, f.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, err
	}
	return data, nil
}

// Name returns the name that the file was opened by.
func (f *File) Name() string { return f.name }

// Size returns how many bytes can be read.
func (f *File) Size() int64 { return f.layout.size }

// Stat returns a [*FileInfo] of what has the file's path now.
func (f *File) Stat() (fs.FileInfo, error) {
	info, err := f.layout.client.stat(f.ctx, f.layout.path)
	if err != nil {
		return nil, pathError("stat", f.name, err)
	}
	return info, nil
}

// Read implements [io.Reader].
func (f *File) Read(p []byte) (int, error) { return f.read(&f.cursor, p) }

func (f *File) read(c *cursor, p []byte) (int, error) {
	switch {
	case f.closed.Load():
		return 0, pathError("read", f.name, fs.ErrClosed)
	case len(p) == 0:
		return 0, nil
	case c.offset >= c.end:
		return 0, io.EOF
	}
	n, err := c.read(f.ctx, p)
	return n, pathError("read", f.name, err)
}

// ReadAt implements [io.ReaderAt]. It fetches only the range that is asked
// for, so it suits scattered reads better than Seek and Read do.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, pathError("read", f.name, fs.ErrInvalid)
	}
	c := cursor{layout: f.layout, offset: offset, end: offset + min(int64(len(p)), f.Size()-offset)}
	defer c.drop()
	for n < len(p) && err == nil {
		var more int
		more, err = f.read(&c, p[n:])
		n += more
	}
	return n, err
}

// Seek implements [io.Seeker].
func (f *File) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += f.cursor.offset
	case io.SeekEnd:
		offset += f.Size()
	default:
		offset = -1
	}
	if offset < 0 {
		return 0, pathError("seek", f.name, fs.ErrInvalid)
	}
	if offset != f.cursor.offset {
		f.cursor.drop()
		f.cursor.offset = offset
	}
	return offset, nil
}

var copyBuffers = sync.Pool{New: func() any { return new([transfer.PacketSize]byte) }}

// WriteTo implements [io.WriterTo].
func (f *File) WriteTo(w io.Writer) (int64, error) {
	buffer := copyBuffers.Get().(*[transfer.PacketSize]byte)
	defer copyBuffers.Put(buffer)
	// The wrappers hide the methods to which CopyBuffer would leave the work.
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{f}, buffer[:])
}

// Close ends the reading.
func (f *File) Close() error {
	if f.closed.Swap(true) {
		return pathError("close", f.name, fs.ErrClosed)
	}
	f.cursor.drop()
	return nil
}

// A cursor reads the range [offset, end) of a file, from whichever replicas work.
type cursor struct {
	layout      *layout
	offset, end int64

	// stream, if it is open, is at offset, in this block on this node.
	stream *transfer.BlockReader
	block  *hdfspb.LocatedBlockProto
	node   *hdfspb.DatanodeInfoProto
}

func (c *cursor) drop() {
	if c.stream != nil {
		c.stream.Close()
		c.stream = nil
	}
}

// read returns some bytes or an error. Neither p nor the range is empty.
func (c *cursor) read(ctx context.Context, p []byte) (int, error) {
	if c.stream != nil {
		if n, _ := c.take(ctx, p); n > 0 {
			return n, nil
		}
	}
	var faults faults
	for round := 0; ; round++ {
		var err error
		if c.block, err = c.layout.block(ctx, c.offset, round > 0); err != nil {
			return 0, err
		}
		nodes := c.layout.client.ranked(c.block)
		if len(nodes) > 0 {
			faults = nil
		}
		for i, node := range nodes {
			timeout := lastReadTimeout
			if round == 0 && i < len(nodes)-1 {
				timeout = readTimeout
			}
			var n int
			if err = c.open(ctx, node, timeout); err == nil {
				n, err = c.take(ctx, p)
			}
			if n > 0 {
				return n, nil
			}
			faults = append(faults, fault{transfer.Address(node), err})
		}
		// Waiting brings a DataNode back, but mends no damage.
		if (round == 0 || !faults.allDamage()) && again(ctx, round) {
			continue
		}
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return 0, fmt.Errorf("block %d, at byte %d of the file: %w", c.block.B.GetBlockId(), c.offset, faults)
	}
}

func (c *cursor) open(ctx context.Context, node *hdfspb.DatanodeInfoProto, timeout time.Duration) (err error) {
	c.node = node
	c.stream, err = c.layout.client.datanodes.OpenRead(ctx, transfer.Address(node), timeout, operation(c.block.B, c.block, readerName),
		c.offset-int64(c.block.GetOffset()), min(c.end, c.layout.end(c.block))-c.offset)
	if _, refused := errors.AsType[*transfer.Refusal](err); err != nil && !refused {
		c.blame(ctx, err)
	}
	return err
}

// take reads from the stream, and drops it when it ends or fails. The bytes
// that come with an error are good.
func (c *cursor) take(ctx context.Context, p []byte) (int, error) {
	n, err := c.stream.Read(p)
	c.offset += int64(n)
	if err != nil {
		c.drop()
		if !errors.Is(err, io.EOF) {
			c.blame(ctx, err)
		}
	}
	return n, err
}

func (c *cursor) blame(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	client := c.layout.client
	client.suspects.Store(c.node.Id.GetDatanodeUuid(), time.Now())
	if !errors.Is(err, transfer.ErrChecksum) {
		return
	}
	bad := &hdfspb.LocatedBlockProto{B: c.block.B, Offset: c.block.Offset, Corrupt: new(false), BlockToken: c.block.BlockToken, Locs: []*hdfspb.DatanodeInfoProto{c.node}}
	if i := slices.Index(c.block.Locs, c.node); i < len(c.block.StorageIDs) && i < len(c.block.StorageTypes) {
		bad.StorageIDs, bad.StorageTypes = c.block.StorageIDs[i:i+1], c.block.StorageTypes[i:i+1]
	}
	// The read does not depend on the report, and the next reader will make it again.
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	_, _ = call[hdfspb.ReportBadBlocksResponseProto](ctx, client, "reportBadBlocks", &hdfspb.ReportBadBlocksRequestProto{Blocks: []*hdfspb.LocatedBlockProto{bad}})
}

// operation returns the header of a request for a block, with the token of grant.
func operation(b *hdfspb.ExtendedBlockProto, grant *hdfspb.LocatedBlockProto, clientName string) *hdfspb.ClientOperationHeaderProto {
	return &hdfspb.ClientOperationHeaderProto{BaseHeader: &hdfspb.BaseHeaderProto{Block: b, Token: grant.BlockToken}, ClientName: &clientName}
}
