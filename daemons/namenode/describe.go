package namenode

import (
	"context"
	"net"
	"time"

	"github.com/howdah-project/howdah/daemons/namenode/internal/blockmap"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

// status describes an inode under a name, which is empty outside listings. It
// points into the inode, which never changes.
func status(in *statepb.Inode, name string) *hdfspb.HdfsFileStatusProto {
	s := &hdfspb.HdfsFileStatusProto{
		FileType: hdfspb.HdfsFileStatusProto_IS_DIR.Enum(), Path: append([]byte{}, name...), Length: new(in.File.GetLength()),
		Permission: &hdfspb.FsPermissionProto{Perm: &in.Mode}, Owner: &in.Owner, Group: &in.Group,
		ModificationTime: new(uint64(in.Modified)), AccessTime: new(uint64(in.Accessed)),
		FileId: &in.Id, ChildrenNum: new(int32(in.Directory.GetChildren())),
	}
	if f := in.File; f != nil {
		*s.FileType, s.BlockReplication, s.Blocksize = hdfspb.HdfsFileStatusProto_IS_FILE, &f.Replication, &f.BlockSize
	}
	return s
}

func clientOf(ctx context.Context) blockmap.Client {
	if address, ok := rpc.CallerOf(ctx).Address.(*net.TCPAddr); ok {
		return blockmap.Client(address.IP.String())
	}
	return ""
}

// addresses returns what may be kept of DataNodes once the lock is released.
func addresses(nodes []*blockmap.Node) []*statepb.DataNode {
	infos := make([]*statepb.DataNode, len(nodes))
	for i, node := range nodes {
		infos[i] = node.Info
	}
	return infos
}

func hostIDs(nodes []*blockmap.Node) []string {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.Info.Id
	}
	return ids
}

// named returns the known DataNodes among those that a client names.
func (s *softState) named(infos []*hdfspb.DatanodeInfoProto) []*blockmap.Node {
	ids := make([]string, len(infos))
	for i, info := range infos {
		ids[i] = info.GetId().GetDatanodeUuid()
	}
	return s.blocks.Named(ids)
}

// located describes a block on some DataNodes, with a token for the access, if any.
func (n *nameNode) located(ctx context.Context, b *statepb.Block, on []*statepb.DataNode, access token.Access) *hdfspb.LocatedBlockProto {
	keys := n.keys.Load()
	var t token.Token
	if access != 0 {
		t = signer(keys.rings.Block).IssueBlock(token.Block{
			User: rpc.CallerOf(ctx).User, Pool: keys.pool, ID: b.Id, Access: access, Expires: time.Now().Add(blockTokenLifetime),
		})
	}
	l := &hdfspb.LocatedBlockProto{
		B:      &hdfspb.ExtendedBlockProto{PoolId: &keys.pool, BlockId: &b.Id, GenerationStamp: &b.Stamp, NumBytes: &b.Length},
		Offset: &b.Offset, Corrupt: new(false), BlockToken: t.Proto(), IsCached: make([]bool, len(on)),
	}
	for _, d := range on {
		l.Locs = append(l.Locs, &hdfspb.DatanodeInfoProto{
			Id: &hdfspb.DatanodeIDProto{
				IpAddr: &d.Ip, HostName: &d.Address, DatanodeUuid: &d.Id, XferPort: &d.Port, InfoPort: new(uint32(0)), IpcPort: &d.Port,
			},
			Location: &d.Rack,
		})
		// A DataNode chooses among its disks by itself, so clients see one storage.
		l.StorageTypes, l.StorageIDs = append(l.StorageTypes, hdfspb.StorageTypeProto_DISK), append(l.StorageIDs, d.Id)
	}
	return l
}

// inPipeline describes an open block to its writer.
func (n *nameNode) inPipeline(ctx context.Context, b *statepb.Block) *hdfspb.LocatedBlockProto {
	var on []*statepb.DataNode
	n.soft.with(func(time.Time) { on = addresses(n.soft.blocks.Named(b.Pipeline)) })
	return n.located(ctx, b, on, token.Read|token.Write)
}

// A span is some of a file's blocks.
type span struct {
	file   *statepb.Inode
	blocks []*statepb.Block
	// last is the file's last block, which may be among the others.
	last *statepb.Block
}

// locations says where a span's blocks are, nearest replica first.
func (n *nameNode) locations(ctx context.Context, sp span, access token.Access) *hdfspb.LocatedBlocksProto {
	s, reader := n.soft, clientOf(ctx)
	locate := func(b *statepb.Block) *hdfspb.LocatedBlockProto {
		var on []*statepb.DataNode
		s.with(func(now time.Time) {
			nodes := s.blocks.Holders(b)
			s.blocks.Nearest(nodes, reader, now)
			on = addresses(nodes)
		})
		return n.located(ctx, b, on, access)
	}
	f, growing := sp.file.File, sp.last.GetState() == statepb.BlockState_BLOCK_STATE_OPEN
	l := &hdfspb.LocatedBlocksProto{FileLength: &f.Length, UnderConstruction: new(f.Writer != nil), IsLastBlockComplete: new(!growing)}
	if growing {
		// The reader asks a DataNode how much of the last block it may see.
		l.FileLength = &f.LastOffset
	}
	if sp.last != nil {
		l.LastBlock = locate(sp.last)
	}
	for _, b := range sp.blocks {
		if b == sp.last {
			l.Blocks = append(l.Blocks, l.LastBlock)
		} else {
			l.Blocks = append(l.Blocks, locate(b))
		}
	}
	return l
}

func blockRef(b *hdfspb.ExtendedBlockProto) *statepb.BlockRef {
	if b == nil {
		return nil
	}
	return &statepb.BlockRef{Id: b.GetBlockId(), Stamp: b.GetGenerationStamp(), Length: b.GetNumBytes()}
}
