package resourcemanager

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/howdah-project/howdah/daemons/resourcemanager/scheduler"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/consensus"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

const overviewFinished = 100

// ReportCompute implements api.ComputeReportServiceHandler.
func (s *server) ReportCompute(ctx context.Context, _ *api.ReportComputeRequest) (report *api.ComputeReport, err error) {
	l, err := s.leading(ctx, s.group.AwaitLeader)
	if err != nil {
		return nil, consensus.ConnectError(err)
	}
	l.do(func(c *cluster) { report = c.overview() })
	return report, nil
}

func resources(r scheduler.Resources) *api.Resources {
	return &api.Resources{MemoryBytes: uint64(r.MemoryMiB) << 20, Cores: uint32(r.Cores)}
}

func (c *cluster) overview() *api.ComputeReport {
	report := &api.ComputeReport{}
	for _, n := range c.sortedNodes() {
		r := &api.NodeReport{Host: n.info.Name, Liveness: c.liveness(n), Capacity: resources(n.room.Capacity), Allocated: resources(n.room.Used())}
		for _, k := range n.running() {
			r.Containers = append(r.Containers, &api.ContainerReport{
				Id: k.id.String(), JobId: k.id.Attempt.App.String(), Master: k.grant.Master, Allocated: resources(k.grant.Size),
				UsedMemoryBytes: k.status.GetUsedMemoryBytes(), UsedCores: k.status.GetUsedCores(),
			})
		}
		report.Nodes = append(report.Nodes, r)
	}
	jobs := map[*scheduler.Queue]uint32{}
	for _, a := range c.unfinished {
		jobs[a.share.Queue()]++
	}
	for _, q := range c.scheduler.Queues() {
		report.Queues = append(report.Queues, &api.QueueReport{
			Name: q.Name, Jobs: jobs[q], Allocated: resources(q.Used()),
			Guaranteed: resources(c.scheduler.Guaranteed(q)), Limit: resources(c.scheduler.Limit(q)),
		})
	}
	for _, a := range c.newestFirst(overviewFinished) {
		report.Jobs = append(report.Jobs, jobReport(c.report(a)))
	}
	return report
}

func jobReport(r *yarnpb.ApplicationReportProto) *api.JobReport {
	job := &api.JobReport{
		Id: yarn.AppIDOf(r.ApplicationId).String(), Name: r.GetName(), User: r.GetUser(), Queue: r.GetQueue(),
		Type: r.GetApplicationType(), State: yarn.State(r), Progress: float64(r.GetProgress()),
		Map: phase(r.Mapreduce.GetMap()), Reduce: phase(r.Mapreduce.GetReduce()),
		Containers: uint32(r.AppResource_Usage.GetNumUsedContainers()), Diagnostics: r.GetDiagnostics(),
		Submitted: timestamppb.New(time.UnixMilli(r.GetSubmitTime())),
	}
	if yarn.Ended(r) {
		job.Finished = timestamppb.New(time.UnixMilli(r.GetFinishTime()))
	}
	return job
}

func phase(p *yarnpb.Phase) *api.PhaseProgress {
	if p == nil {
		return nil
	}
	return &api.PhaseProgress{Tasks: p.Tasks, Done: p.Done, Progress: p.Progress}
}
