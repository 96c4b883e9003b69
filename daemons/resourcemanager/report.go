package resourcemanager

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/howdah-project/howdah/daemons/resourcemanager/scheduler"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

// report describes a saved application in YARN's terms.
func (c *cluster) report(a *app) *yarnpb.ApplicationReportProto {
	record, s := a.saved, a.saved.Submission
	r := &yarnpb.ApplicationReportProto{
		ApplicationId: s.ApplicationId, CurrentApplicationAttemptId: masterOf(record).Attempt.Proto(),
		User: &record.User, Queue: s.Queue, Name: s.ApplicationName, ApplicationType: s.ApplicationType,
		ApplicationTags: s.ApplicationTags, Priority: &yarnpb.PriorityProto{Priority: new(s.Priority.GetPriority())},
		SubmitTime: &record.SubmittedUnixMs, StartTime: &record.SubmittedUnixMs, LaunchTime: &record.Attempt.StartedUnixMs,
		Host: new("N/A"), RpcPort: new(int32(-1)),
		TrackingUrl: new(cmp.Or(record.Attempt.TrackingUrl, "N/A")), OriginalTrackingUrl: &record.Attempt.TrackingUrl,
		YarnApplicationState:   yarnpb.YarnApplicationStateProto_ACCEPTED.Enum(),
		FinalApplicationStatus: yarnpb.FinalApplicationStatusProto_APP_UNDEFINED.Enum(),
		Diagnostics:            &record.Diagnostics,
		Version:                new(uint64(c.term.Epoch)<<yarn.EpochShift | a.version),
	}
	if record.Attempt.Registered {
		r.YarnApplicationState, r.Host, r.RpcPort = yarnpb.YarnApplicationStateProto_RUNNING.Enum(), &record.Attempt.Host, &record.Attempt.RpcPort
	}
	var containers int32
	var used scheduler.Resources
	if outcome := record.Outcome; outcome != nil {
		r.YarnApplicationState = endState(outcome.Kind).Enum()
		r.FinalApplicationStatus = yarnpb.FinalApplicationStatusProto(outcome.FinalStatus).Enum()
		r.FinishTime, r.Progress, r.Mapreduce = &outcome.UnixMs, new(float32(1)), outcome.Mapreduce
		if m := outcome.Mapreduce; yarn.State(r) != api.JobState_JOB_STATE_SUCCEEDED {
			r.Progress = new(float32(m.GetMap().GetProgress()+m.GetReduce().GetProgress()) / 2)
		}
	} else if outcome := a.record.Outcome; outcome != nil {
		r.Mapreduce = outcome.Mapreduce
	} else {
		run := a.attempt
		containers, used = int32(len(run.containers)), a.share.Used()
		r.Progress, r.Mapreduce = new(run.progress), run.mapreduce
		// An application that has any task running is not held up, only slower.
		if waiting := c.scheduler.Waiting(a.share); waiting != "" && containers <= 1 {
			r.Diagnostics = new(strings.TrimSpace(waiting + "\n" + record.Diagnostics))
		}
	}
	r.AppResource_Usage = &yarnpb.ApplicationResourceUsageReportProto{
		NumUsedContainers: &containers, NumReservedContainers: new(int32(0)),
		UsedResources: resourceProto(used), NeededResources: resourceProto(used), ReservedResources: yarn.Resource(0, 0),
	}
	return r
}

func endState(kind computepb.Outcome_Kind) yarnpb.YarnApplicationStateProto {
	switch kind {
	case computepb.Outcome_KIND_FINISHED:
		return yarnpb.YarnApplicationStateProto_FINISHED
	case computepb.Outcome_KIND_KILLED:
		return yarnpb.YarnApplicationStateProto_KILLED
	}
	return yarnpb.YarnApplicationStateProto_FAILED
}

// newestFirst returns the saved applications, of the finished ones only the latest.
func (c *cluster) newestFirst(finished int) []*app {
	apps := slices.Concat(c.unfinished, c.finished[max(len(c.finished)-finished, 0):])
	apps = slices.DeleteFunc(apps, func(a *app) bool { return a.saved == nil })
	slices.SortFunc(apps, func(a, b *app) int { return b.id.Compare(a.id) })
	return apps
}

func (c *cluster) reports(filter *yarnpb.GetApplicationsRequestProto) []*yarnpb.ApplicationReportProto {
	among := func(wanted []string, have ...string) bool {
		return len(wanted) == 0 || slices.ContainsFunc(wanted, func(w string) bool {
			return slices.ContainsFunc(have, func(h string) bool { return strings.EqualFold(w, h) })
		})
	}
	var reports []*yarnpb.ApplicationReportProto
	for _, a := range c.newestFirst(len(c.finished)) {
		if filter.Limit != nil && int64(len(reports)) >= filter.GetLimit() {
			break
		}
		r := c.report(a)
		if among(filter.ApplicationTypes, r.GetApplicationType()) && among(filter.Users, r.GetUser()) &&
			among(filter.Queues, r.GetQueue()) && among(filter.ApplicationTags, r.ApplicationTags...) &&
			(filter.Name == nil || filter.GetName() == r.GetName()) &&
			(len(filter.ApplicationStates) == 0 || slices.Contains(filter.ApplicationStates, r.GetYarnApplicationState())) {
			reports = append(reports, r)
		}
	}
	return reports
}

func (c *cluster) attemptReport(id yarn.AttemptID) (*yarnpb.ApplicationAttemptReportProto, error) {
	a, err := c.find(id.App)
	if err != nil {
		return nil, err
	}
	master, whole := masterOf(a.saved), c.report(a)
	if master.Attempt != id {
		return nil, rpc.Errorf(rpc.AttemptNotFound, "%v is not the latest attempt, and no other is kept", id)
	}
	r := &yarnpb.ApplicationAttemptReportProto{
		ApplicationAttemptId: id.Proto(), Host: whole.Host, RpcPort: whole.RpcPort, Diagnostics: whole.Diagnostics,
		TrackingUrl: whole.TrackingUrl, OriginalTrackingUrl: whole.OriginalTrackingUrl,
		StartTime: whole.LaunchTime, FinishTime: whole.FinishTime,
	}
	state := yarnpb.YarnApplicationAttemptStateProto_APP_ATTEMPT_SCHEDULED
	if master.ID != 0 {
		r.AmContainerId, state = master.Proto(), yarnpb.YarnApplicationAttemptStateProto_APP_ATTEMPT_LAUNCHED
	}
	// From RUNNING on, an attempt's states have the names of its application's.
	if later, ok := yarnpb.YarnApplicationAttemptStateProto_value["APP_ATTEMPT_"+whole.GetYarnApplicationState().String()]; ok {
		state = yarnpb.YarnApplicationAttemptStateProto(later)
	}
	r.YarnApplicationAttemptState = &state
	return r, nil
}

func (c *cluster) containerReport(id yarn.ContainerID) (*yarnpb.ContainerReportProto, error) {
	_, run := c.attemptOf(id.Attempt)
	if run == nil || run.containers[id] == nil {
		return nil, rpc.Errorf(rpc.ContainerNotFound, "%v is not running", id)
	}
	k := run.containers[id]
	return &yarnpb.ContainerReportProto{
		ContainerId: id.Proto(), NodeId: k.node.info.Id, NodeHttpAddress: &k.node.endpoint,
		Resource: resourceProto(k.grant.Size), Priority: &yarnpb.PriorityProto{Priority: &k.grant.Priority},
		CreationTime: new(k.created.UnixMilli()), ContainerState: yarnpb.ContainerStateProto_C_RUNNING.Enum(),
	}, nil
}

func (c *cluster) sortedNodes() []*node {
	return slices.SortedFunc(maps.Values(c.nodes), func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.info.Name, b.info.Name), cmp.Compare(a.endpoint, b.endpoint))
	})
}

func (n *node) running() []*container {
	return slices.DeleteFunc(sortedContainers(n.containers), func(k *container) bool { return k.exit != nil })
}

func (c *cluster) nodeReports(states []yarnpb.NodeStateProto) []*yarnpb.NodeReportProto {
	var reports []*yarnpb.NodeReportProto
	for _, n := range c.sortedNodes() {
		state, health := yarnpb.NodeStateProto_NS_RUNNING, n.trouble
		switch liveness := c.liveness(n); {
		case liveness == api.Liveness_LIVENESS_DEAD:
			state = yarnpb.NodeStateProto_NS_LOST
		case liveness == api.Liveness_LIVENESS_SILENT:
			state, health = yarnpb.NodeStateProto_NS_UNHEALTHY, "it is silent"
		case n.trouble != "":
			state = yarnpb.NodeStateProto_NS_UNHEALTHY
		}
		if len(states) == 0 || slices.Contains(states, state) {
			reports = append(reports, &yarnpb.NodeReportProto{
				NodeId: n.info.Id, HttpAddress: &n.endpoint, HostName: &n.info.Name, RackName: &n.info.Rack, Platform: n.info.Platform,
				Capability: n.info.Capacity, Used: resourceProto(n.room.Used()), NumContainers: new(int32(len(n.running()))),
				NodeState: &state, HealthReport: &health, LastHealthReportTime: new(n.heard.UnixMilli()),
			})
		}
	}
	return reports
}
