package namenode

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/howdah-project/howdah/daemons/namenode/internal/blockmap"
	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

func has(flags uint32, flag hdfspb.CreateFlagProto) bool { return flags&uint32(flag) != 0 }

func (n *nameNode) create(ctx context.Context, req *hdfspb.CreateRequestProto) (*hdfspb.CreateResponseProto, error) {
	cmd := &statepb.Command{Op: &statepb.Command_Create{Create: &statepb.Create{
		Path: req.GetSrc(), Holder: req.GetClientName(), Mode: req.Masked.GetPerm(), Parents: req.GetCreateParent(),
		Create: has(req.GetCreateFlag(), hdfspb.CreateFlagProto_CREATE), Overwrite: has(req.GetCreateFlag(), hdfspb.CreateFlagProto_OVERWRITE),
		Replication: req.GetReplication(), BlockSize: req.GetBlockSize(),
	}}}
	result, err := n.takingOver(ctx, func() (*statepb.Result, error) { return n.writeOnce(ctx, cmd) })
	if err != nil {
		return nil, err
	}
	return &hdfspb.CreateResponseProto{Fs: status(result.Inode, "")}, nil
}

func (n *nameNode) append(ctx context.Context, req *hdfspb.AppendRequestProto) (*hdfspb.AppendResponseProto, error) {
	result, err := n.takingOver(ctx, func() (*statepb.Result, error) {
		op := &statepb.Append{Path: req.GetSrc(), Holder: req.GetClientName(), NewBlock: has(req.GetFlag(), hdfspb.CreateFlagProto_NEW_BLOCK)}
		if err := n.planAppend(ctx, op); err != nil {
			return nil, err
		}
		return n.writeOnce(ctx, &statepb.Command{Op: &statepb.Command_Append{Append: op}})
	})
	if err != nil {
		return nil, err
	}
	response := &hdfspb.AppendResponseProto{Stat: status(result.Inode, "")}
	if result.Block != nil {
		response.Block = n.inPipeline(ctx, result.Block)
	}
	return response, nil
}

// planAppend finds the pipeline for a last block that has room. It leaves all
// refusals to the command, which the retry cache may yet answer.
func (n *nameNode) planAppend(ctx context.Context, op *statepb.Append) error {
	var file *statepb.Inode
	var last *statepb.Block
	err := n.peek(ctx, func(v namespace.View) (err error) {
		if file, err = v.StatFile(n.caller(ctx), op.Path, namespace.Write); err == nil {
			last, err = v.LastBlock(file)
		}
		return err
	})
	if namespace.ReasonOf(err) != 0 {
		return nil
	}
	if err != nil || file.File.Writer != nil || !namespace.Reopens(file, last, op.NewBlock) {
		return err
	}
	op.Last = &statepb.BlockRef{Id: last.Id, Stamp: last.Stamp, Length: last.Length}
	s := n.soft
	s.await(ctx, time.Now().Add(patience), func(now time.Time) bool {
		nodes := slices.DeleteFunc(s.blocks.Holders(last), func(node *blockmap.Node) bool { return !node.Up(now) })
		s.blocks.Nearest(nodes, clientOf(ctx), now)
		op.Pipeline = hostIDs(nodes)
		return len(nodes) >= int(last.Replication) || len(nodes) > 0 && !s.blocks.Warming(now)
	})
	if len(op.Pipeline) == 0 {
		return fmt.Errorf("cannot append to %s: no DataNode that is up has its last block, blk_%d", op.Path, last.Id)
	}
	return nil
}

// truncate waits for the last block to be cut, so that it can nearly always say
// that it is done.
func (n *nameNode) truncate(ctx context.Context, req *hdfspb.TruncateRequestProto) (*hdfspb.TruncateResponseProto, error) {
	cmd := &statepb.Command{Op: &statepb.Command_Truncate{Truncate: &statepb.Truncate{Path: req.GetSrc(), Length: req.GetNewLength()}}}
	result, err := n.takingOver(ctx, func() (*statepb.Result, error) { return n.writeOnce(ctx, cmd) })
	if err != nil {
		return nil, err
	}
	return &hdfspb.TruncateResponseProto{Result: new(result.Done || n.awaitRecovery(ctx, result.Inode.GetId()))}, nil
}

func (n *nameNode) renewLease(ctx context.Context, req *hdfspb.RenewLeaseRequestProto) (*hdfspb.RenewLeaseResponseProto, error) {
	if err := n.group.AwaitLeader(ctx); err != nil {
		return nil, err
	}
	n.soft.with(func(now time.Time) { n.soft.leases.Renew(req.GetClientName(), now) })
	return new(hdfspb.RenewLeaseResponseProto), nil
}

func (n *nameNode) recoverLease(ctx context.Context, req *hdfspb.RecoverLeaseRequestProto) (*hdfspb.RecoverLeaseResponseProto, error) {
	file, err := n.statFile(ctx, req.GetSrc(), namespace.Write)
	if err != nil {
		return nil, err
	}
	closed := file.File.Writer == nil
	if !closed {
		closed, err = n.takeOver(ctx, file)
	}
	return &hdfspb.RecoverLeaseResponseProto{Result: &closed}, err
}
