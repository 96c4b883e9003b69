package mapreduce

import (
	"context"
	"fmt"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/mapreduce/internal/staging"
)

// Run is a job that has been submitted. It goes on without its submitter.
type Run struct {
	id      yarn.AppID
	plan    *staging.Plan
	session *staging.Session
	manager *yarn.Client
}

// Progress is how far a job has come.
type Progress struct {
	Map, Reduce Phase
	// Note says what the job waits for, or why it had to begin again.
	Note string
}

// Phase is how far the maps or the reduces have come.
type Phase struct {
	Tasks, Done int
	// Fraction is from 0 to 1, and counts the running tasks' own progress.
	Fraction float64
}

// Counters are the engine's counts, such as "input records", and the job's own.
type Counters map[string]int64

// ID returns the job's id, such as application_1700000000000_0001.
func (r *Run) ID() string { return r.id.String() }

// Wait returns when the job has ended, with an error unless it succeeded. If
// progress is not nil, it is called with each change. When ctx ends first, the
// job runs on.
func (r *Run) Wait(ctx context.Context, progress func(Progress)) (Counters, error) {
	var report *yarnpb.ApplicationReportProto
	var known *uint64
	var last Progress
	for !yarn.Ended(report) {
		var err error
		if report, err = r.manager.Report(ctx, r.id, known); err != nil {
			return nil, fmt.Errorf("follow %v: %w", r.id, err)
		}
		known = report.Version
		now := Progress{Map: phase(report.Mapreduce.GetMap(), len(r.plan.Splits)), Reduce: phase(report.Mapreduce.GetReduce(), r.plan.Reducers)}
		if !yarn.Ended(report) {
			now.Note = report.GetDiagnostics()
		}
		if progress != nil && now != last {
			progress(now)
		}
		last = now
	}
	r.discard(ctx)
	switch yarn.State(report) {
	case api.JobState_JOB_STATE_FAILED:
		return nil, fmt.Errorf("%v failed: %s%s", r.id, report.GetDiagnostics(), r.tooLate(ctx))
	case api.JobState_JOB_STATE_KILLED:
		return nil, fmt.Errorf("%v was %s%s", r.id, report.GetDiagnostics(), r.tooLate(ctx))
	}
	counters := Counters{}
	for _, c := range report.Mapreduce.GetCounters() {
		counters[c.Name] = c.Value
	}
	return counters, nil
}

// tooLate explains the output of a job that was ended just after its commit.
func (r *Run) tooLate(ctx context.Context) string {
	if committed, _ := r.session.InPlace(ctx, r.plan); committed {
		return fmt.Sprintf("; its output %s was already complete, and stays", r.plan.Output)
	}
	return ""
}

func phase(p *yarnpb.Phase, tasks int) Phase { return Phase{tasks, int(p.GetDone()), p.GetProgress()} }

// Kill ends the job, unless it has ended. Wait tells which.
func (r *Run) Kill(ctx context.Context) error {
	if err := r.manager.Kill(ctx, r.id); err != nil {
		return fmt.Errorf("kill %v: %w", r.id, err)
	}
	r.discard(ctx)
	return nil
}

// discard removes the hidden folder of a job that is over. Its ApplicationMaster
// does so too, if it has one, and the job's result does not depend on either.
func (r *Run) discard(ctx context.Context) {
	ctx, cancel := staging.Tidying(ctx)
	defer cancel()
	_ = r.session.Discard(ctx, r.plan)
}

// Close ends the connections to the cluster, and not the job.
func (r *Run) Close() {
	r.manager.Close()
	r.session.Files.Close()
}
