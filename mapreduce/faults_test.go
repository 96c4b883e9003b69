package mapreduce_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/howdah-project/howdah/daemons/nodemanager"
	"github.com/howdah-project/howdah/daemons/resourcemanager"
	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/jobs"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/mapreduce"
	"github.com/howdah-project/howdah/mapreduce/internal/staging"
)

// troubled is wordcount that meets trouble in the map of the file "last", or in
// one reduce. Its arguments are a folder, the phase, and what happens to each
// attempt in turn. Each attempt leaves its number in the folder.
func troubled() *mapreduce.Job {
	job, sound := jobs.WordCount(), jobs.WordCount()
	job.Name = "troubled"
	job.Map = func(t *mapreduce.Task, lines iter.Seq[[]byte]) error {
		if err := sound.Map(t, lines); err != nil || t.Args()[1] != "map" || !strings.HasSuffix(t.InputFile(), "/last") {
			return err
		}
		return trouble(t)
	}
	job.Reduce = func(t *mapreduce.Task, groups iter.Seq2[[]byte, mapreduce.Values]) error {
		var chosen bool
		err := sound.Reduce(t, func(yield func([]byte, mapreduce.Values) bool) {
			for key, values := range groups {
				if chosen = chosen || string(key) == "the"; !yield(key, values) {
					return
				}
			}
		})
		if err != nil || t.Args()[1] != "reduce" || !chosen {
			return err
		}
		return trouble(t)
	}
	return job
}

// impatient is the troubled job with a short time-out.
func impatient() *mapreduce.Job {
	job := troubled()
	job.Name, job.Timeout = "impatient", time.Second
	return job
}

func trouble(t *mapreduce.Task) error {
	marks, fates := t.Args()[0], t.Args()[2:]
	attempt := 0
	for os.Mkdir(filepath.Join(marks, strconv.Itoa(attempt)), 0o700) != nil {
		attempt++
	}
	if attempt >= len(fates) {
		return nil
	}
	switch fates[attempt] {
	case "error":
		return errors.New("no luck")
	case "panic":
		panic("no nerve")
	case "exit":
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(3)
	case "plod":
		for range 20 {
			t.Count("steps", 1)
			time.Sleep(impatient().Timeout / 10)
		}
	case "wait":
		for !exists(filepath.Join(marks, "go")) {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// begin submits the troubled job on three maps and three reduces.
func (r trial) begin(args ...string) (*mapreduce.Run, string) {
	r.write("in/first", text(2))
	r.write("in/last", "the end\n")
	return r.submit(troubled(), r.options(3, args...)), text(2) + "the end\n"
}

// held begins a job, and returns when all of a phase's tasks are done but one that waits.
func (r trial) held(phase string) (*mapreduce.Run, string) {
	run, input := r.begin(phase, "wait")
	ctx, reached := context.WithCancel(r.t.Context())
	defer reached()
	_, err := run.Wait(ctx, func(p mapreduce.Progress) {
		if phase == "map" && p.Map.Done == 2 || p.Reduce.Done == 2 {
			reached()
		}
	})
	if !errors.Is(err, context.Canceled) {
		r.t.Fatalf("the job ended early: %v", err)
	}
	daemontest.Eventually(r.t, "the task waits", func() bool { return exists(filepath.Join(r.marks, "0")) })
	return run, input
}

// finish lets a held job go on, and checks its output and how often the held task ran.
func (r trial) finish(run *mapreduce.Run, input string, attempts int) mapreduce.Counters {
	r.t.Helper()
	check(0, os.WriteFile(filepath.Join(r.marks, "go"), nil, 0o600))
	output, counters := r.succeed(run, "out")
	r.wantCounts(output, input)
	if got := len(check(os.ReadDir(r.marks))) - 1; got != attempts || int(counters["input records"]) != strings.Count(input, "\n") {
		r.t.Errorf("the task ran %d times, want %d; the counters are %v", got, attempts, counters)
	}
	return counters
}

// processes returns those of a job's containers whose ids end in the pattern.
func (r trial) processes(run *mapreduce.Run, pattern string) (pids []int) {
	for _, name := range check(filepath.Glob(filepath.Join(r.pids, "*"+strings.TrimPrefix(run.ID(), "application")+pattern))) {
		if pid, err := strconv.Atoi(string(check(os.ReadFile(name)))); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// commitFor commits a held job's output as its first ApplicationMaster would.
func (r trial) commitFor(run *mapreduce.Run) {
	ctx, session := r.t.Context(), check(staging.Connect(r.confDir, r.tokenFile))
	defer session.Files.Close()
	root := r.dir + "/_temporary_" + run.ID()
	check(0, r.files.Rename(ctx, root+"/out-1", root+"/out-0"))
	output := check(session.TakeOver(ctx, check(session.ReadPlan(ctx, root+"/plan")), 1))
	check(0, output.Commit(ctx, map[string]int64{"input records": 7}))
}

func (r trial) wantNoProcesses(run *mapreduce.Run) {
	for _, pid := range r.processes(run, "_*") {
		daemontest.Eventually(r.t, "a container ends", func() bool { return syscall.Kill(pid, 0) != nil })
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	c := start(t, 3, false)

	c.run(t, "failed attempts are retried", func(r trial) {
		run, input := r.begin("reduce", "error", "panic", "exit")
		if counters := r.finish(run, input, 4); counters["failed attempts"] != 3 {
			r.t.Errorf("the counters are %v", counters)
		}
	})

	c.run(t, "a failure says where and why", func(r trial) {
		run, _ := r.begin("reduce", "error", "error", "error", "exit")
		r.fail(run, "reduce task", "failed 4 times, last on host", " 3; its stderr says", "last words")
	})

	c.run(t, "a task that hangs runs again, and a slow one goes on", func(r trial) {
		r.write("in/last", "the end\n")
		run := r.submit(impatient(), r.options(1, "map", "wait", "plod", "plod", "plod"))
		if output, counters := r.succeed(run, "out"); output != "end\t1\nthe\t1\n" || counters["steps"] != 20 {
			r.t.Errorf("got %q and %v", output, counters)
		}
		r.wantNoProcesses(run)
	})

	c.run(t, "the ApplicationMaster is killed", func(r trial) {
		run, input := r.held("reduce")
		check(0, syscall.Kill(r.processes(run, "_01_000001")[0], syscall.SIGKILL))
		r.finish(run, input, 2)
	})

	c.run(t, "the ApplicationMaster dies after its commit", func(r trial) {
		run, _ := r.held("map")
		r.commitFor(run)
		check(0, syscall.Kill(r.processes(run, "_01_000001")[0], syscall.SIGKILL))
		if _, counters := r.succeed(run, "out"); counters["input records"] != 7 {
			r.t.Errorf("the counters are %v", counters)
		}
	})

	c.run(t, "a kill comes after the commit", func(r trial) {
		run, _ := r.held("map")
		r.commitFor(run)
		check(0, run.Kill(r.t.Context()))
		if _, err := run.Wait(r.t.Context(), nil); !strings.Contains(fmt.Sprint(err), "/out was already complete") {
			r.t.Errorf("got %v", err)
		}
	})

	c.run(t, "map outputs are lost", func(r trial) {
		run, input := r.held("map")
		for _, host := range r.Spec.Hosts {
			check(0, os.RemoveAll(filepath.Join(host.ScratchDirs[0], "apps", run.ID(), "output")))
		}
		if counters := r.finish(run, input, 1); counters["failed attempts"] != 2 {
			r.t.Errorf("the counters are %v", counters)
		}
	})

	c.run(t, "an input is replaced", func(r trial) {
		run, _ := r.begin("map", "wait")
		daemontest.Eventually(r.t, "the task waits", func() bool { return exists(filepath.Join(r.marks, "0")) })
		check(0, r.files.WriteFile(r.t.Context(), r.dir+"/in/last", []byte("another ending\n"), hdfs.CreateOptions{Overwrite: true}))
		check(0, syscall.Kill(r.processes(run, "_01_000001")[0], syscall.SIGKILL))
		check(0, os.WriteFile(filepath.Join(r.marks, "go"), nil, 0o600))
		r.fail(run, "/in/last: it has been replaced since the job was submitted")
	})

	c.run(t, "the output appears meanwhile", func(r trial) {
		run, _ := r.held("map")
		check(0, r.files.Mkdir(r.t.Context(), r.dir+"/out", 0o755))
		check(0, os.WriteFile(filepath.Join(r.marks, "go"), nil, 0o600))
		if _, err := run.Wait(r.t.Context(), nil); !strings.Contains(fmt.Sprint(err), "made while the job ran") || r.list("out") != "" {
			r.t.Errorf("got %v, and the folder has %q", err, r.list("out"))
		}
	})

	c.run(t, "kill", func(r trial) {
		run, _ := r.held("reduce")
		check(0, run.Kill(r.t.Context()))
		r.fail(run, "was killed by admin")
		r.wantNoProcesses(run)
	})

	c.run(t, "a worker thaws after its job", func(r trial) {
		session := check(staging.Connect(r.confDir, r.tokenFile))
		defer session.Files.Close()
		r.write("in/a", "")
		plan := &staging.Plan{Output: r.dir + "/out"}
		check(0, session.Stage(r.t.Context(), plan, r.dir, yarn.AppID{}))
		check(0, session.Discard(r.t.Context(), plan))
		_, err := session.CreateDraft(r.t.Context(), plan.Draft("late"))
		r.wantError(err, "the job has ended")
	})

	c.run(t, "every NodeManager restarts", func(r trial) {
		run, input := r.held("map")
		for _, host := range r.Spec.Hosts {
			c.Stop(host.Name, api.NodeManager)
		}
		c.Start(api.NodeManager, nodemanager.Run)
		r.finish(run, input, 1)
	})

	c.run(t, "the ResourceManager fails over", func(r trial) {
		run, input := r.held("map")
		leader := c.Leader(api.ResourceManager)
		c.Stop(leader, api.ResourceManager)
		r.finish(run, input, 1)
		if len(r.processes(run, "_02_*")) > 0 {
			r.t.Error("the ApplicationMaster was started again")
		}
		c.StartOn(leader, api.ResourceManager, resourcemanager.Run)
	})
}
