package fsshell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/plain"
)

// Hadoop's exit codes, besides 0.
const (
	exitFailure = 1
	exitUsage   = 255
)

// Stdio is a command's standard streams. Progress is shown if Err is a terminal.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

type shell struct {
	invocation
	stdio  Stdio
	out    *bufio.Writer
	client *hdfs.Client

	mu     sync.Mutex
	errors io.Writer
	failed bool
}

// Run runs the command line that follows "fs", and returns the exit code. It
// calls connect at most once, and only for a well-formed command that needs the
// cluster. The caller closes the client.
func Run(ctx context.Context, connect func(context.Context) (*hdfs.Client, error), args []string, stdio Stdio) int {
	s := &shell{stdio: stdio, out: bufio.NewWriterSize(stdio.Out, 64<<10), errors: stdio.Err}
	action, err := s.parse(args)
	if err != nil {
		s.explain(err)
		return exitUsage
	}
	if !s.command.offline {
		s.client, err = connect(ctx)
	}
	if err == nil {
		err = action(ctx, s)
	}
	if flushErr := s.out.Flush(); err == nil && !s.failed {
		err = flushErr
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	s.fail(err)
	if s.failed {
		return exitFailure
	}
	return 0
}

// errSilent fails a command without a message.
var errSilent = errors.New("failed")

// fail reports an error, if there is one, and lets the command go on.
func (s *shell) fail(err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = true
	if !errors.Is(err, errSilent) && !errors.Is(err, context.Canceled) {
		s.out.Flush()
		fmt.Fprintf(s.errors, "%s: %s\n", s.command.name, plain.Line(err.Error()))
	}
}

// sentence makes an error that is shown by itself, and so is worded as Hadoop's
// are and not as a link in a chain.
func sentence(format string, args ...any) error { return fmt.Errorf(format, args...) }

// A fileError names a path as the user did, in Hadoop's manner.
type fileError struct {
	shown string
	cause error
}

func (e *fileError) Error() string { return fmt.Sprintf("`%s': %s", e.shown, describe(e.cause)) }
func (e *fileError) Unwrap() error { return e.cause }

// about attributes an error to a path. The NameNode's refusals name theirs already.
func about(shown string, err error) error {
	if err == nil {
		return nil
	}
	if named, ok := errors.AsType[*fileError](err); ok {
		return named
	}
	if refusal, ok := errors.AsType[*rpc.Error](err); ok && refusal.Class != rpc.FileNotFound && refusal.Class != rpc.FileAlreadyExists {
		return refusal
	}
	return &fileError{shown, err}
}

// describe words an error as Hadoop's PathIOExceptions do.
func describe(err error) string {
	switch {
	case errors.Is(err, syscall.ENOTEMPTY):
		return "Directory is not empty"
	case errors.Is(err, syscall.ENOTDIR):
		return "Is not a directory"
	case errors.Is(err, fs.ErrNotExist):
		return "No such file or directory"
	case errors.Is(err, fs.ErrExist):
		return "File exists"
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	} else if inner, ok := errors.AsType[*os.LinkError](err); ok {
		err = inner.Err
	}
	text := err.Error()
	return strings.ToUpper(text[:min(1, len(text))]) + text[min(1, len(text)):]
}

// readsTerminal reports whether there is someone to ask.
func (s Stdio) readsTerminal() bool {
	f, ok := s.In.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// showsTerminal reports whether errors and progress go to a terminal.
func (s Stdio) showsTerminal() bool {
	f, ok := s.Err.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
