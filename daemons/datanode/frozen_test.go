package datanode_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// frozenNode returns a DataNode that accepts one write, and from then on
// neither reads nor answers nor hangs up.
func (r *rig) frozenNode() *hdfspb.DatanodeInfoProto {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(r.t, err)
	var server sync.WaitGroup
	r.t.Cleanup(func() {
		listener.Close()
		server.Wait()
	})
	server.Go(func() {
		raw, err := listener.Accept()
		if err != nil {
			return
		}
		conn := transfer.NewConn(raw, nil, time.Minute)
		defer conn.Close()
		_, err = conn.ReadOp()
		if err = errors.Join(err, conn.Read(new(hdfspb.OpWriteBlockProto)), conn.Send(&hdfspb.BlockOpResponseProto{Status: hdfspb.Status_SUCCESS.Enum()})); err != nil {
			r.t.Error(err)
		}
		<-r.t.Context().Done()
	})
	node := proto.CloneOf(r.node)
	node.Id.IpAddr, node.Id.XferPort = new("127.0.0.1"), new(uint32(listener.Addr().(*net.TCPAddr).Port))
	return node
}

// The node before a frozen one is silent for just as long, and must not take the blame.
func TestAFrozenNodeIsNamedWithinSeconds(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	var writers sync.WaitGroup
	defer writers.Wait()
	id := uint64(block)
	// The larger packet does not fit the sockets' buffers, so sending it blocks.
	for _, size := range []int{512, 15 << 20} {
		for _, nodes := range [][]*hdfspb.DatanodeInfoProto{{r.frozenNode()}, {r.node, r.frozenNode()}} {
			id++
			op := writeOp(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE, r.grant(id, token.Write), 0, 0)
			op.Header.BaseHeader.Block.BlockId = new(id)
			pipeline, err := r.dialer.OpenPipeline(ctx, op, nodes)
			must(t, err)
			writers.Go(func() {
				p := transfer.NewPacket(sum, 0, size)
				p.Data = p.Data[:size]
				p.Seal(sum)
				err := errors.Join(pipeline.Send(p), pipeline.Wait())
				if bad, ok := errors.AsType[*transfer.NodeError](err); !ok || bad.Index != len(nodes)-1 || ctx.Err() != nil {
					t.Errorf("%d bytes to %d nodes, the last one frozen: %v (context: %v)", size, len(nodes), err, ctx.Err())
				}
				if acked, rest := pipeline.Abort(); acked != 0 || len(rest) != 1 {
					t.Errorf("%d bytes are acknowledged and %d packets are left to send again", acked, len(rest))
				}
			})
		}
	}
}
