package datanode

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/howdah-project/howdah/daemons/datanode/internal/store"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

const (
	// idleTimeout is how long a connection is kept for its next request.
	idleTimeout = 30 * time.Second
	// streamTimeout is how long a reader may pause, and a writer go without a heartbeat.
	streamTimeout = 3 * time.Minute
)

// serve tells from a connection's first bytes which protocol it speaks.
func (d *dataNode) serve(ctx context.Context, raw net.Conn) {
	first := make([]byte, len(rpc.Magic))
	if raw.SetReadDeadline(time.Now().Add(idleTimeout)) != nil {
		return
	}
	if _, err := io.ReadFull(raw, first); err != nil {
		return
	}
	if string(first) == rpc.Magic {
		d.rpc.ServeConn(ctx, raw, bufio.NewReader(io.MultiReader(bytes.NewReader(first), raw)))
		return
	}
	_, private := raw.(*tls.Conn)
	var conn *transfer.Conn
	var err error
	if string(first) == transfer.EncryptionMagic {
		conn = transfer.NewConn(raw, nil, idleTimeout)
		err = conn.AcceptEncryption(d.keysOf)
	} else if conn = transfer.NewConn(raw, first, idleTimeout); d.encrypt && !private {
		err = refuse(conn, errors.New("this cluster needs block streams to be encrypted"))
	}
	for err == nil {
		err = d.serveRequest(ctx, conn)
	}
	if _, expected := errors.AsType[hangUp](err); !expected && ctx.Err() == nil {
		d.log.Warn("a block stream failed", "client", raw.RemoteAddr(), "error", err)
	}
}

// A hangUp ends a connection in a way that is not worth a line in the log.
type hangUp struct{ error }

// A request is an operation on a block, with a token that allows it.
type request struct {
	*transfer.Conn
	pool         *pool
	block, stamp uint64
}

// serveRequest returns nil if the connection may carry another.
func (d *dataNode) serveRequest(ctx context.Context, conn *transfer.Conn) error {
	conn.Timeout = idleTimeout
	op, err := conn.ReadOp()
	if errors.Is(err, transfer.ErrVersion) {
		return refuse(conn, err)
	}
	if err != nil {
		return hangUp{err}
	}
	d.transfers.Add(1)
	defer d.transfers.Add(-1)

	var header *hdfspb.BaseHeaderProto
	var access token.Access
	var run func(request) error
	switch op {
	case transfer.OpRead:
		var m hdfspb.OpReadBlockProto
		err = conn.Read(&m)
		header, access, run = m.Header.GetBaseHeader(), token.Read, func(r request) error { return d.read(ctx, r, &m) }
	case transfer.OpChecksum:
		var m hdfspb.OpBlockChecksumProto
		err = conn.Read(&m)
		header, access, run = m.Header, token.Read, func(r request) error { return d.checksum(ctx, r, &m) }
	case transfer.OpWrite:
		var m hdfspb.OpWriteBlockProto
		err = conn.Read(&m)
		header, access, run = m.Header.GetBaseHeader(), token.Write, func(r request) error { return d.write(ctx, r, &m) }
		if isCopy(m.GetStage()) {
			access = token.Replace // Only DataNodes grant this, to each other.
		}
	case transfer.OpTransfer:
		var m hdfspb.OpTransferBlockProto
		err = conn.Read(&m)
		header, access, run = m.Header.GetBaseHeader(), token.Copy, func(r request) error { return d.copyOnRequest(ctx, r, m.Targets) }
	default:
		err = fmt.Errorf("opcode %d of the data transfer protocol: %w", op, errors.ErrUnsupported)
	}
	if err != nil {
		return refuse(conn, err)
	}
	r := request{Conn: conn, block: header.Block.GetBlockId(), stamp: header.Block.GetGenerationStamp()}
	if r.pool, err = d.authorize(header, access); err != nil {
		return refuse(conn, err)
	}
	conn.Timeout = streamTimeout
	if err := run(r); err != nil {
		return fmt.Errorf("block %d: %w", r.block, err)
	}
	return nil
}

// A deniedError makes a client fetch a new block token.
type deniedError struct{ error }

func (d *dataNode) authorize(header *hdfspb.BaseHeaderProto, access token.Access) (*pool, error) {
	p, err := d.pool(header.Block.GetPoolId())
	if err != nil {
		return nil, err
	}
	grant, err := p.keys.Load().VerifyBlock(token.FromProto(header.Token))
	if err == nil {
		err = grant.Allows(p.id, header.Block.GetBlockId(), access, time.Now())
	}
	if err != nil {
		return nil, deniedError{err}
	}
	return p, nil
}

// success is the answer to a request that goes ahead. Some clients hang on a
// message as short as the status alone.
func success() *hdfspb.BlockOpResponseProto {
	return &hdfspb.BlockOpResponseProto{Status: hdfspb.Status_SUCCESS.Enum(), FirstBadLink: new("")}
}

// refuse answers a request with the reason, which it returns.
func refuse(conn *transfer.Conn, reason error) error { return refuseFor(conn, "", reason) }

// refuseFor also names the node further down the pipeline that is at fault.
func refuseFor(conn *transfer.Conn, badLink string, reason error) error {
	if conn.Send(&hdfspb.BlockOpResponseProto{Status: new(statusOf(reason)), FirstBadLink: &badLink, Message: new(reason.Error())}) == nil {
		conn.Linger()
	}
	return reason
}

func statusOf(err error) hdfspb.Status {
	if _, denied := errors.AsType[deniedError](err); denied {
		return hdfspb.Status_ERROR_ACCESS_TOKEN
	}
	if r, ok := errors.AsType[*transfer.Refusal](err); ok {
		return r.Status
	}
	switch {
	case err == nil:
		return hdfspb.Status_SUCCESS
	case errors.Is(err, transfer.ErrChecksum):
		return hdfspb.Status_ERROR_CHECKSUM
	case errors.Is(err, store.ErrExists):
		return hdfspb.Status_ERROR_EXISTS
	case errors.Is(err, errors.ErrUnsupported):
		return hdfspb.Status_ERROR_UNSUPPORTED
	}
	return hdfspb.Status_ERROR
}

// newRPCServer serves ClientDatanodeProtocol, to holders of a block token.
func (d *dataNode) newRPCServer() *rpc.Server {
	s := rpc.NewServer(rpc.ServerConfig{RequirePrivacy: d.encrypt, Log: d.log, Authenticate: d.authenticate})
	rpc.Handle(s, hdfspb.ClientDatanodeProtocol, "getReplicaVisibleLength", d.visibleLength)
	return s
}

func (d *dataNode) authenticate(_ context.Context, identifier []byte) (string, []byte, error) {
	grant, keyID, err := token.ParseBlock(identifier)
	if err != nil {
		return "", nil, err
	}
	key, err := d.keysOf(grant.Pool).Find(keyID)
	if err != nil {
		return "", nil, err
	}
	return grant.User, key.Sign(token.KindBlock, identifier), nil
}

func (d *dataNode) visibleLength(ctx context.Context, req *hdfspb.GetReplicaVisibleLengthRequestProto) (*hdfspb.GetReplicaVisibleLengthResponseProto, error) {
	b := req.Block
	grant, _, err := token.ParseBlock(rpc.CallerOf(ctx).Token)
	if err == nil {
		err = grant.Allows(b.GetPoolId(), b.GetBlockId(), token.Read, time.Now())
	}
	if err != nil {
		return nil, rpc.Errorf(rpc.InvalidToken, "%v", err)
	}
	p, err := d.pool(b.GetPoolId())
	if err != nil {
		return nil, err
	}
	length, err := p.Visible(b.GetBlockId(), b.GetGenerationStamp())
	if errors.Is(err, store.ErrNotFound) {
		return nil, rpc.Errorf(rpc.ReplicaNotFound, "block %d: %v", b.GetBlockId(), err)
	}
	return &hdfspb.GetReplicaVisibleLengthResponseProto{Length: new(uint64(length))}, err
}
