package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/internal/yarn/shuffle"
	"github.com/howdah-project/howdah/mapreduce/internal/input"
	"github.com/howdah-project/howdah/mapreduce/internal/sorter"
	"github.com/howdah-project/howdah/mapreduce/internal/staging"
	"github.com/howdah-project/howdah/mapreduce/internal/tracker"
	"github.com/howdah-project/howdah/mapreduce/internal/umbilical"
)

const (
	// MemoryMiB is the size of a worker's container. Two of them and an
	// ApplicationMaster fill a node of 1 GiB.
	MemoryMiB = 448
	sortBytes = 256 << 20
)

// Program is a job's own code.
type Program struct {
	Map       func(*Task, iter.Seq[[]byte]) error
	Combine   sorter.Combine
	Partition func(key []byte, n int) int
	Reduce    func(*Task, *sorter.Groups) error
	Timeout   time.Duration
}

type worker struct {
	*staging.Session
	programs map[string]Program
	scratch  scratch
	shuffle  *shuffle.Client
	sorter   *sorter.Sorter // made for the first map
	reader   input.Reader
}

// Run serves the ApplicationMaster. When that hangs up, Run returns without
// waiting for a running task, and the process is to exit.
func Run(ctx context.Context, session *staging.Session, id yarn.ContainerID, programs map[string]Program) error {
	tls, err := yarn.TLS(session.Cluster, api.NodeManager)
	if err != nil {
		return err
	}
	w := &worker{
		Session: session, programs: programs, scratch: scratchFromEnvironment(),
		shuffle: shuffle.NewClient(id.Attempt.App, umbilical.Secret(session.Credentials, umbilical.ShuffleKey), tls),
	}
	conn, err := umbilical.Dial(ctx, session.Credentials)
	if err != nil {
		return fmt.Errorf("reach the ApplicationMaster: %w", err)
	}
	defer conn.Close()
	if err := conn.Encode(umbilical.Hello{Container: id.String()}); err != nil {
		return err
	}
	for {
		var a umbilical.Assignment
		if err := conn.Decode(&a); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("hear from the ApplicationMaster: %w", err)
		}
		if err := w.attend(ctx, conn, a); err != nil {
			return fmt.Errorf("report to the ApplicationMaster: %w", err)
		}
	}
}

// attend runs an attempt and reports on it.
func (w *worker) attend(ctx context.Context, conn *umbilical.Conn, a umbilical.Assignment) error {
	debug.SetMemoryLimit(a.MemoryMiB << 20 / 8 * 7)
	t := &Task{Assignment: a, counters: tracker.Counters{}}
	done := make(chan *umbilical.Result, 1)
	go func() { done <- w.run(ctx, t) }()
	ticker := time.NewTicker(umbilical.Heartbeat)
	defer ticker.Stop()
	for {
		var report umbilical.Report
		select {
		case report.Result = <-done:
		case <-ticker.C:
			report.Progress = math.Float64frombits(t.progress.Load())
			// Heartbeats are counted, so a host that was frozen does not blame the task.
			if timeout := w.programs[a.Job].Timeout; time.Duration(t.quiet.Add(1)-1)*umbilical.Heartbeat >= timeout {
				report.Result = hung(a, timeout)
			}
		}
		if err := conn.Encode(report); err != nil || report.Result != nil {
			return err
		}
	}
}

// hung gives up on a task that still runs. After a failure a worker gets no other.
func hung(a umbilical.Assignment, timeout time.Duration) *umbilical.Result {
	why := fmt.Sprintf("it neither read, emitted nor counted for %v", timeout)
	stacks := make([]byte, 256<<10)
	fmt.Fprintf(os.Stderr, "%s: %s\n%s", a.Name, why, stacks[:runtime.Stack(stacks, true)])
	return &umbilical.Result{Failure: &umbilical.Failure{Why: why + "; the job's logs show where it was"}}
}

func (w *worker) run(ctx context.Context, t *Task) (result *umbilical.Result) {
	a, start := t.Assignment, time.Now()
	result = &umbilical.Result{Counters: t.counters}
	defer func() {
		if p := recover(); p != nil {
			fmt.Fprintf(os.Stderr, "%s: panic: %v\n%s", a.Name, p, debug.Stack())
			result.Failure = &umbilical.Failure{Why: fmt.Sprintf("panic: %v%s", p, panicSite())}
		}
	}()
	var err error
	switch p := w.programs[a.Job]; a.Kind {
	case tracker.Sample:
		result.Boundaries, err = w.sample(ctx, t, p)
	case tracker.Map:
		err = w.runMap(ctx, t, p)
		result.Widest = t.widest
	case tracker.Reduce:
		err = w.runReduce(ctx, t, p)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", a.Name, err)
		result.Failure = failure(err)
	} else {
		fmt.Printf("%s: done in %v\n", a.Name, time.Since(start).Round(time.Millisecond))
	}
	return result
}

// panicSite names the line that panicked, from within a deferred call.
func panicSite() string {
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf(", at %s:%d", frame.File, frame.Line)
		}
	}
	return ""
}

func failure(err error) *umbilical.Failure {
	_, refused := errors.AsType[*input.RefusedError](err)
	f := &umbilical.Failure{Why: err.Error(), Final: refused}
	if lost, ok := errors.AsType[*sourceError](err); ok {
		f.Lost = &umbilical.Lost{Source: lost.source, Unreachable: errors.Is(err, shuffle.ErrUnreachable)}
	}
	return f
}
