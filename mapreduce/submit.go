package mapreduce

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/platform"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/mapreduce/internal/input"
	"github.com/howdah-project/howdah/mapreduce/internal/staging"
	"github.com/howdah-project/howdah/mapreduce/internal/umbilical"
	"github.com/howdah-project/howdah/mapreduce/internal/worker"
)

// MaxReducers is the most reduce tasks that a job may have.
const MaxReducers = 10_000

const (
	bytesPerReducer = 128 << 20
	// By default there are no more reducers than this many for each of the cluster's cores.
	reducersPerCore = 4
	masterMiB       = 128
	masterAttempts  = 3
)

// Options say what a job runs on, and where.
type Options struct {
	// Inputs are files, folders and globs. Names that begin with "_" or "." are
	// skipped, unless they are given in full.
	Inputs []string
	// Output is the folder to make. It must not exist.
	Output string
	// Args are for the job's own code: see Task.Args.
	Args []string

	// Queue is the cluster's first if it is empty.
	Queue string
	// Reducers is chosen from the input's size if it is zero.
	Reducers int
	// Binary is the executable to run, if not this one: the same program, built
	// for the cluster's hosts.
	Binary string

	// ConfDir and TokenFile are a folder of Hadoop's site files and a Hadoop token
	// file. If ConfDir is empty, both are those that `howdah env` exports.
	ConfDir, TokenFile string
}

// Submit starts a job. It first checks that the inputs exist, that the output
// does not, and that the executable runs on the cluster's hosts. The caller must
// Close the Run.
func Submit(ctx context.Context, job *Job, options Options) (*Run, error) {
	if err := check(job, options); err != nil {
		return nil, err
	}
	options, err := withBarePaths(options)
	if err != nil {
		return nil, err
	}
	session, err := staging.Connect(options.ConfDir, options.TokenFile)
	if err != nil {
		return nil, err
	}
	manager, err := yarn.NewClient(session.Cluster, session.Credentials, session.Files.User())
	if err != nil {
		return nil, errors.Join(err, session.Files.Close())
	}
	r := &Run{session: session, manager: manager}
	if err := r.submit(ctx, job, options); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func check(job *Job, o Options) error {
	switch {
	case inContainer():
		return errors.New("the program must call mapreduce.Main before it does anything else")
	case job.Name == "" || job.Map == nil:
		return errors.New("a job needs a Name and a Map")
	case job.Reduce == nil && (job.Combine != nil || job.Partition != nil || job.TotalOrder || o.Reducers != 0):
		return errors.New("a job without a Reduce cannot combine, partition or have reducers")
	case job.TotalOrder && job.Partition != nil:
		return errors.New("a job cannot have both TotalOrder and a Partition")
	case job.MemoryMiB < 0 || job.Timeout < 0:
		return errors.New("a job's MemoryMiB and Timeout cannot be negative")
	case o.Reducers < 0 || o.Reducers > MaxReducers:
		return fmt.Errorf("a job can have from 1 to %d reducers, not %d", MaxReducers, o.Reducers)
	case len(o.Inputs) == 0 || slices.Contains(o.Inputs, "") || o.Output == "":
		return errors.New("a job needs an input and an output, and neither name may be empty")
	}
	return nil
}

// withBarePaths takes hdfs://howdah off the inputs and the output.
func withBarePaths(o Options) (Options, error) {
	names := append(slices.Clone(o.Inputs), o.Output)
	for i, name := range names {
		uri := conf.ParseURI(name)
		if err := uri.InCluster(); err != nil {
			return o, fmt.Errorf("%s is %w", name, err)
		}
		names[i] = uri.Path
	}
	o.Inputs, o.Output = names[:len(o.Inputs)], names[len(o.Inputs)]
	return o, nil
}

// survey is what Submit finds out before it changes anything.
type survey struct {
	splits   []input.Split
	dir      string // for the job's hidden folder
	nodes    []*yarnpb.NodeReportProto
	id       yarn.AppID
	checksum string
}

func (r *Run) survey(ctx context.Context, o Options, executable *os.File) (s survey, err error) {
	var errs [4]error // in the order in which they are told
	var steps sync.WaitGroup
	steps.Go(func() {
		var files []input.File
		if files, errs[0] = r.session.Inputs(ctx, o.Inputs); errs[0] == nil {
			s.splits, errs[0] = input.Splits(files)
		}
	})
	steps.Go(func() { s.dir, errs[1] = r.session.CheckOutput(ctx, r.plan.Output) })
	steps.Go(func() {
		if s.id, errs[2] = r.manager.NewApplication(ctx); errs[2] == nil {
			s.nodes, errs[2] = r.manager.Nodes(ctx)
		}
		if errs[2] != nil {
			errs[2] = fmt.Errorf("ask the ResourceManager: %w", errs[2])
		}
	})
	steps.Go(func() { s.checksum, errs[3] = staging.Checksum(executable) })
	steps.Wait()
	if err := cmp.Or(errs[:]...); err != nil {
		return s, err
	}
	return s, checkNodes(executable.Name(), r.plan.MemoryMiB, s.nodes)
}

func checkNodes(executable string, memoryMiB int64, nodes []*yarnpb.NodeReportProto) error {
	binary, err := platform.Inspect(executable)
	if err != nil {
		return err
	}
	var most int64
	for _, n := range nodes {
		if err := binary.RunsOn(platform.Host{OS: n.Platform.GetOs(), Arch: n.Platform.GetArch(), Glibc: n.Platform.GetGlibc()}); err != nil {
			return fmt.Errorf("%s cannot run on %s: %w", executable, n.GetHostName(), err)
		}
		most = max(most, n.Capability.GetMemory())
	}
	if memoryMiB > most {
		return fmt.Errorf("a worker needs %d MiB of memory, and the most that a node has is %d MiB", memoryMiB, most)
	}
	return nil
}

func (s survey) reducers() int {
	var cores int64
	for _, n := range s.nodes {
		cores += int64(n.Capability.GetVirtualCores())
	}
	return int(max(min((input.TextSize(s.splits)+bytesPerReducer/2)/bytesPerReducer, reducersPerCore*cores, MaxReducers), 1))
}

// masterSize allows about a KiB for each file of a split and for each task.
func masterSize(plan *staging.Plan) *yarnpb.ResourceProto {
	things := plan.Reducers
	for _, s := range plan.Splits {
		things += 2 + len(s.Chunks)
	}
	return yarn.Resource(masterMiB+int64(things)>>10, 1)
}

func (r *Run) submit(ctx context.Context, job *Job, o Options) (err error) {
	if o.Binary == "" {
		if o.Binary, err = os.Executable(); err != nil {
			return err
		}
	}
	executable, err := os.Open(o.Binary)
	if err != nil {
		return fmt.Errorf("read the job's executable: %w", err)
	}
	defer executable.Close()
	plan := &staging.Plan{Job: job.Name, Args: o.Args, Output: r.session.Files.Abs(o.Output), MemoryMiB: worker.MemoryMiB + int64(job.MemoryMiB)}
	r.plan = plan
	s, err := r.survey(ctx, o, executable)
	if err != nil {
		return err
	}
	r.id, plan.Splits = s.id, s.splits
	if job.Reduce != nil {
		plan.Reducers = cmp.Or(o.Reducers, s.reducers())
	}
	plan.Sample = job.TotalOrder && plan.Reducers > 1 && len(plan.Splits) > 0
	if plan.Executable, err = r.session.Upload(ctx, executable, s.checksum); err != nil {
		return err
	}

	if err = r.session.Stage(ctx, plan, s.dir, r.id); err == nil {
		err = r.manager.Submit(ctx, &yarnpb.ApplicationSubmissionContextProto{
			ApplicationId: r.id.Proto(), ApplicationName: &job.Name, ApplicationType: new("MAPREDUCE"), Queue: &o.Queue,
			Resource: masterSize(plan), MaxAppAttempts: new(int32(masterAttempts)),
			AmContainerSpec: r.session.Launch(plan, umbilical.Master, []token.Secret{
				{Name: umbilical.PlanPath, Value: []byte(plan.Path())}, {Name: umbilical.ShuffleKey, Value: []byte(rand.Text())},
			}),
		})
	}
	if err != nil {
		// The submission may have arrived all the same. Without its plan it fails.
		r.discard(ctx)
	}
	return err
}
