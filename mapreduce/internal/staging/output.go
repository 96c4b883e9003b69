package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/howdah-project/howdah/hdfs"
)

const success = "_SUCCESS"

// Output is one ApplicationMaster attempt's hold on the job's output.
type Output struct {
	// Committed is set if an earlier attempt committed the output.
	Committed bool

	*Session
	plan   *Plan
	folder string
}

// TakeOver ends the earlier attempts' power to commit, and drops what they had accepted.
func (s *Session) TakeOver(ctx context.Context, plan *Plan, attempt int32) (*Output, error) {
	o := &Output{Session: s, plan: plan, folder: plan.folder(attempt)}
	// The folder only moves up, so this cannot miss it.
	for earlier := range attempt {
		err := s.Files.RenameNoReplace(ctx, plan.folder(earlier), o.folder)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && earlier > 0 {
			err = o.clear(ctx)
		}
		return o, err
	}
	var err error
	if o.Committed, err = o.inPlace(ctx); err == nil && !o.Committed {
		err = fmt.Errorf("the job's unfinished output is gone from %s", plan.Root)
	}
	return o, err
}

func (o *Output) clear(ctx context.Context) error {
	parts, err := o.Files.ReadDir(ctx, o.folder)
	for _, part := range parts {
		if err == nil && part.Name() != success {
			err = o.Files.Remove(ctx, part.Path())
		}
	}
	return err
}

// inPlace reports whether the output exists and is this job's.
func (o *Output) inPlace(ctx context.Context) (bool, error) {
	info, err := o.Files.Stat(ctx, o.plan.Output)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.ID() == o.plan.OutputID, err
}

// Accept makes a task attempt's draft a part of the output.
func (o *Output) Accept(ctx context.Context, draft, part string) error {
	return o.Files.Rename(ctx, draft, path.Join(o.folder, part))
}

// Commit puts the output in its place, in one step.
func (o *Output) Commit(ctx context.Context) error {
	if o.Committed {
		return nil
	}
	err := o.Files.RenameNoReplace(ctx, o.folder, o.plan.Output)
	if errors.Is(err, fs.ErrNotExist) {
		if err = o.Files.MkdirAll(ctx, path.Dir(o.plan.Output), 0o755); err == nil {
			err = o.Files.RenameNoReplace(ctx, o.folder, o.plan.Output)
		}
	}
	if err == nil {
		return nil
	}
	if done, _ := o.inPlace(ctx); done { // Only the answer was lost.
		return nil
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w: it was made while the job ran", existsError(o.plan.Output))
	}
	return fmt.Errorf("commit the output: %w", err)
}

// CreateDraft opens a task attempt's file. That makes the hidden folder anew if
// the job has ended meanwhile, and then nobody else is left to remove it.
func (s *Session) CreateDraft(ctx context.Context, draft string) (*hdfs.Writer, error) {
	w, err := s.Files.Create(ctx, draft, hdfs.CreateOptions{})
	if err != nil {
		return nil, err
	}
	plan := &Plan{Root: path.Dir(draft)}
	if _, err = s.Files.Stat(ctx, plan.Path()); err == nil {
		return w, nil
	}
	w.Abort()
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(errors.New("the job has ended"), s.Discard(ctx, plan))
	}
	return nil, err
}
