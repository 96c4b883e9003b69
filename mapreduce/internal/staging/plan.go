package staging

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/mapreduce/internal/input"
)

// planFormat must match, since the submitter and the job's executable may be different builds.
const planFormat = 1

// Plan is what an ApplicationMaster needs to run a job.
type Plan struct {
	Format     int
	Job        string
	Args       []string
	Executable Executable
	MemoryMiB  int64 // of each worker
	Splits     []input.Split
	Sample     bool
	Reducers   int

	Output string
	// Root is the hidden folder, and OutputID the id of the folder in it that becomes the output.
	Root     string
	OutputID uint64
}

// Path returns where the plan is stored.
func (p *Plan) Path() string { return path.Join(p.Root, "plan") }

// Draft returns the file that a task attempt writes.
func (p *Plan) Draft(attempt string) string { return path.Join(p.Root, attempt) }

func (p *Plan) folder(attempt int32) string { return path.Join(p.Root, fmt.Sprint("out-", attempt)) }

func (p *Plan) counters(attempt int32) string { return p.Draft(fmt.Sprint("counters-", attempt)) }

// CheckOutput refuses an output that exists, and returns the nearest folder above it that does.
func (s *Session) CheckOutput(ctx context.Context, output string) (string, error) {
	for dir := output; ; dir = path.Dir(dir) {
		info, err := s.Files.Stat(ctx, dir)
		switch {
		case errors.Is(err, fs.ErrNotExist) && dir != "/":
		case err != nil:
			return "", fmt.Errorf("check the output %s: %w", output, cause(err))
		case dir == output:
			return "", existsError(output)
		case !info.IsDir():
			return "", fmt.Errorf("the output %s cannot be made, since %s is a file", output, dir)
		default:
			return dir, nil
		}
	}
}

func existsError(output string) error {
	return fmt.Errorf("the output %s already exists%.0w", output, fs.ErrExist)
}

// Stage makes the job's hidden folder in dir, and stores the plan there.
func (s *Session) Stage(ctx context.Context, plan *Plan, dir string, id yarn.AppID) error {
	plan.Format, plan.Root = planFormat, path.Join(dir, "_temporary_"+id.String())
	out := plan.folder(0)
	if err := s.Files.Mkdir(ctx, plan.Root, 0o700); err != nil {
		return fmt.Errorf("the output %s cannot be made: %w", plan.Output, cause(err))
	}
	if err := s.Files.Mkdir(ctx, out, 0o755); err != nil {
		return err
	}
	var writes errgroup.Group
	writes.Go(func() error { // The NameNode is asked now whether it takes the name, and not after all the work.
		if err := s.Files.MkdirAll(ctx, path.Join(plan.Root, "name", strings.TrimPrefix(plan.Output, dir)), 0o700); err != nil {
			return fmt.Errorf("the output %s cannot be made: %s", plan.Output, strings.Replace(cause(err).Error(), plan.Root+"/name/", strings.TrimSuffix(dir, "/")+"/", 1))
		}
		return nil
	})
	writes.Go(func() error { return s.Files.WriteFile(ctx, path.Join(out, success), nil, hdfs.CreateOptions{}) })
	writes.Go(func() error {
		info, err := s.Files.Stat(ctx, out)
		if err != nil {
			return err
		}
		plan.OutputID = info.ID()
		var encoded bytes.Buffer
		if err := gob.NewEncoder(&encoded).Encode(plan); err != nil {
			return err
		}
		return s.Files.WriteFile(ctx, plan.Path(), encoded.Bytes(), hdfs.CreateOptions{})
	})
	return writes.Wait()
}

// ReadPlan reads what Stage stored.
func (s *Session) ReadPlan(ctx context.Context, name string) (*Plan, error) {
	encoded, err := s.Files.ReadFile(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("read the job's plan: %w", err)
	}
	var plan Plan
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&plan); err != nil || plan.Format != planFormat {
		return nil, errors.Join(errors.New("the job's executable and its submitter were built with different versions of Howdah"), err)
	}
	return &plan, nil
}

// Discard removes the hidden folder, with any output that is not committed.
func (s *Session) Discard(ctx context.Context, plan *Plan) error {
	return s.Files.RemoveAll(ctx, plan.Root)
}
