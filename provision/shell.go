package provision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/plain"
)

// Shell is a way to run commands on one host.
type Shell interface {
	// Run runs a command. A failure of the command itself is an *ExitError.
	Run(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) error
	// Upload puts the binary at path, whole or not at all. It reports how many
	// bytes have been sent.
	Upload(ctx context.Context, binary Binary, path string, sent func(int64)) error
	Close() error
}

// ExitError is a command's exit status, other than zero.
type ExitError struct{ Status int }

func (e *ExitError) Error() string { return fmt.Sprintf("exit status %d", e.Status) }

// Connector opens a shell on a host.
type Connector func(ctx context.Context, host *api.Host) (Shell, error)

// marker separates a script's output from what the account's start-up files print.
const marker = "\n-- howdah --\n"

// runScript runs a POSIX shell script and returns its output. Arguments reach
// it as $1 and so on, never as part of its text.
func runScript(ctx context.Context, shell Shell, stdin io.Reader, script string, args ...string) ([]byte, error) {
	const preamble = `umask 022; echo; echo -- howdah --; echo >&2; echo -- howdah -- >&2; `
	var stdout, stderr bytes.Buffer
	err := shell.Run(ctx, append([]string{"sh", "-c", preamble + script, "sh"}, args...), stdin, &stdout, &stderr)
	_, output, ran := bytes.Cut(stdout.Bytes(), []byte(marker))
	complaint := stderr.String()
	if _, own, ok := strings.Cut(complaint, marker); ok {
		complaint = own
	} else if i := strings.Index(complaint, "sudo: "); i >= 0 {
		complaint = strings.TrimSpace(complaint[i:]) + " (ssh { sudo = true } needs sudo without a password)"
	}
	complaint = strings.TrimPrefix(strings.TrimSpace(complaint), "howdah: ")
	if _, exited := errors.AsType[*ExitError](err); exited && complaint != "" {
		return nil, errors.New(complaint)
	}
	if !ran && ctx.Err() == nil {
		return nil, errors.Join(fmt.Errorf("the account did not run sh; it said %q", strings.TrimSpace(stdout.String()+complaint)), err)
	}
	return output, err
}

// call runs a `howdah host` command, which reads one message and prints one.
func call(ctx context.Context, shell Shell, req, resp proto.Message, binary string, args ...string) error {
	input, err := protojson.Marshal(req)
	if err != nil {
		return err
	}
	output, err := runScript(ctx, shell, bytes.NewReader(input), `exec "$@"`, append([]string{binary, "host"}, args...)...)
	if err != nil {
		return err
	}
	return protojson.Unmarshal(output, resp)
}

func commandLine(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = plain.ShellWord(word)
	}
	return strings.Join(words, " ")
}

// atOnce is how many hosts are worked on at a time.
const atOnce = 64

// forEach works on every host and returns every failure. Hosts that fail in the
// same words share a line.
func forEach(ctx context.Context, hosts []*Host, work func(*Host) error) error {
	errs, slots := make([]error, len(hosts)), make(chan struct{}, atOnce)
	var workers sync.WaitGroup
	for i, host := range hosts {
		slots <- struct{}{}
		workers.Go(func() {
			errs[i] = work(host)
			<-slots
		})
	}
	if workers.Wait(); ctx.Err() != nil {
		return ctx.Err() // which is what the hosts failed of
	}
	var distinct []error
	names := map[string][]string{}
	for i, err := range errs {
		if err == nil {
			continue
		}
		if names[err.Error()] == nil {
			distinct = append(distinct, err)
		}
		names[err.Error()] = append(names[err.Error()], hosts[i].Name)
	}
	for i, err := range distinct {
		distinct[i] = fmt.Errorf("%s: %w", strings.Join(names[err.Error()], ", "), err)
	}
	return errors.Join(distinct...)
}
