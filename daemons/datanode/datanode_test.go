package datanode_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

const (
	poolID = "pool"
	block  = 77
)

var (
	sum  = transfer.DefaultChecksum()
	text = bytes.Repeat([]byte("0123456789"), 100)
)

// A rig is one DataNode, and a NameNode that says what the test tells it to.
type rig struct {
	*daemontest.Cluster
	t       *testing.T
	key     token.Key
	dialer  *transfer.Dialer
	node    *hdfspb.DatanodeInfoProto
	orders  chan *storagepb.Command
	results chan *storagepb.Result
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T, edits ...func(*api.Spec)) *rig {
	t.Parallel()
	r := &rig{
		Cluster: daemontest.New(t, 1, edits...), t: t, key: token.NewKey(1), dialer: new(transfer.Dialer),
		orders: make(chan *storagepb.Command), results: make(chan *storagepb.Result, 1),
	}
	t.Cleanup(r.dialer.Close)
	host := r.Spec.Hosts[0]
	port := new(uint32(host.Port(api.DataNode)))
	r.node = &hdfspb.DatanodeInfoProto{Id: &hdfspb.DatanodeIDProto{
		IpAddr: &host.Address, HostName: &host.Address, DatanodeUuid: &host.Id, XferPort: port, InfoPort: port, IpcPort: port,
	}}
	r.StartOn(host.Name, api.NameNode, func(ctx context.Context, env *daemon.Env) error {
		env.Port.Allow(api.DataNode).Handle(storagepb.NewDataNodeServiceHandler(r))
		return env.Serve(ctx)
	})
	r.Start(api.DataNode, datanode.Run)
	return r
}

// Attend leads in term 5, and passes on one order at a time.
func (r *rig) Attend(ctx context.Context, stream *connect.BidiStream[storagepb.FromDataNode, storagepb.ToDataNode]) error {
	keys := &storagepb.Keys{Version: 1, Current: 1, Keys: []*storagepb.Key{{Id: 1, Secret: r.key.Secret}}}
	_ = stream.Send(&storagepb.ToDataNode{Message: &storagepb.ToDataNode_Welcome{Welcome: &storagepb.Welcome{BlockPool: poolID, Keys: keys}}})
	for order := (&storagepb.Command{Term: 5}); ; {
		_ = stream.Send(&storagepb.ToDataNode{Message: &storagepb.ToDataNode_Command{Command: order}})
		for order.Id != 0 {
			m, err := stream.Receive()
			if err != nil {
				return err
			}
			if m.GetResult() != nil {
				r.results <- m.GetResult()
				break
			}
		}
		select {
		case order = <-r.orders:
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *rig) order(c *storagepb.Command) *storagepb.Result {
	c.Id = 1
	r.orders <- c
	return <-r.results
}

func (r *rig) grant(id uint64, access token.Access) token.Token {
	return r.key.IssueBlock(token.Block{User: "ann", Pool: poolID, ID: id, Access: access, Expires: time.Now().Add(time.Hour)})
}

func header(stamp uint64, t token.Token) *hdfspb.ClientOperationHeaderProto {
	return &hdfspb.ClientOperationHeaderProto{ClientName: new("test"), BaseHeader: &hdfspb.BaseHeaderProto{
		Block: &hdfspb.ExtendedBlockProto{PoolId: new(poolID), BlockId: new(uint64(block)), GenerationStamp: &stamp}, Token: t.Proto(),
	}}
}

// writeOp asks for a write of a replica with stamp 1, which has length bytes if it exists.
func writeOp(stage hdfspb.OpWriteBlockProto_BlockConstructionStage, t token.Token, length, newStamp uint64) *hdfspb.OpWriteBlockProto {
	return &hdfspb.OpWriteBlockProto{
		Header: header(1, t), Stage: &stage, PipelineSize: new(uint32(1)), RequestedChecksum: sum.Proto(),
		MinBytesRcvd: &length, MaxBytesRcvd: &length, LatestGenerationStamp: &newStamp,
	}
}

func packet(offset, end int) *transfer.Packet {
	p := transfer.NewPacket(sum, int64(offset), end-offset)
	p.Data, p.Last = append(p.Data, text[offset:end]...), offset == end
	p.Seal(sum)
	return p
}

func (r *rig) write(op *hdfspb.OpWriteBlockProto, packets ...*transfer.Packet) error {
	pipeline, err := r.dialer.OpenPipeline(r.t.Context(), op, []*hdfspb.DatanodeInfoProto{r.node})
	if err != nil {
		return err
	}
	defer pipeline.Abort()
	for _, p := range packets {
		err = errors.Join(err, pipeline.Send(p))
	}
	return errors.Join(err, pipeline.Wait())
}

func (r *rig) create(packets ...*transfer.Packet) error {
	return r.write(writeOp(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE, r.grant(block, token.Write), 0, 0), packets...)
}

func (r *rig) has(stamp uint64, want []byte) bool {
	reader, err := r.dialer.OpenRead(r.t.Context(), transfer.Address(r.node), time.Minute, header(stamp, r.grant(block, token.Read)), 0, int64(len(want)))
	if err != nil {
		return false
	}
	defer reader.Close()
	got, err := io.ReadAll(reader)
	return err == nil && bytes.Equal(got, want)
}

// ask returns the status of the answer to a request.
func (r *rig) ask(op transfer.Op, m proto.Message) hdfspb.Status {
	r.t.Helper()
	conn, _, err := r.dialer.Request(r.t.Context(), transfer.Address(r.node), time.Minute, op, m)
	if refusal, ok := errors.AsType[*transfer.Refusal](err); ok {
		return refusal.Status
	}
	must(r.t, err)
	conn.Close()
	return hdfspb.Status_SUCCESS
}

func (r *rig) visibleLength(t token.Token) (uint64, error) {
	client := rpc.NewClient(rpc.ClientConfig{Addresses: []string{transfer.Address(r.node)}, Protocol: hdfspb.ClientDatanodeProtocol, Token: &t})
	defer client.Close()
	var response hdfspb.GetReplicaVisibleLengthResponseProto
	err := client.Call(r.t.Context(), "getReplicaVisibleLength", &hdfspb.GetReplicaVisibleLengthRequestProto{Block: header(1, t).BaseHeader.Block}, &response)
	return response.GetLength(), err
}

func TestEveryOperationNeedsItsToken(t *testing.T) {
	r := newRig(t)
	must(t, r.create(packet(0, 700)))
	const all = token.Read | token.Write | token.Copy | token.Replace
	bad := func(needs token.Access) map[string]token.Token {
		return map[string]token.Token{
			"none":          {},
			"another block": r.grant(block+1, all),
			"other access":  r.grant(block, all&^needs),
			"forged":        token.NewKey(1).IssueBlock(token.Block{Pool: poolID, ID: block, Access: all, Expires: time.Now().Add(time.Hour)}),
			"expired":       r.key.IssueBlock(token.Block{Pool: poolID, ID: block, Access: all, Expires: time.Now().Add(-time.Second)}),
		}
	}
	for _, tc := range []struct {
		op      transfer.Op
		needs   token.Access
		request func(token.Token) proto.Message
	}{
		{transfer.OpRead, token.Read, func(t token.Token) proto.Message {
			return &hdfspb.OpReadBlockProto{Header: header(1, t), Offset: new(uint64(0)), Len: new(uint64(1))}
		}},
		{transfer.OpChecksum, token.Read, func(t token.Token) proto.Message {
			return &hdfspb.OpBlockChecksumProto{Header: header(1, t).BaseHeader}
		}},
		{transfer.OpTransfer, token.Copy, func(t token.Token) proto.Message { return &hdfspb.OpTransferBlockProto{Header: header(1, t)} }},
		{transfer.OpWrite, token.Write, func(t token.Token) proto.Message {
			return writeOp(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE, t, 0, 0)
		}},
		{transfer.OpWrite, token.Replace, func(t token.Token) proto.Message {
			return writeOp(hdfspb.OpWriteBlockProto_TRANSFER_FINALIZED, t, 0, 0)
		}},
	} {
		for name, bad := range bad(tc.needs) {
			if got := r.ask(tc.op, tc.request(bad)); got != hdfspb.Status_ERROR_ACCESS_TOKEN {
				t.Errorf("opcode %d with the token %q: %v", tc.op, name, got)
			}
		}
		if r.ask(tc.op, tc.request(r.grant(block, tc.needs))) == hdfspb.Status_ERROR_ACCESS_TOKEN {
			t.Errorf("opcode %d refuses the right token", tc.op)
		}
	}
	for name, bad := range bad(token.Read) {
		if _, err := r.visibleLength(bad); rpc.ClassOf(err) != rpc.InvalidToken {
			t.Errorf("the visible length with the token %q: %v", name, err)
		}
	}
	if n, err := r.visibleLength(r.grant(block, token.Read)); n != 700 {
		t.Errorf("%d bytes are visible: %v", n, err)
	}
}

func TestPlainStreamsAreRefusedUnderEncryption(t *testing.T) {
	r := newRig(t, func(s *api.Spec) { s.Security.Encrypt = true })
	if err := r.create(); err == nil || !strings.Contains(err.Error(), "needs block streams to be encrypted") {
		t.Errorf("got %v", err)
	}
	// The first key is one that the DataNode has dropped.
	r.dialer.Key = func(_ context.Context, fresh bool) (*hdfspb.DataEncryptionKeyProto, error) {
		if !fresh {
			return token.NewKey(0).EncryptionKey(poolID, time.Now()), nil
		}
		return r.key.EncryptionKey(poolID, time.Now()), nil
	}
	if must(t, r.create(packet(0, 700))); !r.has(1, text[:700]) {
		t.Error("the data did not arrive")
	}
}

func TestBadRequests(t *testing.T) {
	r := newRig(t)
	damaged := packet(512, 700)
	damaged.Data[0] ^= 1
	if refusal, ok := errors.AsType[*transfer.Refusal](r.create(packet(0, 512), damaged)); !ok || refusal.Status != hdfspb.Status_ERROR_CHECKSUM {
		t.Errorf("a damaged packet: %v", refusal)
	}
	write := r.grant(block, token.Write)
	if r.write(writeOp(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_STREAMING_RECOVERY, write, 512, 2), packet(100, 100)) == nil {
		t.Error("a block ended before its replica does")
	}
	unchecked := writeOp(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_STREAMING_RECOVERY, write, 512, 3)
	unchecked.RequestedChecksum.Type = hdfspb.ChecksumTypeProto_CHECKSUM_NULL.Enum()
	beyond := &hdfspb.OpReadBlockProto{Header: header(1, r.grant(block, token.Read)), Offset: new(uint64(1)), Len: new(uint64(1<<64 - 1))}
	if r.ask(transfer.OpWrite, unchecked) != hdfspb.Status_ERROR || r.ask(transfer.OpRead, beyond) != hdfspb.Status_ERROR {
		t.Error("a write without checksums, or a read beyond the end, was taken")
	}
	if got := r.ask(87, beyond); got != hdfspb.Status_ERROR_UNSUPPORTED {
		t.Errorf("an unknown opcode: %v", got)
	}
	if !r.has(2, text[:512]) {
		t.Error("the good bytes were lost")
	}
}

// These are ways of clients other than Howdah's.
func TestCloseRecoveryAndAppendUnderTheSameStamp(t *testing.T) {
	r := newRig(t)
	write := r.grant(block, token.Write)
	must(t, r.create(packet(0, 100), packet(0, 600)))
	if got := r.ask(transfer.OpWrite, writeOp(hdfspb.OpWriteBlockProto_PIPELINE_CLOSE_RECOVERY, write, 600, 2)); got != hdfspb.Status_SUCCESS {
		t.Fatal(got)
	}
	must(t, r.write(writeOp(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND, write, 600, 2), packet(600, 1000), packet(1000, 1000)))
	if !r.has(2, text) {
		t.Error("the replica differs")
	}
}

func TestHeartbeatsAndGapsInSequenceNumbers(t *testing.T) {
	r := newRig(t)
	nodes := []*hdfspb.DatanodeInfoProto{r.node}
	conn, err := r.dialer.StartWrite(t.Context(), writeOp(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE, r.grant(block, token.Write), 0, 0), nodes)
	must(t, err)
	defer conn.Close()
	heartbeat, data, last := packet(0, 0), packet(0, 700), packet(700, 700)
	heartbeat.Seqno, heartbeat.Last, data.Seqno, last.Seqno = transfer.HeartbeatSeqno, false, 1, 5
	for _, p := range []*transfer.Packet{heartbeat, data, heartbeat, last} {
		must(t, conn.SendPacket(p))
		if err := conn.ReadAck(p.Seqno, nodes); err != nil {
			t.Fatal(err)
		}
	}
	if !r.has(1, text[:700]) {
		t.Error("the replica differs")
	}
}

// Otherwise its replicas would go on counting, and real ones be removed as surplus.
func TestADataNodeStopsWhenAFolderVanishes(t *testing.T) {
	r := newRig(t)
	host := r.Spec.Hosts[0]
	r.Stop(host.Name, api.DataNode)
	exit := make(chan error, 1)
	r.Start(api.DataNode, func(ctx context.Context, env *daemon.Env) error {
		exit <- datanode.Run(ctx, env)
		return nil
	})
	must(t, r.create(packet(0, 700), packet(700, 700)))
	must(t, os.RemoveAll(filepath.Join(host.DataDirs[0], r.Deployment.ClusterId)))
	daemontest.Eventually(t, "it stops", func() bool { return len(exit) > 0 })
	if err := <-exit; err == nil || !strings.Contains(err.Error(), host.DataDirs[0]) {
		t.Errorf("it stopped with %v", err)
	}
}

func TestADeposedLeaderRemovesNothing(t *testing.T) {
	r := newRig(t)
	must(t, r.create(packet(0, 700), packet(700, 700)))
	purge := &storagepb.Command_Purge{Purge: &storagepb.Purge{Blocks: []uint64{block}}}
	r.order(&storagepb.Command{Term: 6})
	if result := r.order(&storagepb.Command{Term: 5, Action: purge}); result.Error == "" || !r.has(1, text[:700]) {
		t.Errorf("an order from term 5 was carried out: %v", result)
	}
	if result := r.order(&storagepb.Command{Term: 6, Action: purge}); result.Error != "" || r.has(1, text[:700]) {
		t.Errorf("an order from term 6 was not carried out: %v", result)
	}
}
