package rpc

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
	"github.com/howdah-project/howdah/internal/hadoop/sasl"
)

const (
	handshakeTimeout = 30 * time.Second

	methodToken  = "TOKEN"
	methodSimple = "SIMPLE"
	digestMD5    = "DIGEST-MD5"
)

func unauthorized(callID int32, reason error) error {
	return &refusal{callID, commonpb.RpcResponseHeaderProto_FATAL_UNAUTHORIZED, reason}
}

// handshake reads all that precedes the first call, and settles c.peer.
func (c *serverConn) handshake(ctx context.Context) error {
	if err := c.conn.SetReadDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	var hello [len(Magic) + 3]byte
	if _, err := io.ReadFull(c.reader.r, hello[:]); err != nil {
		return err
	}
	if string(hello[:4]) != Magic || hello[4] != version {
		return &refusal{-1, commonpb.RpcResponseHeaderProto_FATAL_VERSION_MISMATCH,
			Errorf(ServerFault, "this port speaks version %d of Hadoop RPC, and the client sent %q", version, hello[:5])}
	}
	c.peer.Address = c.conn.RemoteAddr()
	_, c.peer.Private = c.conn.(*tls.Conn)
	if hello[6] == authSASL {
		if err := c.negotiate(ctx); err != nil {
			return err
		}
	}
	var connection commonpb.IpcConnectionContextProto
	if err := c.expect(contextCallID, &connection); err != nil {
		return err
	}
	if c.peer.Token != nil {
		return nil
	}
	c.peer.User = connection.GetUserInfo().GetEffectiveUser()
	if reason := c.objectToSimple(); reason != nil {
		return unauthorized(c.firstCallID(), reason)
	}
	if c.peer.User == "" {
		return unauthorized(c.firstCallID(), Errorf(AccessControl, "the client named no user"))
	}
	return nil
}

func (c *serverConn) objectToSimple() error {
	switch {
	case !c.config.AllowSimple:
		return Errorf(AccessControl, `this cluster needs a token, and the client has none: run eval "$(howdah env)" first, which sets HADOOP_TOKEN_FILE_LOCATION`)
	case c.config.RequirePrivacy && !c.peer.Private:
		return Errorf(AccessControl, `this cluster needs encryption, which a client without a token cannot give: run eval "$(howdah env)" first`)
	}
	return nil
}

// firstCallID waits for the first call. Some clients show a refusal only if it
// carries that call's id.
func (c *serverConn) firstCallID() int32 {
	size, err := c.reader.size(MaxRequest)
	if err != nil {
		return -1
	}
	var header commonpb.RpcRequestHeaderProto
	if f, err := c.reader.body(min(size, maxHandshake)); err != nil || f.next(&header) != nil {
		return -1
	}
	return header.GetCallId()
}

// expect reads a frame of the handshake.
func (c *serverConn) expect(callID int32, m proto.Message) error {
	f, err := c.reader.read(maxHandshake)
	if err != nil {
		return err
	}
	var header commonpb.RpcRequestHeaderProto
	if f.next(&header) != nil || header.GetCallId() != callID || f.next(m) != nil {
		return malformed(errors.New("the handshake is out of order"))
	}
	return nil
}

func (c *serverConn) negotiate(ctx context.Context) error {
	var m commonpb.RpcSaslProto
	if err := c.expect(saslCallID, &m); err != nil {
		return err
	}
	if m.GetState() != commonpb.RpcSaslProto_NEGOTIATE {
		return malformed(errors.New("SASL must begin with NEGOTIATE"))
	}
	offer := []sasl.QOP{sasl.Auth, sasl.Integrity, sasl.Privacy}
	if c.config.RequirePrivacy && !c.peer.Private {
		offer = []sasl.QOP{sasl.Privacy}
	}
	exchange := sasl.NewServer(saslRealm, saslURI, offer...)
	m.Auths = []*commonpb.RpcSaslProto_SaslAuth{{
		Method: new(methodToken), Mechanism: new(digestMD5), Protocol: new(""), ServerId: new(saslRealm), Challenge: exchange.Challenge(),
	}}
	if c.objectToSimple() == nil {
		m.Auths = append(m.Auths, &commonpb.RpcSaslProto_SaslAuth{Method: new(methodSimple), Mechanism: new("")})
	}
	header := successHeader(saslCallID)
	if err := c.writer.send(false, MaxResponse, header, &m); err != nil {
		return err
	}
	if err := c.expect(saslCallID, &m); err != nil {
		return err
	}
	if m.GetState() != commonpb.RpcSaslProto_INITIATE || len(m.Auths) != 1 {
		return malformed(errors.New("SASL must go on with INITIATE and one method"))
	}
	if m.Auths[0].GetMethod() == methodSimple {
		return nil // The context follows at once, and is judged like any without a token.
	}

	proof, layer, err := exchange.Verify(m.Token, func(name string) (string, error) { return c.lookUp(ctx, name) })
	if err != nil {
		if ClassOf(err) == "" {
			err = Errorf(InvalidToken, "the token is not valid: %v", err)
		}
		return unauthorized(saslCallID, err)
	}
	if err := c.writer.send(false, MaxResponse, header, &commonpb.RpcSaslProto{State: commonpb.RpcSaslProto_SUCCESS.Enum(), Token: proof}); err != nil {
		return err
	}
	if layer != nil {
		c.reader = c.reader.unwrapped(layer, new(commonpb.RpcRequestHeaderProto), MaxRequest)
		c.writer.layer, c.writer.wrapHeader = layer, header
		c.peer.Private = c.peer.Private || layer.Private()
	}
	return nil
}

// lookUp returns the SASL password for a SASL user name. It notes who the peer
// claims to be; if the claim is false, the connection ends before any call.
func (c *serverConn) lookUp(ctx context.Context, name string) (string, error) {
	identifier, err := base64.StdEncoding.DecodeString(name)
	if err != nil || len(identifier) == 0 {
		return "", errors.New("its identifier is malformed")
	}
	if c.config.Authenticate == nil {
		return "", errors.New("this server takes no tokens")
	}
	user, password, err := c.config.Authenticate(ctx, identifier)
	if err != nil {
		return "", err
	}
	c.peer.User, c.peer.Token = user, identifier
	return base64.StdEncoding.EncodeToString(password), nil
}
