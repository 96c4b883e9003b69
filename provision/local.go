package provision

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
)

// Local returns a connector for hosts that are all this machine. They share one
// copy of the binary, by hard links, and so share its pages in memory.
func Local() Connector {
	shell := &localShell{}
	return func(context.Context, *api.Host) (Shell, error) { return shell, nil }
}

type localShell struct {
	mu     sync.Mutex
	copied string
}

func (*localShell) Run(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &ExitError{exit.ExitCode()}
	}
	return err
}

func (s *localShell) Upload(ctx context.Context, binary Binary, path string, sent func(int64)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer sent(binary.Size)
	if err := disk.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if s.copied != "" {
		return os.Link(s.copied, path)
	}
	// A child process writes the copy. If this one did, another of its children
	// could inherit the open file, which could then not be executed.
	if _, err := runScript(ctx, s, nil, `cp "$1" "$2"`, binary.Path, path+".part"); err != nil {
		return err
	}
	f, err := os.Open(path + ".part")
	if err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	s.copied = path
	return disk.Rename(f.Name(), path)
}

func (*localShell) Close() error { return nil }
