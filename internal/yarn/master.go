package yarn

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

// masterPatience is how long an ApplicationMaster works on without a ResourceManager.
const masterPatience = 10 * time.Minute

// Master speaks ApplicationMasterProtocol for an application whose containers
// all have one size.
type Master struct {
	rpc  *rpc.Client
	host string
	size *yarnpb.ResourceProto

	mu         sync.Mutex
	registered bool
	responseID int32
	// What the ResourceManager was last told.
	asked   map[string]int
	shunned []string
}

// Needs is the whole of what an ApplicationMaster wants now.
type Needs struct {
	// Containers is how many more it wants, and Near how many of them it
	// prefers at each host and rack.
	Containers int
	Near       map[string]int
	Shun       []string
	Release    []ContainerID
	Progress   float32
	MapReduce  *yarnpb.MapReduceStatus
}

// NewMaster calls with the token that the ResourceManager gave the container.
func NewMaster(cluster conf.Client, credentials *token.Credentials, host string, size *yarnpb.ResourceProto) (*Master, error) {
	config, err := managerConfig(cluster, MasterProtocol)
	if err != nil {
		return nil, err
	}
	t, ok := credentials.Find(token.KindAMRM, "")
	if !ok {
		return nil, errors.New("the container has no ApplicationMaster token")
	}
	config.Token, config.RetryFor = &t, masterPatience
	return &Master{rpc: rpc.NewClient(config), host: host, size: size}, nil
}

// Close ends the connection.
func (m *Master) Close() { m.rpc.Close() }

// Allocate tells the ResourceManager what has changed, and returns its news. It
// registers first where that is needed.
func (m *Master) Allocate(ctx context.Context, needs Needs) (*yarnpb.AllocateResponseProto, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		if !m.registered {
			request := &yarnpb.RegisterApplicationMasterRequestProto{Host: &m.host, RpcPort: new(int32(-1))}
			if _, err := call[yarnpb.RegisterApplicationMasterResponseProto](ctx, m.rpc, "registerApplicationMaster", request); err != nil {
				return nil, err
			}
			m.registered, m.responseID, m.asked, m.shunned = true, 0, nil, nil
		}
		asked := map[string]int{"*": needs.Containers}
		if needs.Containers > 0 {
			maps.Copy(asked, needs.Near)
		}
		response, err := call[yarnpb.AllocateResponseProto](ctx, m.rpc, "allocate", m.request(needs, asked))
		if rpc.ClassOf(err) == rpc.MasterNotRegistered {
			m.registered = false
			continue
		}
		if err != nil {
			return nil, err
		}
		m.responseID, m.asked, m.shunned = response.GetResponseId(), asked, needs.Shun
		if len(response.AllocatedContainers) > 0 {
			// The ResourceManager has counted these against the asks.
			for location := range asked {
				asked[location] = -1
			}
		}
		return response, nil
	}
}

func (m *Master) request(needs Needs, asked map[string]int) *yarnpb.AllocateRequestProto {
	request := &yarnpb.AllocateRequestProto{
		ResponseId: &m.responseID, Progress: &needs.Progress, Mapreduce: needs.MapReduce,
		BlacklistRequest: &yarnpb.ResourceBlacklistRequestProto{
			BlacklistAdditions: without(needs.Shun, m.shunned),
			BlacklistRemovals:  without(m.shunned, needs.Shun),
		},
	}
	locations := slices.AppendSeq(slices.Collect(maps.Keys(asked)), maps.Keys(m.asked))
	slices.Sort(locations)
	for _, location := range slices.Compact(locations) {
		if count := asked[location]; count != m.asked[location] {
			request.Ask = append(request.Ask, &yarnpb.ResourceRequestProto{
				Priority: &yarnpb.PriorityProto{Priority: new(int32(1))}, Capability: m.size,
				ResourceName: &location, NumContainers: new(int32(count)),
			})
		}
	}
	for _, id := range needs.Release {
		request.Release = append(request.Release, id.Proto())
	}
	return request
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}

// Await returns once Allocate has news, or after a few seconds.
func (m *Master) Await(ctx context.Context) error {
	_, err := call[yarnpb.AwaitAllocationResponse](ctx, m.rpc, "awaitAllocation", &yarnpb.AwaitAllocationRequest{})
	return err
}

// Finish ends the application, as a failure if cause is not nil.
func (m *Master) Finish(ctx context.Context, cause error, status *yarnpb.MapReduceStatus) error {
	request := &yarnpb.FinishApplicationMasterRequestProto{
		FinalApplicationStatus: yarnpb.FinalApplicationStatusProto_APP_SUCCEEDED.Enum(), Mapreduce: status,
	}
	if cause != nil {
		request.FinalApplicationStatus, request.Diagnostics = yarnpb.FinalApplicationStatusProto_APP_FAILED.Enum(), new(cause.Error())
	}
	_, err := call[yarnpb.FinishApplicationMasterResponseProto](ctx, m.rpc, "finishApplicationMaster", request)
	return err
}
