package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

const (
	// prefetch is how much of a file one call to the NameNode locates.
	prefetch = 2 << 30
	// suspectFor is how long a DataNode that failed a read is tried last.
	suspectFor = time.Minute
)

// ErrChanged means that a file was replaced or shortened while it was being read.
var ErrChanged = errors.New("the file was replaced or truncated while it was being read")

// A Block is a part of a file, and where it is stored.
type Block struct {
	ID             uint64
	Offset, Length int64
	// Replicas are in order of their distance from the client.
	Replicas []Replica
}

// A Replica is a DataNode that holds a block.
type Replica struct {
	// Host is the host's address as the cluster's spec has it.
	Host string
	// Address is the DataNode's IP address and port.
	Address string
	Rack    string
}

// Blocks returns all the blocks of a file.
func (c *Client) Blocks(ctx context.Context, name string) ([]Block, error) {
	located, err := c.locate(ctx, c.Abs(name), 0, math.MaxInt64)
	var blocks []Block
	for _, b := range located.GetBlocks() {
		block := Block{ID: b.B.GetBlockId(), Offset: int64(b.GetOffset()), Length: int64(b.B.GetNumBytes())}
		for _, node := range b.Locs {
			block.Replicas = append(block.Replicas, Replica{node.Id.GetHostName(), transfer.Address(node), node.GetLocation()})
		}
		blocks = append(blocks, block)
	}
	return blocks, pathError("locate", name, err)
}

func (c *Client) locate(ctx context.Context, abs string, offset, length int64) (*hdfspb.LocatedBlocksProto, error) {
	r, err := call[hdfspb.GetBlockLocationsResponseProto](ctx, c, "getBlockLocations",
		&hdfspb.GetBlockLocationsRequestProto{Src: &abs, Offset: new(uint64(offset)), Length: new(uint64(length))})
	if errors.Is(err, fs.ErrNotExist) || err == nil && r.Locations == nil {
		return nil, c.whyNoFile(ctx, abs)
	}
	return r.GetLocations(), err
}

// A layout knows where the blocks of a file are. The file is the one that had
// the path when it was opened, at the size that it had then.
type layout struct {
	client *Client
	path   string
	size   int64
	// first and last are the ids of its blocks, by which it is known again.
	first, last uint64

	mu sync.Mutex
	// known is sorted by offset.
	known []*hdfspb.LocatedBlockProto
}

func (c *Client) openLayout(ctx context.Context, abs string) (*layout, error) {
	for round := 0; ; round++ {
		located, err := c.locate(ctx, abs, 0, prefetch)
		if err != nil {
			return nil, err
		}
		l := &layout{client: c, path: abs, size: int64(located.GetFileLength()), last: located.LastBlock.GetB().GetBlockId()}
		if l.learn(located); len(l.known) == 0 {
			return l, nil
		}
		l.first = l.known[0].B.GetBlockId()
		if located.GetIsLastBlockComplete() || located.LastBlock == nil {
			return l, nil
		}
		visible, err := c.visibleLength(ctx, located.LastBlock, time.Duration(round+1)*readTimeout)
		if err == nil {
			l.size = int64(located.LastBlock.GetOffset()) + visible
			return l, nil
		}
		if !again(ctx, round) {
			return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the file is open for writing, and its length is unknown: %w", err))
		}
	}
}

// again waits before another round of a block's replicas, if there is to be one.
func again(ctx context.Context, round int) bool {
	waits := [...]time.Duration{0, 500 * time.Millisecond, 2 * time.Second, 4 * time.Second}
	return round < len(waits) && clock.Sleep(ctx, waits[round])
}

// visibleLength asks the pipeline of an open block how much of it is acknowledged.
func (c *Client) visibleLength(ctx context.Context, b *hdfspb.LocatedBlockProto, timeout time.Duration) (int64, error) {
	var faults faults
	started := b.B.GetNumBytes() > 0
	for _, node := range c.ranked(b) {
		datanode := rpc.NewClient(rpc.ClientConfig{
			Addresses: []string{net.JoinHostPort(node.Id.GetIpAddr(), fmt.Sprint(node.Id.GetIpcPort()))}, Protocol: hdfspb.ClientDatanodeProtocol,
			Token: new(token.FromProto(b.BlockToken)), TLS: c.datanodes.TLS, RequirePrivacy: c.config.Encrypt, RetryFor: rpc.NoRetry,
		})
		var r hdfspb.GetReplicaVisibleLengthResponseProto
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := datanode.Call(attempt, "getReplicaVisibleLength", &hdfspb.GetReplicaVisibleLengthRequestProto{Block: b.B}, &r)
		cancel()
		datanode.Close()
		if err == nil {
			return int64(r.GetLength()), nil
		}
		started = started || rpc.ClassOf(err) != rpc.ReplicaNotFound
		faults = append(faults, fault{transfer.Address(node), err})
	}
	if !started {
		return 0, nil // The writer has yet to reach any DataNode.
	}
	return 0, faults
}

func (l *layout) learn(located *hdfspb.LocatedBlocksProto) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range append(located.Blocks, located.LastBlock) {
		if b == nil {
			continue
		}
		if i, found := l.search(int64(b.GetOffset())); found {
			l.known[i] = b
		} else {
			l.known = slices.Insert(l.known, i, b)
		}
	}
}

func (l *layout) search(offset int64) (int, bool) {
	return slices.BinarySearchFunc(l.known, offset, func(b *hdfspb.LocatedBlockProto, offset int64) int {
		return cmp.Compare(int64(b.GetOffset()), offset)
	})
}

// end returns the offset in the file that follows a block.
func (l *layout) end(b *hdfspb.LocatedBlockProto) int64 {
	if b.B.GetBlockId() == l.last {
		return l.size // If the block is open, the NameNode does not know its length.
	}
	return min(int64(b.GetOffset()+b.B.GetNumBytes()), l.size)
}

func (l *layout) cached(offset int64) *hdfspb.LocatedBlockProto {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i, _ := l.search(offset + 1); i > 0 && offset < l.end(l.known[i-1]) {
		return l.known[i-1]
	}
	return nil
}

// block returns the block that holds an offset. If fresh, it asks the NameNode
// even if it knows.
func (l *layout) block(ctx context.Context, offset int64, fresh bool) (*hdfspb.LocatedBlockProto, error) {
	if b := l.cached(offset); b != nil && !fresh {
		return b, nil
	}
	located, err := l.client.locate(ctx, l.path, offset, prefetch)
	if err != nil {
		return nil, err
	}
	// The path may lead to another file by now, whose bytes must not be mixed in.
	if located.LastBlock.GetB().GetBlockId() != l.last {
		head, err := l.client.locate(ctx, l.path, 0, 1)
		if err != nil {
			return nil, err
		}
		if len(head.Blocks) == 0 || head.Blocks[0].B.GetBlockId() != l.first {
			return nil, ErrChanged
		}
	}
	// Ids only rise, so a later block within the size has taken the place of one that was cut off.
	if slices.ContainsFunc(append(located.Blocks, located.LastBlock), func(b *hdfspb.LocatedBlockProto) bool {
		return b.GetB().GetBlockId() > l.last && int64(b.GetOffset()) < l.size
	}) {
		return nil, ErrChanged
	}
	l.learn(located)
	if b := l.cached(offset); b != nil && (int64(located.GetFileLength()) > offset || !located.GetIsLastBlockComplete()) {
		return b, nil
	}
	return nil, ErrChanged
}

// ranked returns a block's DataNodes in the order in which to try them.
func (c *Client) ranked(b *hdfspb.LocatedBlockProto) []*hdfspb.DatanodeInfoProto {
	rank := func(node *hdfspb.DatanodeInfoProto) int {
		if failed, ok := c.suspects.Load(node.Id.GetDatanodeUuid()); ok && time.Since(failed.(time.Time)) < suspectFor {
			return 2
		}
		if local := c.config.LocalAddress; local != "" && (local == node.Id.GetHostName() || local == node.Id.GetIpAddr()) {
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(b.Locs), func(a, b *hdfspb.DatanodeInfoProto) int { return rank(a) - rank(b) })
}

// faults says why each of a block's DataNodes was of no use.
type faults []fault

type fault struct {
	address string
	err     error
}

func (fs faults) allDamage() bool {
	return len(fs) > 0 && !slices.ContainsFunc(fs, func(f fault) bool { return !errors.Is(f.err, transfer.ErrChecksum) })
}

func (fs faults) Error() string {
	if len(fs) == 0 {
		return "no DataNode that is up has a good replica"
	}
	var b []byte
	for _, f := range fs {
		b = fmt.Appendf(b, "; DataNode %s: %v", f.address, f.err)
	}
	return string(b[2:])
}
