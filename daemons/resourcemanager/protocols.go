package resourcemanager

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/resourcemanager/scheduler"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

// call is one call of a Hadoop protocol, on the leader.
type call struct {
	context.Context
	*leader
	bearer
}

// protocol is how the calls of one protocol are let in.
type protocol struct {
	server     *server
	hadoop     *rpc.Server
	name, kind string
	check      func(context.Context) error
}

func handle[Request any, P interface {
	*Request
	proto.Message
}, Response proto.Message](p protocol, method string, serve func(call, P) (Response, error)) {
	rpc.Handle(p.hadoop, p.name, method, func(ctx context.Context, request P) (response Response, err error) {
		c := call{Context: ctx}
		if c.bearer, err = callerOf(ctx, p.kind); err != nil {
			return response, err
		}
		if c.leader, err = p.server.leading(ctx, p.check); err == nil {
			response, err = serve(c, request)
		}
		return response, standby(err)
	})
}

func (s *server) handleClients(hadoop *rpc.Server) {
	p := protocol{s, hadoop, yarn.ClientProtocol, token.KindRM, s.group.Verify}
	handle(p, "getNewApplication", call.getNewApplication)
	handle(p, "submitApplication", call.submitApplication)
	handle(p, "forceKillApplication", call.forceKillApplication)
	handle(p, "getApplicationReport", call.getApplicationReport)
	handle(p, "getApplications", call.getApplications)
	handle(p, "getApplicationAttemptReport", call.getApplicationAttemptReport)
	handle(p, "getContainerReport", call.getContainerReport)
	handle(p, "getClusterNodes", call.getClusterNodes)
	handle(p, "getClusterMetrics", call.getClusterMetrics)
}

func (s *server) handleMasters(hadoop *rpc.Server) {
	// A deposed leader can tell an ApplicationMaster nothing false that lasts.
	p := protocol{s, hadoop, yarn.MasterProtocol, token.KindAMRM, s.group.AwaitLeader}
	handle(p, "registerApplicationMaster", call.registerApplicationMaster)
	handle(p, "allocate", call.allocate)
	handle(p, "awaitAllocation", call.awaitAllocation)
	handle(p, "finishApplicationMaster", call.finishApplicationMaster)
}

// change runs an event that edits an application, and waits for the log.
func (c call) change(event func(*cluster) (*app, error)) error {
	var a *app
	var err error
	if c.do(func(cl *cluster) { a, err = event(cl) }); err != nil {
		return err
	}
	return c.awaitSave(c, a)
}

// largest waits for a new leader to know a node.
func (c call) largest() (*yarnpb.ResourceProto, error) {
	var size scheduler.Resources
	err := c.await(c, &c.cluster.nodesChanged, func(cl *cluster) bool {
		size = cl.scheduler.Largest()
		return size != scheduler.Resources{} || cl.warm()
	})
	if err == nil && size == (scheduler.Resources{}) {
		err = scheduler.ErrNoNodes
	}
	return resourceProto(size), err
}

func (c call) getNewApplication(*yarnpb.GetNewApplicationRequestProto) (*yarnpb.GetNewApplicationResponseProto, error) {
	size, err := c.largest()
	response := &yarnpb.GetNewApplicationResponseProto{MaximumCapability: size}
	c.do(func(cl *cluster) { response.ApplicationId = cl.newApplication().Proto() })
	return response, err
}

func (c call) submitApplication(r *yarnpb.SubmitApplicationRequestProto) (*yarnpb.SubmitApplicationResponseProto, error) {
	return &yarnpb.SubmitApplicationResponseProto{}, c.change(func(cl *cluster) (*app, error) {
		return cl.submit(c.user, r.ApplicationSubmissionContext)
	})
}

func (c call) forceKillApplication(r *yarnpb.KillApplicationRequestProto) (*yarnpb.KillApplicationResponseProto, error) {
	return &yarnpb.KillApplicationResponseProto{IsKillCompleted: new(true)}, c.change(func(cl *cluster) (*app, error) {
		return cl.kill(c.user, yarn.AppIDOf(r.ApplicationId), r.GetDiagnostics())
	})
}

func (c call) app(id yarn.AppID) (a *app, err error) {
	c.do(func(cl *cluster) { a, err = cl.find(id) })
	return a, err
}

func (c call) getApplicationReport(r *yarnpb.GetApplicationReportRequestProto) (*yarnpb.GetApplicationReportResponseProto, error) {
	a, err := c.app(yarn.AppIDOf(r.ApplicationId))
	if err != nil {
		return nil, err
	}
	response := &yarnpb.GetApplicationReportResponseProto{}
	return response, c.poll(c, &a.changed, func(cl *cluster) bool {
		response.ApplicationReport = cl.report(a)
		return r.KnownVersion == nil || r.GetKnownVersion() != response.ApplicationReport.GetVersion()
	})
}

func (c call) getApplications(r *yarnpb.GetApplicationsRequestProto) (*yarnpb.GetApplicationsResponseProto, error) {
	response := &yarnpb.GetApplicationsResponseProto{}
	c.do(func(cl *cluster) { response.Applications = cl.reports(r) })
	return response, nil
}

func (c call) getApplicationAttemptReport(r *yarnpb.GetApplicationAttemptReportRequestProto) (*yarnpb.GetApplicationAttemptReportResponseProto, error) {
	response := &yarnpb.GetApplicationAttemptReportResponseProto{}
	var err error
	c.do(func(cl *cluster) {
		response.ApplicationAttemptReport, err = cl.attemptReport(yarn.AttemptIDOf(r.ApplicationAttemptId))
	})
	return response, err
}

func (c call) getContainerReport(r *yarnpb.GetContainerReportRequestProto) (*yarnpb.GetContainerReportResponseProto, error) {
	response := &yarnpb.GetContainerReportResponseProto{}
	var err error
	c.do(func(cl *cluster) {
		response.ContainerReport, err = cl.containerReport(yarn.ContainerIDOf(r.ContainerId))
	})
	return response, err
}

func (c call) getClusterNodes(r *yarnpb.GetClusterNodesRequestProto) (*yarnpb.GetClusterNodesResponseProto, error) {
	if _, err := c.largest(); err != nil && !errors.Is(err, scheduler.ErrNoNodes) {
		return nil, err
	}
	response := &yarnpb.GetClusterNodesResponseProto{}
	c.do(func(cl *cluster) { response.NodeReports = cl.nodeReports(r.NodeStates) })
	return response, nil
}

func (c call) getClusterMetrics(*yarnpb.GetClusterMetricsRequestProto) (*yarnpb.GetClusterMetricsResponseProto, error) {
	nodes, err := c.getClusterNodes(&yarnpb.GetClusterNodesRequestProto{})
	count := map[yarnpb.NodeStateProto]int32{}
	for _, n := range nodes.GetNodeReports() {
		count[n.GetNodeState()]++
	}
	running := count[yarnpb.NodeStateProto_NS_RUNNING]
	return &yarnpb.GetClusterMetricsResponseProto{ClusterMetrics: &yarnpb.YarnClusterMetricsProto{
		NumNodeManagers: &running, NumActiveNms: &running,
		NumLostNms: new(count[yarnpb.NodeStateProto_NS_LOST]), NumUnhealthyNms: new(count[yarnpb.NodeStateProto_NS_UNHEALTHY]),
	}}, err
}

func (c call) registerApplicationMaster(r *yarnpb.RegisterApplicationMasterRequestProto) (*yarnpb.RegisterApplicationMasterResponseProto, error) {
	size, err := c.largest()
	if errors.Is(err, scheduler.ErrNoNodes) {
		return nil, rpc.Errorf(rpc.Retriable, "%v", err)
	} else if err != nil {
		return nil, err
	}
	response := &yarnpb.RegisterApplicationMasterResponseProto{
		MaximumCapability:      size,
		SchedulerResourceTypes: []yarnpb.SchedulerResourceTypes{yarnpb.SchedulerResourceTypes_MEMORY, yarnpb.SchedulerResourceTypes_CPU},
	}
	return response, c.change(func(cl *cluster) (*app, error) {
		a, err := cl.registerMaster(c.attempt, r)
		if err == nil {
			response.Queue = &a.share.Queue().Name
		}
		return a, err
	})
}

func (c call) allocate(r *yarnpb.AllocateRequestProto) (response *yarnpb.AllocateResponseProto, err error) {
	c.do(func(cl *cluster) { response, err = cl.allocate(c.attempt, r) })
	return response, err
}

func (c call) awaitAllocation(*yarnpb.AwaitAllocationRequest) (*yarnpb.AwaitAllocationResponse, error) {
	a, err := c.app(c.attempt.App)
	if err != nil {
		return nil, err
	}
	return &yarnpb.AwaitAllocationResponse{}, c.poll(c, &a.changed, func(cl *cluster) bool { return cl.hasNews(c.attempt) })
}

func (c call) finishApplicationMaster(r *yarnpb.FinishApplicationMasterRequestProto) (*yarnpb.FinishApplicationMasterResponseProto, error) {
	return &yarnpb.FinishApplicationMasterResponseProto{IsUnregistered: new(true)}, c.change(func(cl *cluster) (*app, error) {
		return cl.finishMaster(c.attempt, r)
	})
}
