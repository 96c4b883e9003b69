package resourcemanager

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/consensus"
	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/port"
	"github.com/howdah-project/howdah/internal/yarn"
)

const delegationLife = 30 * 24 * time.Hour

// nextTerm carries the keys over, and makes them for the first leader.
func nextTerm(last *computepb.Term, now time.Time) *computepb.Term {
	term := &computepb.Term{
		Epoch: last.Epoch + 1, Timestamp: max(now.UnixMilli(), last.Timestamp+1),
		ClientKeys: last.ClientKeys, NodeKeys: last.NodeKeys,
	}
	if last.Epoch == 0 {
		term.ClientKeys = []*computepb.Key{{Id: 1, Secret: token.NewKey(1).Secret}}
		term.NodeKeys = []*computepb.Key{{Id: 1, Secret: token.NewKey(1).Secret}}
	}
	return term
}

func newest(keys []*computepb.Key) *computepb.Key { return keys[len(keys)-1] }

func issue(key *computepb.Key, kind, service string, identifier proto.Message) token.Token {
	data, _ := proto.Marshal(identifier) // It has no required field.
	t := key.Token().Issue(kind, data)
	t.Service = service
	return t
}

func masterToken(term *computepb.Term, id yarn.AttemptID) token.Token {
	key := newest(term.ClientKeys)
	return issue(key, token.KindAMRM, "", &yarnpb.AMRMTokenIdentifierProto{AppAttemptId: id.Proto(), KeyId: &key.Id})
}

func nodeToken(term *computepb.Term, id yarn.AttemptID, n *node, user string) *commonpb.TokenProto {
	key := newest(term.NodeKeys)
	return issue(key, token.KindNM, n.endpoint, &yarnpb.NMTokenIdentifierProto{
		AppAttemptId: id.Proto(), NodeId: n.info.Id, AppSubmitter: &user, KeyId: &key.Id,
	}).Proto()
}

func containerToken(term *computepb.Term, k *container, user string) *commonpb.TokenProto {
	key := newest(term.NodeKeys)
	return issue(key, token.KindContainer, k.node.endpoint, &yarnpb.ContainerTokenIdentifierProto{
		ContainerId: k.id.Proto(), NmHostAddr: &k.node.endpoint, AppSubmitter: &user, MasterKeyId: &key.Id,
		Resource: resourceProto(k.grant.Size), Priority: &yarnpb.PriorityProto{Priority: &k.grant.Priority},
		ExpiryTimeStamp: new(k.created.Add(containerExpiry).UnixMilli()),
	}).Proto()
}

// bearer is whom a token stands for: a user or an ApplicationMaster.
type bearer struct {
	kind    string
	key     int32
	user    string
	attempt yarn.AttemptID
}

// readBearer tells the two kinds apart by a field that only one has. A
// signature covers the kind, so neither can pass for the other.
func readBearer(identifier []byte, now time.Time) (bearer, error) {
	var user yarnpb.YARNDelegationTokenIdentifierProto
	if proto.Unmarshal(identifier, &user) == nil && user.MaxDate != nil {
		if end := time.UnixMilli(user.GetMaxDate()); now.After(end) {
			return bearer{}, rpc.Errorf(rpc.InvalidToken, "the token expired on %s; `howdah env` gets a new one", end.UTC().Format(time.DateOnly))
		}
		return bearer{kind: token.KindRM, key: user.GetMasterKeyId(), user: user.GetOwner()}, nil
	}
	var master yarnpb.AMRMTokenIdentifierProto
	if proto.Unmarshal(identifier, &master) != nil || master.AppAttemptId == nil {
		return bearer{}, errors.New("the token is not a ResourceManager's")
	}
	id := yarn.AttemptIDOf(master.AppAttemptId)
	return bearer{kind: token.KindAMRM, key: master.GetKeyId(), user: id.String(), attempt: id}, nil
}

func (s *server) authenticate(ctx context.Context, identifier []byte) (string, []byte, error) {
	l, err := s.leading(ctx, s.group.AwaitLeader)
	if err != nil {
		return "", nil, standby(err)
	}
	b, err := readBearer(identifier, time.Now())
	if err != nil {
		return "", nil, err
	}
	key, err := computepb.FindKey(l.term.ClientKeys, b.key)
	if err != nil {
		return "", nil, err
	}
	return b.user, key.Sign(b.kind, identifier), nil
}

// callerOf returns who makes a call, if its token is of the kind that the protocol takes.
func callerOf(ctx context.Context, kind string) (bearer, error) {
	caller := rpc.CallerOf(ctx)
	b := bearer{kind: token.KindRM, user: caller.User} // by simple authentication
	if caller.Token != nil {
		var err error
		if b, err = readBearer(caller.Token, time.Now()); err != nil {
			return bearer{}, err
		}
	}
	if b.kind != kind {
		return bearer{}, rpc.Errorf(rpc.AccessControl, "this call needs a token of the kind %s", kind)
	}
	return b, nil
}

// IssueToken implements api.TokenServiceHandler.
func (s *server) IssueToken(ctx context.Context, request *api.IssueTokenRequest) (*api.IssuedToken, error) {
	user := port.Caller(ctx).User
	if request.User != "" && request.User != user {
		return nil, connect.NewError(connect.CodePermissionDenied, fmt.Errorf("%s cannot get a token for %s", user, request.User))
	}
	l, err := s.leading(ctx, s.group.AwaitLeader)
	if err != nil {
		return nil, consensus.ConnectError(err)
	}
	key, now := newest(l.term.ClientKeys), time.Now()
	expires := now.Add(delegationLife).UnixMilli()
	t := issue(key, token.KindRM, "", &yarnpb.YARNDelegationTokenIdentifierProto{
		Owner: &user, IssueDate: new(now.UnixMilli()), MaxDate: &expires, SequenceNumber: new(rand.Int32()), MasterKeyId: &key.Id,
	})
	return &api.IssuedToken{Identifier: t.Identifier, Password: t.Password, Kind: t.Kind, ExpiresUnixMs: expires}, nil
}
