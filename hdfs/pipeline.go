package hdfs

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

const (
	// maxSetups is how many pipelines are tried for a new block.
	maxSetups = 20
	// maxReplacements is how many DataNodes may join a pipeline that gets nowhere.
	maxReplacements = 5
	// shunFor is how long a writer avoids a DataNode that failed it.
	shunFor = time.Minute
	// joinTimeout is how long a replica may take to reach a node that joins a pipeline.
	joinTimeout = 2 * time.Minute
)

type shunned struct {
	node  *hdfspb.DatanodeInfoProto
	since time.Time
	// silent is whether it failed by a time-out, which is costly to meet again.
	silent bool
}

func (b *blockWriter) shun(bad *transfer.NodeError) {
	cause, _ := errors.AsType[net.Error](bad)
	b.shunned = append(b.shunned, shunned{b.nodes[bad.Index], time.Now(), cause != nil && cause.Timeout()})
}

func (w *Writer) excluded() (nodes []*hdfspb.DatanodeInfoProto) {
	w.shunned = slices.DeleteFunc(w.shunned, func(s shunned) bool { return time.Since(s.since) > shunFor })
	for _, s := range w.shunned {
		nodes = append(nodes, s.node)
	}
	return nodes
}

// addBlock starts the file's next block, on DataNodes that work.
func (w *Writer) addBlock() (*blockWriter, error) {
	// A node that failed at once may have restarted since, and is worth a try
	// before the block makes do with fewer replicas.
	w.shunned = slices.DeleteFunc(w.shunned, func(s shunned) bool { return !s.silent })
	var failure error
	pardons := 0
	for range maxSetups {
		excluded := w.excluded()
		r, err := call[hdfspb.AddBlockResponseProto](w.ctx, w.client, "addBlock",
			&hdfspb.AddBlockRequestProto{Src: &w.path, ClientName: &w.holder, Previous: w.previous, ExcludeNodes: excluded, FileId: &w.fileID})
		if rpc.ClassOf(err) == rpc.IOException && len(excluded) > 0 && again(w.ctx, pardons) {
			// No other node is left, and those that failed may be back.
			w.shunned, pardons = nil, pardons+1
			continue
		}
		if err != nil && failure != nil {
			return nil, fmt.Errorf("%w; before that, %w", err, failure)
		}
		if err != nil {
			return nil, err
		}
		b := newBlockWriter(w, r.Block)
		if failure = b.open(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE, r.Block, 0); failure == nil {
			return b, nil
		}
		if bad, ok := errors.AsType[*transfer.NodeError](failure); ok {
			b.shun(bad)
		}
		if _, err := call[hdfspb.AbandonBlockResponseProto](w.ctx, w.client, "abandonBlock",
			&hdfspb.AbandonBlockRequestProto{B: r.Block.B, Src: &w.path, Holder: &w.holder, FileId: &w.fileID}); err != nil {
			return nil, err
		}
	}
	return nil, failure
}

// A blockWriter sends one block, through as many pipelines as it takes.
type blockWriter struct {
	*Writer
	id *hdfspb.ExtendedBlockProto
	// storages has an id for each of nodes.
	nodes    []*hdfspb.DatanodeInfoProto
	storages []string
	// These count the remedies that were tried since more was last acknowledged.
	replacements, waits int

	// pipeline is nil while it is being set up again.
	pipeline *transfer.Pipeline
	// All nodes were known to hold acked bytes when the pipeline was set up.
	acked, sent int64
}

func newBlockWriter(w *Writer, located *hdfspb.LocatedBlockProto) *blockWriter {
	length := int64(located.B.GetNumBytes())
	b := &blockWriter{Writer: w, id: located.B, acked: length, sent: length}
	b.use(located)
	return b
}

func (b *blockWriter) use(located *hdfspb.LocatedBlockProto) {
	b.nodes, b.storages = located.Locs, make([]string, len(located.Locs))
	copy(b.storages, located.StorageIDs)
}

func (b *blockWriter) describe(length int64) *hdfspb.ExtendedBlockProto {
	return &hdfspb.ExtendedBlockProto{PoolId: b.id.PoolId, BlockId: b.id.BlockId, GenerationStamp: b.id.GenerationStamp, NumBytes: new(uint64(length))}
}

func (b *blockWriter) open(stage hdfspb.OpWriteBlockProto_BlockConstructionStage, grant *hdfspb.LocatedBlockProto, newStamp uint64) (err error) {
	if len(b.nodes) == 0 {
		return errors.New("the NameNode named no DataNode for it")
	}
	b.pipeline, err = b.client.datanodes.OpenPipeline(b.ctx, &hdfspb.OpWriteBlockProto{
		Header: operation(b.describe(b.blockSize), grant, b.holder), Stage: &stage, RequestedChecksum: b.sum.Proto(),
		MinBytesRcvd: new(uint64(b.acked)), MaxBytesRcvd: new(uint64(b.sent)), LatestGenerationStamp: &newStamp,
	}, b.nodes)
	return err
}

func (b *blockWriter) send(p *transfer.Packet) error {
	b.sent = p.End()
	return b.recover(b.pipeline.Send(p))
}

func (b *blockWriter) wait() error { return b.until((*transfer.Pipeline).Wait) }

// finish returns when every node that is left has the whole block on disk.
func (b *blockWriter) finish() error {
	last := transfer.NewPacket(b.sum, b.sent, 0)
	last.Last, last.Sync = true, true
	if err := b.send(last); err != nil {
		return err
	}
	if err := b.until((*transfer.Pipeline).Finish); err != nil {
		return err
	}
	b.pipeline = nil
	return nil
}

// until repeats a step, with a new pipeline after each failure.
func (b *blockWriter) until(step func(*transfer.Pipeline) error) error {
	for {
		failure := step(b.pipeline)
		if err := b.recover(failure); err != nil || failure == nil {
			return err
		}
	}
}

func (b *blockWriter) abort() (rest []*transfer.Packet) {
	if b.pipeline != nil {
		before := b.acked
		if b.acked, rest = b.pipeline.Abort(); b.acked > before {
			b.replacements, b.waits = 0, 0
		}
		b.pipeline = nil
	}
	return rest
}

// recover replaces a pipeline that failed, if failure is not nil, and sends
// again what was not acknowledged.
func (b *blockWriter) recover(failure error) error {
	for failure != nil {
		rest := b.abort()
		if err := b.resume(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_STREAMING_RECOVERY, failure); err != nil {
			return err
		}
		failure = nil
		for _, p := range rest {
			if err := b.pipeline.Send(p); err != nil {
				failure = err // The pipeline keeps the packets for the next round.
			}
		}
	}
	return nil
}

// resume opens a pipeline to the replicas that exist, without the node that
// failure blames. They get a new generation stamp, by which those that are left
// behind are known to be stale.
func (b *blockWriter) resume(stage hdfspb.OpWriteBlockProto_BlockConstructionStage, failure error) error {
	for {
		if failure != nil && !b.remedy(failure) {
			return fmt.Errorf("block %d: %w", b.id.GetBlockId(), failure)
		}
		r, err := call[hdfspb.UpdateBlockForPipelineResponseProto](b.ctx, b.client, "updateBlockForPipeline",
			&hdfspb.UpdateBlockForPipelineRequestProto{Block: b.describe(b.acked), ClientName: &b.holder})
		if err != nil {
			return err
		}
		stamp := r.Block.B.GetGenerationStamp()
		if failure = b.open(stage, r.Block, stamp); failure == nil {
			return b.announce(stamp)
		}
		if stage == hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND {
			stage = hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND_RECOVERY
		}
	}
}

// remedy replaces the node that failed, and reports whether to try again. The
// last node cannot be replaced, but is waited for, since it may be restarting.
func (b *blockWriter) remedy(failure error) bool {
	bad, ok := errors.AsType[*transfer.NodeError](failure)
	if !ok || b.ctx.Err() != nil {
		return false
	}
	if len(b.nodes) == 1 {
		b.waits++
		return again(b.ctx, b.waits-1)
	}
	b.shun(bad)
	b.nodes, b.storages = slices.Delete(b.nodes, bad.Index, bad.Index+1), slices.Delete(b.storages, bad.Index, bad.Index+1)
	for len(b.nodes) < b.replication && b.replacements < maxReplacements {
		b.replacements++
		// In a rolling restart, the nodes that failed earlier are the ones that work.
		excluded := b.excluded()
		if !b.addNode(excluded) && (len(excluded) < 2 || !b.addNode(excluded[len(excluded)-1:])) {
			break
		}
	}
	return true
}

// announce tells the NameNode the new pipeline and stamp.
func (b *blockWriter) announce(stamp uint64) error {
	request := &hdfspb.UpdatePipelineRequestProto{ClientName: &b.holder, OldBlock: b.describe(b.acked), NewBlock: b.describe(b.acked), StorageIDs: b.storages}
	request.NewBlock.GenerationStamp = &stamp
	for _, node := range b.nodes {
		request.NewNodes = append(request.NewNodes, node.Id)
	}
	b.id = request.NewBlock
	_, err := call[hdfspb.UpdatePipelineResponseProto](b.ctx, b.client, "updatePipeline", request)
	return err
}

// addNode has the replica copied to one more DataNode, if it can. Otherwise
// the write goes on with fewer, and the NameNode makes up for them afterwards.
func (b *blockWriter) addNode(excluded []*hdfspb.DatanodeInfoProto) bool {
	r, err := call[hdfspb.GetAdditionalDatanodeResponseProto](b.ctx, b.client, "getAdditionalDatanode", &hdfspb.GetAdditionalDatanodeRequestProto{
		Src: &b.path, FileId: &b.fileID, ClientName: &b.holder, Blk: b.describe(b.acked),
		Existings: b.nodes, ExistingStorageUuids: b.storages, Excludes: excluded, NumAdditionalNodes: new(uint32(1)),
	})
	if err != nil || len(r.Block.Locs) != len(b.nodes)+1 {
		return false
	}
	added := slices.DeleteFunc(slices.Clone(r.Block.Locs), func(node *hdfspb.DatanodeInfoProto) bool {
		return slices.ContainsFunc(b.nodes, func(old *hdfspb.DatanodeInfoProto) bool { return old.Id.GetDatanodeUuid() == node.Id.GetDatanodeUuid() })
	})
	conn, _, err := b.client.datanodes.Request(b.ctx, transfer.Address(b.nodes[0]), joinTimeout, transfer.OpTransfer, &hdfspb.OpTransferBlockProto{
		Header: operation(b.describe(b.acked), r.Block, b.holder), Targets: added, TargetStorageTypes: []hdfspb.StorageTypeProto{hdfspb.StorageTypeProto_DISK},
	})
	if err == nil {
		b.client.datanodes.Release(conn)
		b.use(r.Block)
	}
	return err == nil
}
