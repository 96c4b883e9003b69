package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

func (a *app) jobCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "job",
		Short: "Run, list, inspect and kill jobs",
		Args:  noSubcommand,
		RunE: func(*cobra.Command, []string) error {
			return usagef("job needs a command: run, list, status, logs or kill")
		},
	}
	cmd.AddCommand(a.jobRunCommand(), a.jobListCommand(), a.jobLogsCommand(),
		a.oneJobCommand("status", "Show a job's state, progress and counters", false),
		a.oneJobCommand("kill", "Kill a job, unless it has ended", true))
	return cmd
}

// resourceManager returns a client of the chosen cluster's ResourceManagers.
func (a *app) resourceManager(ctx context.Context) (*yarn.Client, error) {
	env, err := a.hadoop(ctx, api.ResourceManager)
	if err != nil {
		return nil, err
	}
	site, err := conf.Load(env.ConfDir)
	if err != nil {
		return nil, err
	}
	credentials, err := token.ReadFile(env.TokenFile)
	if err != nil {
		return nil, err
	}
	return yarn.NewClient(site, credentials, env.User)
}

func (a *app) jobListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the unfinished jobs and the latest finished ones, newest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			manager, err := a.resourceManager(cmd.Context())
			if err != nil {
				return err
			}
			defer manager.Close()
			reports, err := manager.Applications(cmd.Context())
			if err != nil {
				return fmt.Errorf("ask the ResourceManager: %w", err)
			}
			jobs := []jobJSON{}
			rows := [][]string{{"ID", "NAME", "USER", "QUEUE", "STATE", "PROGRESS", "SUBMITTED", "TIME"}}
			for _, r := range reports {
				j := describeJob(r)
				jobs = append(jobs, j)
				rows = append(rows, []string{j.ID, j.Name, j.User, j.Queue, j.State, percent(j.Progress), humanize.Time(j.Submitted), j.took()})
			}
			if asJSON {
				return printJSON(a.stdout, jobs)
			}
			return printTable(a.stdout, rows)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// oneJobCommand reports on a job, after killing it if it is to.
func (a *app) oneJobCommand(name, short string, kill bool) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   name + " ID",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			id, err := yarn.ParseAppID(args[0])
			if err != nil {
				return usageError{err}
			}
			manager, err := a.resourceManager(ctx)
			if err != nil {
				return err
			}
			defer manager.Close()
			if kill {
				if err := manager.Kill(ctx, id); err != nil {
					return err
				}
			}
			report, err := manager.Report(ctx, id, nil)
			if err != nil {
				return err
			}
			switch job := describeJob(report); {
			case asJSON:
				return printJSON(a.stdout, job)
			case !kill:
				return a.printJob(job)
			case yarn.State(report) == api.JobState_JOB_STATE_KILLED:
				say(a.stdout, "%v was %s.", id, job.Diagnostics)
			default:
				say(a.stdout, "%v had already %s.", id, job.State)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// jobJSON is a job in the output of --json. Scripts rely on these names.
type jobJSON struct {
	ID          string           `json:"id"`
	Name        string           `json:"name"`
	Type        string           `json:"type"`
	User        string           `json:"user"`
	Queue       string           `json:"queue"`
	State       string           `json:"state"`
	Progress    float64          `json:"progress"`
	Map         *phaseJSON       `json:"map,omitempty"`
	Reduce      *phaseJSON       `json:"reduce,omitempty"`
	Containers  int32            `json:"containers"`
	Attempt     int32            `json:"attempt"`
	Submitted   time.Time        `json:"submitted"`
	Finished    time.Time        `json:"finished,omitzero"`
	Diagnostics string           `json:"diagnostics,omitempty"`
	Counters    map[string]int64 `json:"counters,omitempty"`
}

type phaseJSON struct {
	Tasks    uint32  `json:"tasks"`
	Done     uint32  `json:"done"`
	Progress float64 `json:"progress"`
}

func describeJob(r *yarnpb.ApplicationReportProto) jobJSON {
	phase := func(p *yarnpb.Phase) *phaseJSON {
		if p == nil {
			return nil
		}
		return &phaseJSON{p.Tasks, p.Done, p.Progress}
	}
	job := jobJSON{
		ID: yarn.AppIDOf(r.ApplicationId).String(), Name: r.GetName(), Type: r.GetApplicationType(), User: r.GetUser(), Queue: r.GetQueue(),
		State: yarn.State(r).Word(), Progress: float64(r.GetProgress()), Map: phase(r.Mapreduce.GetMap()), Reduce: phase(r.Mapreduce.GetReduce()),
		Containers: r.AppResource_Usage.GetNumUsedContainers(), Attempt: r.CurrentApplicationAttemptId.GetAttemptId(),
		Submitted: time.UnixMilli(r.GetSubmitTime()), Diagnostics: r.GetDiagnostics(), Counters: map[string]int64{},
	}
	if yarn.Ended(r) {
		job.Finished = time.UnixMilli(r.GetFinishTime())
	}
	for _, c := range r.Mapreduce.GetCounters() {
		job.Counters[c.Name] = c.Value
	}
	return job
}

func percent(fraction float64) string { return fmt.Sprintf("%d%%", int(100*fraction)) }

func (j jobJSON) took() string {
	if j.Finished.IsZero() {
		return max(time.Since(j.Submitted), 0).Round(time.Second).String()
	}
	return j.Finished.Sub(j.Submitted).Round(10 * time.Millisecond).String()
}

func (a *app) printJob(j jobJSON) error {
	rows := [][]string{
		{"Job", j.ID}, {"Name", j.Name}, {"Type", j.Type}, {"User", j.User}, {"Queue", j.Queue}, {"State", j.State},
		{"Submitted", j.Submitted.Format(time.DateTime)}, {"Time", j.took()}, {"Attempt", fmt.Sprint(j.Attempt)},
		{"Containers", fmt.Sprint(j.Containers)}, {"Progress", percent(j.Progress)},
	}
	if j.Map != nil && j.Reduce != nil {
		rows = append(rows,
			[]string{"Maps", fmt.Sprintf("%d of %d done", j.Map.Done, j.Map.Tasks)},
			[]string{"Reduces", fmt.Sprintf("%d of %d done", j.Reduce.Done, j.Reduce.Tasks)})
	}
	for i, name := range slices.Sorted(maps.Keys(j.Counters)) {
		row := []string{"", name + ": " + humanize.Comma(j.Counters[name])}
		if i == 0 {
			row[0] = "Counters"
		}
		rows = append(rows, row)
	}
	err := printTable(a.stdout, rows)
	if j.Diagnostics != "" {
		say(a.stdout, "\n%s", strings.TrimSpace(j.Diagnostics))
	}
	return err
}
