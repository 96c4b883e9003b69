package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// run starts a shell script in a folder with an awkward name. Its output is in
// dir/out and its record in dir/record.
func run(t *testing.T, script string, args ...string) (p *Process, dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "it's \"$(é)\" *\n`x`")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	p, err := Start(dir+"/record", Spec{
		Command: append([]string{"/bin/sh", "-c", script, "script"}, args...), Env: []string{"ODD=a b\n$c"},
		Dir: dir, Stdout: dir + "/out", Stderr: dir + "/out", Umask: 0o027, Note: []byte(`"note"`),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Stop(0) })
	return p, dir
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !cond(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for ", what)
		}
	}
}

// output waits until the program has written a whole line.
func output(t *testing.T, dir string) string {
	t.Helper()
	var data []byte
	eventually(t, "output", func() bool {
		data, _ = os.ReadFile(dir + "/out")
		return strings.HasSuffix(string(data), "\n")
	})
	return strings.TrimSuffix(string(data), "\n")
}

func adopt(t *testing.T, dir string) *Process {
	t.Helper()
	p, err := Adopt(dir + "/record")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Release)
	return p
}

func TestProgramGetsExactlyWhatItWasGiven(t *testing.T) {
	t.Setenv("LEAK", "the supervisor's")
	args := []string{"", "a b", "'\"", "$(false)", "`false`", "*", "-n", "x\ny", `\`, "é\xff"}
	p, dir := run(t, `printf '%s|' "$@" "$ODD" "$LEAK" $$; umask`, args...)
	<-p.Done()
	if got, want := output(t, dir), fmt.Sprintf("%s|a b\n$c||%d|0027", strings.Join(args, "|"), p.PID()); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExitIsKeptForALaterSupervisor(t *testing.T) {
	for script, want := range map[string]string{
		"exit 0": "0 exit status 0", "exit 7": "7 exit status 7", "kill -s KILL $$": "137 killed by SIGKILL",
		"kill -s KILL 0": "-1 no status",
	} {
		p, dir := run(t, script)
		<-p.Done()
		if exit := adopt(t, dir).Exit(); !strings.HasPrefix(fmt.Sprint(exit.GetCode(), " ", exit.GetReason()), want) {
			t.Errorf("%s: got %v, want %s", script, exit, want)
		}
	}
}

func TestUnwritableOutputIsExplained(t *testing.T) {
	dir := t.TempDir()
	p, err := Start(dir+"/record", Spec{Command: []string{"/bin/sh"}, Stdout: dir + "/gone/out", Stderr: os.DevNull})
	if err != nil {
		t.Fatal(err)
	}
	if <-p.Done(); p.Exit().Code == 0 || !strings.Contains(p.Exit().Reason, "gone/out") {
		t.Errorf("got %v", p.Exit())
	}
}

func TestAdoptedProgramIsStopped(t *testing.T) {
	p, dir := run(t, "trap 'exit 3' TERM; echo ready; kill -s STOP $$; while :; do :; done")
	output(t, dir)
	adopted := adopt(t, dir)
	if adopted.Exit() != nil || adopted.PID() != p.PID() || string(adopted.Note()) != `"note"` || !adopted.Started().Equal(p.Started()) {
		t.Fatalf("adopted %+v", adopted.record)
	}
	if _, err := Start(dir+"/record", Spec{Command: []string{"/bin/sh"}}); !strings.Contains(fmt.Sprint(err), "still runs") {
		t.Errorf("a second start: %v", err)
	}
	if exit := adopted.Stop(30 * time.Second); exit.Code != 3 {
		t.Errorf("got %v", exit)
	}
}

func TestIgnoredSIGTERM(t *testing.T) {
	p, dir := run(t, "trap '' TERM; echo ready; exec sleep 60")
	output(t, dir)
	if exit := p.Stop(10 * time.Millisecond); exit.Reason != "killed by SIGKILL" {
		t.Errorf("got %v", exit)
	}
}

func TestLeftoverChildrenDie(t *testing.T) {
	p, dir := run(t, "trap '' TERM HUP; sleep 60 & echo $!")
	<-p.Done()
	child, err := strconv.Atoi(output(t, dir))
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, "the child to die", func() bool { _, err := Identify(child); return err != nil })
}

func TestStrangerIsNeitherAdoptedNorSignalled(t *testing.T) {
	p, _ := run(t, "exec sleep 60")
	for name, edit := range map[string]func(*Identity){
		"a reused pid": func(id *Identity) { id.Start-- },
		"another boot": func(id *Identity) { id.Boot = "other" },
	} {
		r, dir := p.record, t.TempDir()
		edit(&r.Program)
		edit(&r.Watcher)
		if err := errors.Join(os.Mkdir(dir+"/record", 0o700), r.write(dir+"/record")); err != nil {
			t.Fatal(err)
		}
		if exit := adopt(t, dir).Stop(0); exit.Code != -1 || !p.record.Program.Alive() {
			t.Errorf("%s: got %v", name, exit)
		}
	}
}

func TestRecordCutShort(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, recordFile), []byte(`{"watch`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Adopt(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestAliveWithoutDescriptors(t *testing.T) {
	var limit syscall.Rlimit
	self, err := Identify(os.Getpid())
	if err := errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)); err != nil {
		t.Fatal(err)
	}
	err = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max})
	alive := self.Alive()
	if err := errors.Join(err, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)); err != nil || !alive {
		t.Errorf("alive: %v (%v)", alive, err)
	}
}
