package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/client"
	"github.com/howdah-project/howdah/internal/jobs"
	"github.com/howdah-project/howdah/mapreduce"
)

func (a *app) jobRunCommand() *cobra.Command {
	var options mapreduce.Options
	var asJSON bool
	builtin := jobs.All()
	var names []string
	for _, job := range builtin {
		names = append(names, job.Name)
	}
	cmd := &cobra.Command{
		Use:   "run " + strings.Join(names, "|") + " IN... OUT",
		Short: "Run a built-in job and wait for it",
		Long: "Run a built-in job and wait for it. Ctrl-C kills the job.\n" +
			"Each IN is a file, a folder or a glob in the cluster's storage. OUT is a folder that must not exist.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 && !slices.Contains(names, args[0]) {
				return fmt.Errorf("there is no job %q: the built-in ones are %s", args[0], strings.Join(names, ", "))
			} else if len(args) < 3 {
				return errors.New("run needs a job, an input and an output")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if n := options.Reducers; cmd.Flags().Changed("reducers") && (n < 1 || n > mapreduce.MaxReducers) {
				return usagef("--reducers must be from 1 to %d", mapreduce.MaxReducers)
			}
			env, err := a.hadoop(cmd.Context(), api.NameNode, api.ResourceManager)
			if err != nil {
				return err
			}
			options.ConfDir, options.TokenFile = env.ConfDir, env.TokenFile
			options.Inputs, options.Output = args[1:len(args)-1], args[len(args)-1]
			return a.runJob(cmd.Context(), builtin[slices.Index(names, args[0])], options, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Queue, "queue", "", "the queue to run in (default: the spec's first)")
	flags.IntVar(&options.Reducers, "reducers", 0, "how many reduce tasks, and so part files (default: by the input's size)")
	flags.StringVar(&options.Binary, "binary", "", "a howdah executable that is built for the cluster's hosts (default: this one)")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func (a *app) runJob(ctx context.Context, job *mapreduce.Job, options mapreduce.Options, asJSON bool) error {
	start := time.Now()
	run, err := mapreduce.Submit(ctx, job, options)
	if err != nil {
		return err
	}
	defer run.Close()
	say(a.stderr, "Submitted %s.", run.ID())
	progress := newJobProgress(a.stderr)
	counters, err := run.Wait(ctx, progress.show)
	progress.finish()
	if err != nil && ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), client.Patience)
		defer cancel()
		if err = run.Kill(ctx); err == nil {
			counters, err = run.Wait(ctx, nil) // It may have ended first.
		}
	}
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(a.stdout, struct {
			ID       string             `json:"id"`
			Output   string             `json:"output"`
			Counters mapreduce.Counters `json:"counters"`
		}{run.ID(), options.Output, counters})
	}
	say(a.stdout, "%s succeeded in %v: %s lines in, %s lines out to %s", run.ID(), time.Since(start).Round(10*time.Millisecond),
		humanize.Comma(counters["input records"]), humanize.Comma(counters["output records"]), options.Output)
	return nil
}

// jobProgress shows a bar for the maps and one for the reduces, or without a
// terminal a line now and then.
type jobProgress struct {
	out    *os.File
	bars   *mpb.Progress // nil without a terminal
	phases [2]*mpb.Bar
	latest atomic.Pointer[mapreduce.Progress]

	note, line string
	lineAt     time.Time
}

const barSteps = 1000

func newJobProgress(out *os.File) *jobProgress {
	p := &jobProgress{out: out, lineAt: time.Now()}
	p.latest.Store(&mapreduce.Progress{})
	if !isTerminal(out) {
		return p
	}
	p.bars = mpb.New(mpb.WithOutput(out), mpb.WithWidth(40), mpb.WithRefreshRate(80*time.Millisecond))
	for i, name := range []string{"map    ", "reduce "} {
		p.phases[i] = p.bars.AddBar(barSteps, mpb.PrependDecorators(decor.Name(name)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return phaseText(phasesOf(*p.latest.Load())[i]) })))
	}
	return p
}

func phasesOf(p mapreduce.Progress) [2]mapreduce.Phase { return [2]mapreduce.Phase{p.Map, p.Reduce} }

func phaseText(p mapreduce.Phase) string {
	return fmt.Sprintf("%4s (%d of %d)", percent(p.Fraction), p.Done, p.Tasks)
}

func (p *jobProgress) show(now mapreduce.Progress) {
	p.latest.Store(&now)
	if now.Note != p.note && now.Note != "" {
		if p.bars != nil {
			say(p.bars, "%s", now.Note)
		} else {
			say(p.out, "%s", now.Note)
		}
	}
	p.note = now.Note
	if p.bars != nil {
		for i, phase := range phasesOf(now) {
			// A full bar would stop, and a phase may have to go back.
			p.phases[i].SetCurrent(min(int64(barSteps*phase.Fraction), barSteps-1))
		}
	} else if line := "map " + phaseText(now.Map) + "  reduce " + phaseText(now.Reduce); line != p.line && time.Since(p.lineAt) >= time.Second {
		say(p.out, "%s", line)
		p.line, p.lineAt = line, time.Now()
	}
}

// finish draws the bars for the last time.
func (p *jobProgress) finish() {
	if p.bars == nil {
		return
	}
	fmt.Fprint(p.out, "\r") // The terminal may have echoed a ^C.
	for i, phase := range phasesOf(*p.latest.Load()) {
		if phase.Fraction >= 1 {
			p.phases[i].SetCurrent(barSteps)
		} else {
			p.phases[i].Abort(false)
		}
	}
	p.bars.Wait()
}
