package namenode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/consensus"
	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/pki"
	"github.com/howdah-project/howdah/internal/port"
)

const (
	delegationLifetime = 30 * 24 * time.Hour
	blockTokenLifetime = 10 * time.Hour
	// A key signs for rotateEvery, and is accepted for keepKeys after that.
	rotateEvery = 24 * time.Hour
	keepKeys    = delegationLifetime + rotateEvery
)

// A keySet is the block pool and the token keys, as of one moment.
type keySet struct {
	pool  string
	rings *statepb.KeyRings
}

func signer(ring []*statepb.Key) token.Key {
	k := namespace.SigningKey(ring)
	return token.Key{ID: k.Id, Secret: k.Secret}
}

func (k *keySet) forDataNodes() *storagepb.Keys {
	ring := k.rings.Block
	keys := &storagepb.Keys{Version: k.rings.Version, Current: signer(ring).ID}
	for _, key := range ring {
		keys.Keys = append(keys.Keys, &storagepb.Key{Id: key.Id, Secret: key.Secret})
	}
	return keys
}

// rotateKeys makes the first keys, or the next ones if they are due.
func (n *nameNode) rotateKeys(ctx context.Context) error {
	count := 2
	if keys := n.keys.Load(); keys != nil {
		if time.Since(time.UnixMilli(keys.rings.Rotated)).Abs() < rotateEvery {
			return nil
		}
		count = 1
	}
	op := &statepb.RotateKeys{DropBefore: time.Now().Add(-keepKeys).UnixMilli()}
	for range count {
		op.Delegation, op.Block = append(op.Delegation, token.NewKey(0).Secret), append(op.Block, token.NewKey(0).Secret)
	}
	if _, err := n.propose(ctx, &statepb.Command{Op: &statepb.Command_RotateKeys{RotateKeys: op}}); err != nil {
		return fmt.Errorf("rotate the token keys: %w", err)
	}
	return nil
}

// issue makes a delegation token. Only its cancellation is ever stored.
func (n *nameNode) issue(ctx context.Context, owner, renewer string, expires time.Time) (token.Token, error) {
	if err := cmp.Or(namespace.CheckLabel("user name", owner), namespace.CheckLabel("renewer", renewer), n.group.AwaitLeader(ctx)); err != nil {
		return token.Token{}, err
	}
	key := signer(n.keys.Load().rings.Delegation)
	id := token.Delegation{Owner: owner, Renewer: renewer, Issued: time.Now(), MaxDate: expires, Sequence: uint32(rand.Int32()), KeyID: key.ID}
	return key.Issue(token.KindHDFS, id.Marshal()), nil
}

// IssueToken implements api.TokenServiceHandler.
func (n *nameNode) IssueToken(ctx context.Context, req *api.IssueTokenRequest) (*api.IssuedToken, error) {
	caller := port.Caller(ctx)
	owner := cmp.Or(req.User, caller.User)
	if caller.Role == pki.User && owner != caller.User {
		return nil, connect.NewError(connect.CodePermissionDenied, fmt.Errorf("%s may not get a token for %q", caller.User, owner))
	}
	if owner == "" {
		return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("name the user whom the token is for"))
	}
	expires := time.Now().Add(delegationLifetime)
	t, err := n.issue(ctx, owner, "", expires)
	if namespace.ReasonOf(err) != 0 {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	if err != nil {
		return nil, consensus.ConnectError(err)
	}
	return &api.IssuedToken{Identifier: t.Identifier, Password: t.Password, Kind: t.Kind, ExpiresUnixMs: expires.UnixMilli()}, nil
}

// inspect returns what an identifier says and the key that would have signed
// it, unless it has run out or was cancelled.
func (n *nameNode) inspect(ctx context.Context, identifier []byte) (id token.Delegation, key token.Key, err error) {
	if id, err = token.ParseDelegation(identifier); err != nil {
		return id, key, rpc.Errorf(rpc.InvalidToken, "the token is malformed: %v", err)
	}
	const remedy = `get a new one with eval "$(howdah env)"`
	if time.Now().After(id.MaxDate) {
		return id, key, rpc.Errorf(rpc.InvalidToken, "the token expired on %s: %s", id.MaxDate.UTC().Format(time.DateTime+" MST"), remedy)
	}
	err = n.hope(ctx, func(v namespace.View) error {
		if cancelled, err := v.Cancelled(identifier, id.MaxDate.UnixMilli()); err != nil {
			return err
		} else if cancelled {
			return rpc.Errorf(rpc.InvalidToken, "the token was cancelled: %s", remedy)
		}
		for _, k := range n.ns.Keys().Delegation {
			if key = (token.Key{ID: k.Id, Secret: k.Secret}); k.Id == id.KeyID {
				return nil
			}
		}
		return rpc.Errorf(rpc.InvalidToken, "the token is not from this cluster: %s", remedy)
	})
	return id, key, err
}

// authenticate lets a client in on a follower too. Java logs a stack trace if it
// is sent away during SASL, and nothing if it is by the answer to a call.
func (n *nameNode) authenticate(ctx context.Context, identifier []byte) (user string, password []byte, err error) {
	id, key, err := n.inspect(ctx, identifier)
	if err != nil {
		return "", nil, exception(err)
	}
	return id.Owner, key.Sign(token.KindHDFS, identifier), nil
}

// entrusted returns what a token says, if it is valid and the caller is its
// owner, its renewer or the superuser.
func (n *nameNode) entrusted(ctx context.Context, p *commonpb.TokenProto) (token.Delegation, error) {
	id, key, err := n.inspect(ctx, p.GetIdentifier())
	if err != nil {
		return id, err
	}
	if !key.Signed(token.KindHDFS, token.FromProto(p)) {
		return id, rpc.Errorf(rpc.InvalidToken, "the token's password is wrong")
	}
	if caller := n.caller(ctx); caller.User != id.Owner && caller.User != id.Renewer && !caller.Superuser {
		return id, rpc.Errorf(rpc.AccessControl, "%s is neither the token's owner nor its renewer", caller.User)
	}
	return id, nil
}

func (n *nameNode) getDelegationToken(ctx context.Context, req *commonpb.GetDelegationTokenRequestProto) (*commonpb.GetDelegationTokenResponseProto, error) {
	caller, expires := rpc.CallerOf(ctx), time.Now().Add(delegationLifetime)
	if caller.Token != nil {
		// A token must not be able to outlive itself.
		parent, _, err := n.inspect(ctx, caller.Token)
		if err != nil {
			return nil, err
		}
		expires = parent.MaxDate
	}
	t, err := n.issue(ctx, caller.User, req.GetRenewer(), expires)
	return &commonpb.GetDelegationTokenResponseProto{Token: t.Proto()}, err
}

// renewDelegationToken only checks the token, which is valid for its whole life.
func (n *nameNode) renewDelegationToken(ctx context.Context, req *commonpb.RenewDelegationTokenRequestProto) (*commonpb.RenewDelegationTokenResponseProto, error) {
	id, err := n.entrusted(ctx, req.Token)
	return &commonpb.RenewDelegationTokenResponseProto{NewExpiryTime: new(uint64(id.MaxDate.UnixMilli()))}, err
}

func (n *nameNode) cancelDelegationToken(ctx context.Context, req *commonpb.CancelDelegationTokenRequestProto) (*commonpb.CancelDelegationTokenResponseProto, error) {
	id, err := n.entrusted(ctx, req.Token)
	if err != nil {
		return nil, err
	}
	op := &statepb.CancelToken{Identifier: req.Token.Identifier, Expires: id.MaxDate.UnixMilli()}
	_, err = n.write(ctx, &statepb.Command{Op: &statepb.Command_CancelToken{CancelToken: op}})
	return new(commonpb.CancelDelegationTokenResponseProto), err
}

func (n *nameNode) getDataEncryptionKey(ctx context.Context, _ *hdfspb.GetDataEncryptionKeyRequestProto) (*hdfspb.GetDataEncryptionKeyResponseProto, error) {
	if err := n.group.AwaitLeader(ctx); err != nil {
		return nil, err
	}
	keys := n.keys.Load()
	key := signer(keys.rings.Block).EncryptionKey(keys.pool, time.Now().Add(blockTokenLifetime))
	return &hdfspb.GetDataEncryptionKeyResponseProto{DataEncryptionKey: key}, nil
}
