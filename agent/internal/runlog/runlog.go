// Package runlog keeps a role's logs: one numbered file for each run.
//
// A daemon appends to its file directly, so that it needs no agent to log. A
// file that grows too large is therefore rotated by copying and truncating it,
// which can lose a line written between the two.
package runlog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/howdah-project/howdah/internal/clock"
)

const (
	// MaxSize is the size past which a run's log is rotated.
	MaxSize = 16 << 20
	// TightSize replaces it on a disk that has only the masters' reserve left.
	TightSize = 256 << 10
	// keepRuns is how many runs' logs a role keeps.
	keepRuns = 5
	// older is the suffix of the part of a run's log that was rotated out.
	older = ".1"
)

// Dir is the folder of one role's logs.
type Dir string

func (d Dir) path(run int) string { return filepath.Join(string(d), strconv.Itoa(run)+".log") }

// runs returns the numbers of the runs, newest first.
func (d Dir) runs() []int {
	entries, _ := os.ReadDir(string(d)) // a role that never ran has no folder
	var runs []int
	for _, entry := range entries {
		if run, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".log")); err == nil {
			runs = append(runs, run)
		}
	}
	slices.Sort(runs)
	slices.Reverse(runs)
	return runs
}

// Begin makes the log of a new run and drops the oldest.
func (d Dir) Begin() (*os.File, error) {
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return nil, err
	}
	runs, next := d.runs(), 1
	if len(runs) > 0 {
		next = runs[0] + 1
	}
	for _, run := range runs[min(len(runs), keepRuns-1):] {
		os.Remove(d.path(run) + older)
		os.Remove(d.path(run))
	}
	return os.OpenFile(d.path(next), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func (d Dir) openLatest(flag int) (*os.File, error) {
	runs := d.runs()
	if len(runs) == 0 {
		return nil, fs.ErrNotExist
	}
	return os.OpenFile(d.path(runs[0]), flag, 0)
}

// Append adds a line to the latest run's log.
func (d Dir) Append(line string) error {
	f, err := d.openLatest(os.O_WRONLY | os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line + "\n")
	return errors.Join(err, f.Close())
}

// LastWords returns the line that best says why the latest run ended: the head
// of a Go crash report, or else the last line.
func (d Dir) LastWords() string {
	f, err := d.openLatest(os.O_RDONLY)
	if err != nil {
		return ""
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(f, max(0, size-256<<10), 256<<10))
	var words []byte
	for line := range bytes.Lines(bytes.TrimSpace(tail)) {
		words = bytes.TrimSpace(line)
		if bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: ")) {
			break
		}
	}
	words = bytes.TrimPrefix(words, []byte("howdah: "))
	return strings.ToValidUTF8(string(words[:min(len(words), 500)]), "?")
}

// Rotate moves the latest run's log aside if it has more than limit bytes.
func (d Dir) Rotate(limit int64) error {
	f, err := d.openLatest(os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Size() <= limit {
		return err
	}
	aside, err := os.OpenFile(f.Name()+older, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(aside, f)
	// Truncate even if the copy failed: the likely cause is a full disk.
	return errors.Join(err, f.Truncate(0), aside.Close())
}

// Read writes a run's log to w: the latest, or the one before it. The error is
// fs.ErrNotExist if there is no such run. With follow it goes on, through
// rotations and into later runs, until the context ends.
func (d Dir) Read(ctx context.Context, w io.Writer, previous, follow bool) error {
	runs := d.runs()
	if previous && len(runs) > 0 {
		runs = runs[1:]
	}
	if len(runs) == 0 {
		return fs.ErrNotExist
	}
	run := runs[0]
	if _, err := copyFrom(w, d.path(run)+older, 0); err != nil {
		return err
	}
	var offset int64
	for {
		// Looked for first, so that this run's last lines are not skipped.
		later := slices.DeleteFunc(d.runs(), func(r int) bool { return r <= run })
		if info, err := os.Stat(d.path(run)); err == nil && info.Size() < offset {
			if _, err := copyFrom(w, d.path(run)+older, offset); err != nil {
				return err
			}
			offset = 0
		}
		n, err := copyFrom(w, d.path(run), offset)
		if offset += n; err != nil || !follow {
			return err
		}
		if len(later) > 0 {
			run, offset = slices.Min(later), 0
		} else if !clock.Sleep(ctx, 100*time.Millisecond) {
			return nil
		}
	}
}

func copyFrom(w io.Writer, path string, offset int64) (int64, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer f.Close()
	return io.Copy(w, io.NewSectionReader(f, offset, 1<<62))
}
