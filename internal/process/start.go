package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// watcher is the shell that stays. It outlasts signals to the group, records
// the status, and takes the program's leftover children with it when it goes.
const watcher = `trap : HUP INT TERM; /bin/sh -c "$@"; echo $? >&2; kill -s KILL 0`

// gate is the shell that becomes the program.
const gate = `echo $$ >&3; read -r _ || exit 125; umask "$1"; exec >>"$2" 2>>"$3" </dev/null 3>&-; shift 3; exec "$@"`

const (
	recordFile = "process.json"
	statusFile = "status"
)

// Spec says what to run.
type Spec struct {
	Command []string
	Env     []string
	Dir     string
	// Stdout and Stderr are opened for appending with the program's own rights.
	Stdout, Stderr string
	// Account is nil for the supervisor's own.
	Account *syscall.Credential
	Umask   fs.FileMode
	// Note is kept with the record, for whoever adopts the process.
	Note json.RawMessage
}

// record describes a process until the host restarts, so it is not synced.
type record struct {
	Watcher Identity        `json:"watcher"`
	Program Identity        `json:"program"`
	Started time.Time       `json:"started"`
	Note    json.RawMessage `json:"note,omitempty"`
}

func (r record) alive() bool { return r.Program.Alive() || r.Watcher.Alive() }

// Start runs a program and keeps its record in dir, replacing that of a
// program that has ended.
func Start(dir string, spec Spec) (*Process, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("the command is empty")
	}
	if r, err := readRecord(dir); err == nil && r.alive() {
		return nil, fmt.Errorf("start %s: process %d of %s still runs", spec.Command[0], r.Program.PID, dir)
	}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	status, err := os.OpenFile(filepath.Join(dir, statusFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer status.Close()
	pidIn, pidOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer pidIn.Close()
	defer pidOut.Close()

	args := []string{"-c", watcher, "howdah-watch", gate, "howdah", fmt.Sprintf("%03o", uint32(spec.Umask)), spec.Stdout, spec.Stderr}
	cmd := exec.Command("/bin/sh", append(args, spec.Command...)...)
	cmd.Env, cmd.Dir = append([]string{}, spec.Env...), spec.Dir
	cmd.Stderr, cmd.ExtraFiles = status, []*os.File{pidOut}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: spec.Account}
	release, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s in %s: %w", spec.Command[0], spec.Dir, err)
	}
	pidOut.Close()

	r, err := describe(cmd.Process.Pid, pidIn, spec.Note)
	if err == nil {
		err = r.write(dir)
	}
	if err == nil {
		_, err = release.Write([]byte("\n"))
	}
	release.Close()
	if err != nil {
		_ = cmd.Wait() // the closed gate ends it
		return nil, errors.Join(fmt.Errorf("start %s: %w", spec.Command[0], err), os.RemoveAll(dir))
	}
	return watch(dir, r, func() { _ = cmd.Wait() }), nil // the watcher always dies by its own signal
}

func describe(watcherPID int, pidIn *os.File, note json.RawMessage) (r record, err error) {
	var pid int
	if _, err := fmt.Fscanln(pidIn, &pid); err != nil {
		return r, fmt.Errorf("read its pid: %w", err)
	}
	r = record{Started: time.Now(), Note: note}
	if r.Watcher, err = Identify(watcherPID); err == nil {
		r.Program, err = Identify(pid)
	}
	return r, err
}

func (r record) write(dir string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, recordFile), data, 0o600)
}

// Adopt returns the process recorded in dir, which may have ended. The error is
// fs.ErrNotExist if none was started there.
func Adopt(dir string) (*Process, error) {
	r, err := readRecord(dir)
	if err != nil {
		return nil, err
	}
	return watch(dir, r, nil), nil
}

func readRecord(dir string) (r record, err error) {
	data, err := os.ReadFile(filepath.Join(dir, recordFile))
	if err == nil && json.Unmarshal(data, &r) != nil {
		err = fs.ErrNotExist // cut short: the gate never opened, or the power failed
	}
	return r, err
}
