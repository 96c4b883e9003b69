package nodemanager

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/internal/yarn/shuffle"
)

// keyWait is how long a NodeManager that has just started holds a call for the keys.
const keyWait = 2 * time.Second

func (m *manager) key(ctx context.Context, id int32) (token.Key, error) {
	ctx, cancel := context.WithTimeout(ctx, keyWait)
	defer cancel()
	keys, err := m.keys.Await(ctx, func(keys []*computepb.Key) bool { return len(keys) > 0 })
	if err != nil {
		return token.Key{}, rpc.Errorf(rpc.Retriable, "the NodeManager waits for %s", waitingForManager)
	}
	return computepb.FindKey(keys, id)
}

// authenticate accepts the NodeManager tokens that were made for this node.
func (m *manager) authenticate(ctx context.Context, identifier []byte) (string, []byte, error) {
	var id yarnpb.NMTokenIdentifierProto
	if proto.Unmarshal(identifier, &id) != nil || yarn.Endpoint(id.NodeId) != yarn.Endpoint(m.info.Id) {
		return "", nil, errors.New("the token is not for this NodeManager")
	}
	key, err := m.key(ctx, id.GetKeyId())
	if err != nil {
		return "", nil, err
	}
	return id.GetAppSubmitter(), key.Sign(token.KindNM, identifier), nil
}

// checkOwner refuses a container of another application than the caller's.
func checkOwner(ctx context.Context, container *yarnpb.ContainerIdProto) error {
	var caller yarnpb.NMTokenIdentifierProto
	if err := proto.Unmarshal(rpc.CallerOf(ctx).Token, &caller); err != nil {
		return err
	}
	if id, own := yarn.ContainerIDOf(container), yarn.AttemptIDOf(caller.AppAttemptId); id.Attempt.App != own.App {
		return fmt.Errorf("%v does not belong to %v", id, own.App)
	}
	return nil
}

// readGrant returns what a container token says, and an error unless it holds here and now.
func (m *manager) readGrant(ctx context.Context, t *commonpb.TokenProto) (*yarnpb.ContainerTokenIdentifierProto, error) {
	grant := &yarnpb.ContainerTokenIdentifierProto{}
	if err := proto.Unmarshal(t.GetIdentifier(), grant); err != nil {
		return grant, fmt.Errorf("read the container's token: %w", err)
	}
	key, err := m.key(ctx, grant.GetMasterKeyId())
	switch {
	case err != nil:
	case !key.Signed(token.KindContainer, token.FromProto(t)):
		err = errors.New("the container's token is not signed by the ResourceManager")
	case grant.GetNmHostAddr() != yarn.Endpoint(m.info.Id):
		err = fmt.Errorf("the container was granted on %s", grant.GetNmHostAddr())
	case time.Now().UnixMilli() > grant.GetExpiryTimeStamp():
		err = errors.New("the container's token has expired; check that the hosts' clocks agree")
	}
	return grant, err
}

func refused(id *yarnpb.ContainerIdProto, err error) *yarnpb.ContainerExceptionMapProto {
	return &yarnpb.ContainerExceptionMapProto{ContainerId: id, Exception: &yarnpb.SerializedExceptionProto{
		ClassName: new(rpc.YarnException), Message: new(err.Error()),
	}}
}

func (m *manager) startContainers(ctx context.Context, request *yarnpb.StartContainersRequestProto) (*yarnpb.StartContainersResponseProto, error) {
	response := &yarnpb.StartContainersResponseProto{ServicesMetaData: []*yarnpb.StringBytesMapProto{
		{Key: new(shuffle.Service), Value: binary.BigEndian.AppendUint32(nil, uint32(m.info.Id.GetPort()))},
	}}
	for _, r := range request.StartContainerRequest {
		grant, err := m.readGrant(ctx, r.ContainerToken)
		if err == nil {
			err = checkOwner(ctx, grant.ContainerId)
		}
		if err == nil {
			err = m.start(grant, r.ContainerLaunchContext)
		}
		if err != nil {
			response.FailedRequests = append(response.FailedRequests, refused(grant.ContainerId, err))
		} else {
			response.SucceededRequests = append(response.SucceededRequests, grant.ContainerId)
		}
	}
	return response, nil
}

func (m *manager) stopContainers(ctx context.Context, request *yarnpb.StopContainersRequestProto) (*yarnpb.StopContainersResponseProto, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	response := &yarnpb.StopContainersResponseProto{}
	for _, id := range request.ContainerId {
		if err := checkOwner(ctx, id); err != nil {
			response.FailedRequests = append(response.FailedRequests, refused(id, err))
			continue
		}
		m.stop(m.containers[yarn.ContainerIDOf(id)], &computepb.ContainerExit{Status: yarn.ExitByMaster, Diagnostics: "its ApplicationMaster stopped it"})
		response.SucceededRequests = append(response.SucceededRequests, id)
	}
	return response, nil
}

func (m *manager) getContainerStatuses(ctx context.Context, request *yarnpb.GetContainerStatusesRequestProto) (*yarnpb.GetContainerStatusesResponseProto, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	response := &yarnpb.GetContainerStatusesResponseProto{}
	for _, id := range request.ContainerId {
		c, err := m.containers[yarn.ContainerIDOf(id)], checkOwner(ctx, id)
		if err == nil && c == nil {
			err = fmt.Errorf("%v is not on this node", yarn.ContainerIDOf(id))
		}
		if err != nil {
			response.FailedRequests = append(response.FailedRequests, refused(id, err))
			continue
		}
		status := &yarnpb.ContainerStatusProto{ContainerId: id, Capability: c.record.Status.Resource, State: yarnpb.ContainerStateProto_C_RUNNING.Enum()}
		if exit := c.record.Status.Exit; exit != nil {
			status.State, status.ExitStatus, status.Diagnostics = yarnpb.ContainerStateProto_C_COMPLETE.Enum(), &exit.Status, &exit.Diagnostics
		}
		response.Status = append(response.Status, status)
	}
	return response, nil
}
