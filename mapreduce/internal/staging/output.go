package staging

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/mapreduce/internal/tracker"
)

const success = "_SUCCESS"

// Output is one ApplicationMaster attempt's hold on the job's output.
type Output struct {
	// Committed is set if an earlier attempt committed the output, and Counters are then its.
	Committed bool
	Counters  tracker.Counters

	*Session
	plan    *Plan
	attempt int32
	folder  string
}

// TakeOver ends the earlier attempts' power to commit, and drops what they had accepted.
func (s *Session) TakeOver(ctx context.Context, plan *Plan, attempt int32) (*Output, error) {
	o := &Output{Session: s, plan: plan, attempt: attempt, folder: plan.folder(attempt)}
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
	if o.Committed, err = s.InPlace(ctx, plan); err != nil {
		return nil, err
	} else if !o.Committed {
		return nil, fmt.Errorf("the job's unfinished output is gone from %s", plan.Root)
	}
	return o, o.readCounters(ctx)
}

// readCounters finds those of the attempt that committed: no later one has written any.
func (o *Output) readCounters(ctx context.Context) error {
	for earlier := o.attempt - 1; earlier > 0; earlier-- {
		data, err := o.Files.ReadFile(ctx, o.plan.counters(earlier))
		if err == nil {
			return gob.NewDecoder(bytes.NewReader(data)).Decode(&o.Counters)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fmt.Errorf("the output is committed, but the job's counters are gone from %s", o.plan.Root)
}

func (o *Output) writeCounters(ctx context.Context, counters tracker.Counters) error {
	w, err := o.CreateDraft(ctx, o.plan.counters(o.attempt))
	if err != nil {
		return err
	}
	defer w.Abort()
	if err := gob.NewEncoder(w).Encode(counters); err != nil {
		return err
	}
	return w.Close()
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

// InPlace reports whether the output exists and is this job's.
func (s *Session) InPlace(ctx context.Context, plan *Plan) (bool, error) {
	info, err := s.Files.Stat(ctx, plan.Output)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.ID() == plan.OutputID, err
}

// Accept makes a task attempt's draft a part of the output.
func (o *Output) Accept(ctx context.Context, draft, part string) error {
	return o.Files.Rename(ctx, draft, path.Join(o.folder, part))
}

// Commit puts the output in its place, in one step. It first stores the counters,
// for another attempt to report if this one dies before it has.
func (o *Output) Commit(ctx context.Context, counters tracker.Counters) error {
	if o.Committed {
		return nil
	}
	if err := o.writeCounters(ctx, counters); err != nil {
		return fmt.Errorf("store the counters: %w", err)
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
	if done, _ := o.InPlace(ctx, o.plan); done { // Only the answer was lost.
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
