package datanode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/howdah-project/howdah/daemons/datanode/internal/store"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// copyOnOrder repairs a block that lacks a replica.
func (d *dataNode) copyOnOrder(ctx context.Context, p *pool, order *storagepb.Copy) error {
	d.transfers.Add(1)
	defer d.transfers.Add(-1)
	f, err := p.Read(order.Block, 0)
	if err != nil {
		// Whether it is damaged or gone, the NameNode thinks otherwise.
		return errors.Join(err, d.verify(ctx, p, order.Block))
	}
	defer f.Close()
	want := storagepb.Replica{Block: order.Block, Stamp: order.Stamp, Length: order.Length, State: storagepb.ReplicaState_REPLICA_STATE_FINALIZED}
	if f.Row() != want {
		return fmt.Errorf("the replica is %+v, not %+v", f.Row(), want)
	}
	address, port := new(order.Target.GetAddress()), new(order.Target.GetPort())
	target := &hdfspb.DatanodeInfoProto{Id: &hdfspb.DatanodeIDProto{IpAddr: address, XferPort: port}}
	return d.doubt(ctx, p, order.Block, d.copy(ctx, p, f, []*hdfspb.DatanodeInfoProto{target}))
}

// copyOnRequest brings the nodes that join a client's pipeline up to date.
func (d *dataNode) copyOnRequest(ctx context.Context, r request, targets []*hdfspb.DatanodeInfoProto) error {
	if len(targets) == 0 {
		return refuse(r.Conn, errors.New("a transfer needs a target"))
	}
	f, err := r.pool.Read(r.block, r.stamp)
	if err == nil {
		err = d.copy(ctx, r.pool, f, targets)
		f.Close()
	}
	if err != nil {
		return d.doubt(ctx, r.pool, r.block, refuse(r.Conn, err))
	}
	return r.Send(success())
}

// copy returns nil once the targets have the replica on disk.
func (d *dataNode) copy(ctx context.Context, p *pool, f *store.Reader, targets []*hdfspb.DatanodeInfoProto) error {
	keys, row := p.keys.Load(), f.Row()
	key, err := keys.Find(keys.current)
	if err != nil {
		return err
	}
	grant := key.IssueBlock(token.Block{User: api.DataNode, Pool: p.id, ID: row.Block, Access: token.Replace, Expires: time.Now().Add(copyTokenLifetime)})
	stage := hdfspb.OpWriteBlockProto_TRANSFER_RBW
	if row.State == storagepb.ReplicaState_REPLICA_STATE_FINALIZED {
		stage = hdfspb.OpWriteBlockProto_TRANSFER_FINALIZED
	}
	pipeline, err := d.peers.OpenPipeline(ctx, &hdfspb.OpWriteBlockProto{
		Header: &hdfspb.ClientOperationHeaderProto{ClientName: new(""), BaseHeader: &hdfspb.BaseHeaderProto{
			Block: &hdfspb.ExtendedBlockProto{PoolId: &p.id, BlockId: &row.Block, GenerationStamp: &row.Stamp, NumBytes: &row.Length},
			Token: grant.Proto(),
		}},
		Stage: &stage, RequestedChecksum: f.Checksum().Proto(),
		MinBytesRcvd: new(uint64(0)), MaxBytesRcvd: new(uint64(0)), LatestGenerationStamp: new(uint64(0)),
	}, targets)
	if err != nil {
		return err
	}
	if err = f.Each(pipeline.Send); err == nil {
		last := transfer.NewPacket(f.Checksum(), f.Length(), 0)
		last.Last = true
		err = pipeline.Send(last)
	}
	if err == nil {
		err = pipeline.Finish()
	}
	if err != nil {
		pipeline.Abort()
	}
	return err
}
