package namenode

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/namenode/internal/blockmap"
	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

const (
	// stragglerWait is how long a block that has one reported replica waits for
	// the rest of its pipeline.
	stragglerWait = time.Second
	// maxComplaints is how many replicas one call may have verified.
	maxComplaints = 100
)

// awaitReplicas holds a writer until a DataNode confirms the block that it has
// finished, so that no file is closed on a client's word alone. It is seldom a
// wait: DataNodes report before they acknowledge.
func (n *nameNode) awaitReplicas(ctx context.Context, ref *statepb.BlockRef, deadline time.Time) error {
	if ref.GetLength() == 0 {
		return nil
	}
	s, began := n.soft, time.Now()
	var confirmed, leading bool
	s.await(ctx, deadline, func(now time.Time) bool {
		arrived, due, open := s.blocks.Arrival(ref, now)
		// If the block is not open, the call is a repeat or wrong. The command will tell.
		confirmed, leading = arrived > 0 || !open && s.loadFrom == 0, s.term != 0
		return !leading || confirmed && (due == 0 || now.Sub(began) > stragglerWait)
	})
	if confirmed {
		return nil
	}
	class := rpc.Retriable
	if !leading {
		class = rpc.Standby
	}
	return rpc.Errorf(class, "No DataNode has reported blk_%d_%d with %d bytes", ref.Id, ref.Stamp, ref.Length)
}

// place chooses a new block's pipeline. It makes do with fewer DataNodes than
// the file asks for, since repair adds the rest when it can.
func (n *nameNode) place(ctx context.Context, file *statepb.File, req *hdfspb.AddBlockRequestProto, deadline time.Time) (pipeline []string, err error) {
	p := blockmap.Placement{Count: int(file.Replication), Size: file.BlockSize}
	if len(req.Flags) == 0 { // both flags ask not to favour the writer's host
		p.Writer = clientOf(ctx)
	}
	s, ready := n.soft, 0
	s.await(ctx, deadline, func(now time.Time) bool {
		if s.term != 0 && s.blocks.Behind() {
			return false // until keepAhead has run
		}
		p.Excluded = s.named(req.ExcludeNodes)
		if pipeline = hostIDs(s.blocks.Place(p, now)); len(pipeline) == p.Count {
			return true
		}
		ready = 0
		for _, node := range s.blocks.Nodes() {
			if node.Ready(now) {
				ready++
			}
		}
		return ready > 0 && !s.blocks.Warming(now)
	})
	switch {
	case len(pipeline) > 0:
		return pipeline, nil
	case ready == 0:
		return nil, fmt.Errorf("cannot store a block of %s: no DataNode is up", req.GetSrc())
	}
	return nil, fmt.Errorf("cannot store a block of %s: of %d DataNodes that are up, the client has excluded %d, and no other has %d bytes free",
		req.GetSrc(), ready, len(p.Excluded), p.Size)
}

func (n *nameNode) addBlock(ctx context.Context, req *hdfspb.AddBlockRequestProto) (*hdfspb.AddBlockResponseProto, error) {
	op := &statepb.AddBlock{
		Handle: &statepb.Handle{File: req.GetFileId(), Path: req.GetSrc(), Holder: req.GetClientName()}, Previous: blockRef(req.Previous),
	}
	var file *statepb.Inode
	err := n.peek(ctx, func(v namespace.View) (err error) {
		file, err = v.Leased(n.caller(ctx), op.Handle)
		return err
	})
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(patience)
	if err := n.awaitReplicas(ctx, op.Previous, deadline); err != nil {
		return nil, err
	}
	if op.Pipeline, err = n.place(ctx, file.File, req, deadline); err != nil {
		return nil, err
	}
	result, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_AddBlock{AddBlock: op}})
	if err != nil {
		return nil, err
	}
	return &hdfspb.AddBlockResponseProto{Block: n.inPipeline(ctx, result.Block)}, nil
}

func (n *nameNode) complete(ctx context.Context, req *hdfspb.CompleteRequestProto) (*hdfspb.CompleteResponseProto, error) {
	op := &statepb.Complete{
		Handle: &statepb.Handle{File: req.GetFileId(), Path: req.GetSrc(), Holder: req.GetClientName()}, Last: blockRef(req.Last),
	}
	if err := n.group.AwaitLeader(ctx); err != nil {
		return nil, err
	}
	if err := n.awaitReplicas(ctx, op.Last, time.Now().Add(patience)); err != nil {
		return nil, err
	}
	// The cache answers a repeat even after the file has been reopened or deleted.
	_, err := n.writeOnce(ctx, &statepb.Command{Op: &statepb.Command_Complete{Complete: op}})
	return &hdfspb.CompleteResponseProto{Result: new(true)}, err
}

func (n *nameNode) abandonBlock(ctx context.Context, req *hdfspb.AbandonBlockRequestProto) (*hdfspb.AbandonBlockResponseProto, error) {
	op := &statepb.AbandonBlock{Handle: &statepb.Handle{File: req.GetFileId(), Path: req.GetSrc(), Holder: req.GetHolder()}, Block: req.B.GetBlockId()}
	_, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_AbandonBlock{AbandonBlock: op}})
	return new(hdfspb.AbandonBlockResponseProto), err
}

func (n *nameNode) fsync(ctx context.Context, req *hdfspb.FsyncRequestProto) (*hdfspb.FsyncResponseProto, error) {
	op := &statepb.Sync{Handle: &statepb.Handle{File: req.GetFileId(), Path: req.GetSrc(), Holder: req.GetClient()}, Length: req.GetLastBlockLength()}
	_, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_Sync{Sync: op}})
	return new(hdfspb.FsyncResponseProto), err
}

// getAdditionalDatanode offers DataNodes for a broken pipeline. Nothing changes
// until updatePipeline.
func (n *nameNode) getAdditionalDatanode(ctx context.Context, req *hdfspb.GetAdditionalDatanodeRequestProto) (*hdfspb.GetAdditionalDatanodeResponseProto, error) {
	var file *statepb.Inode
	var b *statepb.Block
	if err := n.read(ctx, func(v namespace.View) (err error) {
		file, b, err = v.OpenBlock(n.caller(ctx), req.GetClientName(), req.Blk.GetBlockId())
		return err
	}); err != nil {
		return nil, err
	}
	s := n.soft
	var on []*statepb.DataNode
	s.with(func(now time.Time) {
		p := blockmap.Placement{
			Count: int(min(req.GetNumAdditionalNodes(), file.File.Replication)), Size: file.File.BlockSize,
			Have: s.named(req.Existings), Excluded: s.named(req.Excludes),
		}
		on = addresses(slices.Concat(p.Have, s.blocks.Place(p, now)))
	})
	l := n.located(ctx, b, on, token.Read|token.Write|token.Copy)
	l.B = req.Blk
	return &hdfspb.GetAdditionalDatanodeResponseProto{Block: l}, nil
}

func (n *nameNode) updateBlockForPipeline(ctx context.Context, req *hdfspb.UpdateBlockForPipelineRequestProto) (*hdfspb.UpdateBlockForPipelineResponseProto, error) {
	op := &statepb.NewStamp{Holder: req.GetClientName(), Block: req.Block.GetBlockId()}
	result, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_NewStamp{NewStamp: op}})
	if err != nil {
		return nil, err
	}
	b := proto.CloneOf(result.Block)
	b.Stamp, b.Length = result.Stamp, req.Block.GetNumBytes()
	return &hdfspb.UpdateBlockForPipelineResponseProto{Block: n.located(ctx, b, nil, token.Read|token.Write)}, nil
}

func (n *nameNode) updatePipeline(ctx context.Context, req *hdfspb.UpdatePipelineRequestProto) (*hdfspb.UpdatePipelineResponseProto, error) {
	if req.OldBlock.GetBlockId() != req.NewBlock.GetBlockId() {
		return nil, namespace.Refuse(namespace.InvalidArgument, "updatePipeline names two blocks, %d and %d", req.OldBlock.GetBlockId(), req.NewBlock.GetBlockId())
	}
	if err := n.group.AwaitLeader(ctx); err != nil {
		return nil, err
	}
	op := &statepb.UpdatePipeline{Holder: req.GetClientName(), Block: blockRef(req.NewBlock)}
	for _, node := range req.NewNodes {
		op.Pipeline = append(op.Pipeline, node.GetDatanodeUuid())
	}
	n.soft.with(func(time.Time) { op.Pipeline = hostIDs(n.soft.blocks.Named(op.Pipeline)) })
	_, err := n.writeOnce(ctx, &statepb.Command{Op: &statepb.Command_UpdatePipeline{UpdatePipeline: op}})
	return new(hdfspb.UpdatePipelineResponseProto), err
}

// reportBadBlocks has the DataNodes check the replicas. The fault may be the
// client's or the network's, and its word would let anyone destroy data.
func (n *nameNode) reportBadBlocks(ctx context.Context, req *hdfspb.ReportBadBlocksRequestProto) (*hdfspb.ReportBadBlocksResponseProto, error) {
	if err := n.group.AwaitLeader(ctx); err != nil {
		return nil, err
	}
	s := n.soft
	s.with(func(time.Time) {
		for _, b := range req.Blocks[:min(len(req.Blocks), maxComplaints)] {
			for _, node := range s.named(b.Locs) {
				if session := s.sessions[node]; session != nil && s.term != 0 {
					verify := &storagepb.Verify{Block: b.B.GetBlockId()}
					s.order(session, &storagepb.Command{Action: &storagepb.Command_Verify{Verify: verify}}, nil)
				}
			}
		}
	})
	return new(hdfspb.ReportBadBlocksResponseProto), nil
}
