// Package clitest drives the howdah binary as an operator does: by its command
// line, and by the keys and the screen of its console.
package clitest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience is how long anything may take on a busy machine.
const patience = time.Minute

// Operator is a person with a HOWDAH_HOME and a working folder of their own.
type Operator struct {
	T      testing.TB
	Binary string
	Dir    string
	Env    []string
}

// New makes an operator who knows no cluster. Their home has a space and a
// quote in its name.
func New(t testing.TB, binary string) *Operator {
	dir := t.TempDir()
	return &Operator{T: t, Binary: binary, Dir: dir, Env: append(os.Environ(),
		"HOWDAH_HOME="+filepath.Join(dir, "howdah's home"), "HOWDAH_CLUSTER=", "SSH_AUTH_SOCK=", "TERM=xterm-256color")}
}

// For returns the same operator in a subtest.
func (o Operator) For(t *testing.T) *Operator {
	o.T = t
	return &o
}

// Command returns a howdah command that has not been started.
func (o *Operator) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, o.Binary, args...)
	cmd.Dir, cmd.Env = o.Dir, o.Env
	return cmd
}

// Finally runs a command when the test ends, even if its process is killed.
func (o *Operator) Finally(args ...string) {
	cmd := exec.Command("sh", append([]string{"-c", `read -r _; exec "$@"`, "sh", o.Binary}, args...)...)
	var output bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = o.Dir, o.Env, &output
	lifeline, err := cmd.StdinPipe()
	o.Check(err)
	o.Check(cmd.Start())
	o.T.Cleanup(func() {
		lifeline.Close()
		if err := cmd.Wait(); err != nil {
			o.T.Errorf("howdah %s: %v\n%s", strings.Join(args, " "), err, &output)
		}
	})
}

// Check ends the test on an error.
func (o *Operator) Check(err error) {
	o.T.Helper()
	if err != nil {
		o.T.Fatal(err)
	}
}

// Write puts a file in the working folder.
func (o *Operator) Write(name, content string) {
	o.T.Helper()
	o.Check(os.WriteFile(filepath.Join(o.Dir, name), []byte(content), 0o600))
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Try runs a command, which may fail.
func (o *Operator) Try(args ...string) Result {
	o.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := o.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		o.T.Fatalf("howdah %s: %v\n%s", strings.Join(args, " "), errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a command that must succeed, and returns its output.
func (o *Operator) Run(args ...string) string {
	o.T.Helper()
	r := o.Try(args...)
	if r.Status != 0 {
		o.T.Fatalf("howdah %s: exit status %d\n%s%s", strings.Join(args, " "), r.Status, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Fails runs a command that must end with the status, and say the words on stderr.
func (o *Operator) Fails(status int, words string, args ...string) Result {
	o.T.Helper()
	r := o.Try(args...)
	if r.Status != status || !strings.Contains(r.Stderr, words) {
		o.T.Fatalf("howdah %s: want status %d and %q, got status %d\n%s%s", strings.Join(args, " "), status, words, r.Status, r.Stdout, r.Stderr)
	}
	return r
}

// Status is the part of `status --json` that tests read.
type Status struct {
	Cluster string
	Healthy bool
	Hosts   []Host
	Storage struct {
		Blocks, Missing int
		UnderReplicated int `json:"under_replicated"`
	}
	Compute struct{ Containers int }
	Alerts  []struct{ Code, Severity, Host, Message string }
}

// Host is a host in a Status.
type Host struct {
	Name, Address, State, Dir string
	AgentPID                  int `json:"agent_pid"`
	Roles                     []Role
}

// Role is a role in a Status.
type Role struct {
	Name, State   string
	PID, Restarts int
	Leader        bool
	LastExit      string `json:"last_exit"`
}

// Host returns a host, or the zero Host.
func (s Status) Host(name string) Host {
	for _, h := range s.Hosts {
		if h.Name == name {
			return h
		}
	}
	return Host{}
}

// Role returns a role on a host, or the zero Role.
func (s Status) Role(host, name string) Role {
	for _, r := range s.Host(host).Roles {
		if r.Name == name {
			return r
		}
	}
	return Role{}
}

// Leader returns the host on which a role leads, or "".
func (s Status) Leader(role string) string {
	for _, h := range s.Hosts {
		if s.Role(h.Name, role).Leader {
			return h.Name
		}
	}
	return ""
}

// PIDs returns the process of every role and agent, by ROLE@HOST.
func (s Status) PIDs() map[string]int {
	pids := map[string]int{}
	for _, h := range s.Hosts {
		pids["agent@"+h.Name] = h.AgentPID
		for _, r := range h.Roles {
			pids[r.Name+"@"+h.Name] = r.PID
		}
	}
	return pids
}

// Await returns the first status that meets a condition.
func (o *Operator) Await(what string, met func(Status) bool) Status {
	o.T.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		var s Status
		r := o.Try("status", "--json")
		if r.Status == 0 {
			if o.Check(json.Unmarshal([]byte(r.Stdout), &s)); met(s) {
				return s
			}
		}
		if time.Now().After(deadline) {
			o.T.Fatalf("timed out waiting until %s:\n%s%s", what, o.Try("status").Stdout, r.Stderr)
		}
	}
}

// Status returns the status as it is now.
func (o *Operator) Status() Status {
	o.T.Helper()
	return o.Await("the cluster answers", func(Status) bool { return true })
}

// Healthy waits for a healthy cluster.
func (o *Operator) Healthy() Status {
	o.T.Helper()
	return o.Await("the cluster is healthy", func(s Status) bool { return s.Healthy })
}

// Signal sends a signal to a process of the operator's cluster.
func (o *Operator) Signal(pid int, signal os.Signal) {
	o.T.Helper()
	if pid <= 1 {
		o.T.Fatalf("there is no process to send %s to", signal)
	}
	p, err := os.FindProcess(pid)
	o.Check(err)
	o.Check(p.Signal(signal))
}

// CheckWordCount compares the output of wordcount with the counts that are wanted.
func CheckWordCount(output string, want map[string]int) error {
	seen := map[string]bool{}
	for line := range strings.Lines(output) {
		word, count, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if seen[word] || count != strconv.Itoa(want[word]) {
			return fmt.Errorf("the output has %q, but the word should be there once, with %d", line, want[word])
		}
		seen[word] = true
	}
	if len(seen) != len(want) {
		return fmt.Errorf("the output has %d words, want %d", len(seen), len(want))
	}
	return nil
}
