package resourcemanager

import (
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/resourcemanager/scheduler"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

// maxReleased bounds attempt.released.
const maxReleased = 100_000

// running returns the application whose current attempt this is.
func (c *cluster) running(id yarn.AttemptID) (*app, error) {
	a, err := c.find(id.App)
	switch {
	case err != nil:
		return nil, err
	case a.saved.Outcome != nil:
		return nil, rpc.Errorf(rpc.ApplicationNotFound, "%v has ended", id.App)
	case a.saved.Attempt.Number != id.Number:
		return nil, rpc.Errorf(rpc.AttemptNotFound, "%v is not the current attempt", id)
	case a.attempt == nil || a.attempt.id != id:
		return nil, rpc.Errorf(rpc.Retriable, "%v is ending", id)
	}
	a.attempt.heard = c.now
	return a, nil
}

func (c *cluster) registerMaster(id yarn.AttemptID, request *yarnpb.RegisterApplicationMasterRequestProto) (*app, error) {
	a, err := c.running(id)
	if err != nil {
		return nil, err
	}
	if a.attempt.last == nil {
		a.attempt.last = &yarnpb.AllocateResponseProto{}
	}
	a.attempt.last.ResponseId = new(int32(0))
	if r := a.record.Attempt; !r.Registered {
		r.Registered, r.RpcPort = true, request.GetRpcPort()
		r.Host, r.TrackingUrl = clip(request.GetHost(), maxName), clip(request.GetTrackingUrl(), maxName)
		c.edit(a)
	}
	return a, nil
}

// nextResponseID wraps to zero, as in Hadoop's ApplicationMasterService.
func nextResponseID(id int32) int32 { return (id + 1) & math.MaxInt32 }

func (c *cluster) allocate(id yarn.AttemptID, request *yarnpb.AllocateRequestProto) (*yarnpb.AllocateResponseProto, error) {
	a, err := c.running(id)
	if err != nil {
		return nil, err
	}
	run := a.attempt
	switch {
	case run.last == nil:
		return nil, rpc.Errorf(rpc.MasterNotRegistered, "%v has not registered with this ResourceManager", id)
	case nextResponseID(request.GetResponseId()) == run.last.GetResponseId():
		return proto.CloneOf(run.last), nil
	case request.GetResponseId() != run.last.GetResponseId():
		return nil, rpc.Errorf(rpc.InvalidApplicationMaster, "the response id is %d, not %d", request.GetResponseId(), run.last.GetResponseId())
	}
	asks, err := c.readAsks(run, request.Ask)
	if err != nil {
		return nil, err
	}

	// This request shows that the last answer arrived.
	for _, k := range run.told {
		k.known = true
		c.settle(k)
	}
	for _, id := range request.Release {
		c.release(run, yarn.ContainerIDOf(id))
	}
	for _, location := range request.BlacklistRequest.GetBlacklistAdditions() {
		c.scheduler.Shun(a.share, location, true)
	}
	for _, location := range request.BlacklistRequest.GetBlacklistRemovals() {
		c.scheduler.Shun(a.share, location, false)
	}
	c.scheduler.Ask(a.share, asks...)
	if url := clip(request.GetTrackingUrl(), maxName); url != "" && url != a.record.Attempt.TrackingUrl {
		a.record.Attempt.TrackingUrl = url
		c.edit(a)
	}
	if p := request.GetProgress(); p >= 0 { // not NaN
		run.progress = min(p, 1)
	}
	run.takeStatus(request.Mapreduce)
	a.touch()
	c.schedule()
	run.last = c.answer(a)
	return proto.CloneOf(run.last), nil
}

func (run *attempt) takeStatus(status *yarnpb.MapReduceStatus) {
	if status != nil && proto.Size(status) <= maxStatus {
		run.mapreduce = status
	}
}

func (c *cluster) readAsks(run *attempt, requests []*yarnpb.ResourceRequestProto) ([]scheduler.Ask, error) {
	var master *scheduler.Grant
	if run.master != nil {
		master = run.master.grant
	}
	var asks []scheduler.Ask
	for _, r := range requests {
		ask := scheduler.Ask{
			Class:    scheduler.Class{Priority: r.Priority.GetPriority(), RequestID: r.GetAllocationRequestId(), Size: sizeOf(r.Capability)},
			Location: r.GetResourceName(), Count: int(r.GetNumContainers()), Strict: !r.GetRelaxLocality(),
		}
		if ask.Count > 0 && ask.Location == scheduler.Anywhere {
			if r.GetNodeLabelExpression() != "" {
				return nil, rpc.Errorf(rpc.InvalidResourceRequest, "no node has the label %q", r.GetNodeLabelExpression())
			}
			// With every node away for now, nothing is known about their sizes.
			if c.scheduler.Largest() != (scheduler.Resources{}) {
				if err := c.checkFit(ask.Size, master); err != nil {
					return nil, err
				}
			}
		}
		asks = append(asks, ask)
	}
	return asks, nil
}

func (c *cluster) release(run *attempt, id yarn.ContainerID) {
	switch k := run.containers[id]; {
	case k != nil && k != run.master:
		k.unwanted = aborted("its application released it")
		c.settle(k)
	case k == nil && id.Epoch() < c.term.Epoch && len(run.released) < maxReleased:
		run.released[id] = true
	}
}

func (c *cluster) answer(a *app) *yarnpb.AllocateResponseProto {
	run, user := a.attempt, a.record.User
	response := &yarnpb.AllocateResponseProto{
		ResponseId:      new(nextResponseID(run.last.GetResponseId())),
		Limit:           resourceProto(c.scheduler.Headroom(a.share)),
		NumClusterNodes: new(int32(c.scheduler.Nodes())),
		Contended:       new(c.scheduler.Contended(a.share)),
	}
	for _, k := range run.fresh {
		info := k.node.info
		response.AllocatedContainers = append(response.AllocatedContainers, &yarnpb.ContainerProto{
			Id: k.id.Proto(), NodeId: info.Id, NodeHttpAddress: &k.node.endpoint, Rack: &info.Rack, HostName: &info.Name,
			Resource: resourceProto(k.grant.Size), Priority: &yarnpb.PriorityProto{Priority: &k.grant.Priority},
			AllocationRequestId: &k.grant.RequestID, ContainerToken: containerToken(c.term, k, user),
		})
		if !run.nodeTokens[k.node] {
			run.nodeTokens[k.node] = true
			response.NmTokens = append(response.NmTokens, &yarnpb.NMTokenProto{NodeId: info.Id, Token: nodeToken(c.term, run.id, k.node, user)})
		}
	}
	for _, k := range run.ended {
		response.CompletedContainerStatuses = append(response.CompletedContainerStatuses, &yarnpb.ContainerStatusProto{
			ContainerId: k.id.Proto(), State: yarnpb.ContainerStateProto_C_COMPLETE.Enum(),
			ExitStatus: &k.exit.Status, Diagnostics: &k.exit.Diagnostics,
		})
	}
	run.fresh, run.ended, run.told = nil, nil, run.ended
	return response
}

// hasNews reports whether allocate would tell the attempt anything.
func (c *cluster) hasNews(id yarn.AttemptID) bool {
	a, run := c.attemptOf(id)
	return a == nil || run.last == nil || len(run.fresh)+len(run.ended) > 0
}

// finishMaster is safe to repeat.
func (c *cluster) finishMaster(id yarn.AttemptID, request *yarnpb.FinishApplicationMasterRequestProto) (*app, error) {
	if a := c.apps[id.App]; a != nil && a.record.Outcome.GetKind() == computepb.Outcome_KIND_FINISHED && a.record.Attempt.Number == id.Number {
		return a, nil
	}
	a, err := c.running(id)
	if err != nil {
		return nil, err
	}
	a.attempt.takeStatus(request.Mapreduce)
	if url := request.GetTrackingUrl(); url != "" {
		a.record.Attempt.TrackingUrl = clip(url, maxName)
	}
	c.end(a, computepb.Outcome_KIND_FINISHED, request.GetFinalApplicationStatus(), request.GetDiagnostics())
	return a, nil
}
