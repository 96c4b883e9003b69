package clitest

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// Terminal is a howdah command in a terminal emulator of 100 by 30.
type Terminal struct {
	o     *Operator
	cmd   *exec.Cmd
	pty   *os.File
	ended chan struct{}

	mu     sync.Mutex
	screen *vt.Emulator
}

// Terminal starts a command. It is killed if it outlives the test.
func (o *Operator) Terminal(args ...string) *Terminal {
	o.T.Helper()
	const width, height = 100, 30
	t := &Terminal{o: o, cmd: o.Command(o.T.Context(), args...), screen: vt.NewEmulator(width, height), ended: make(chan struct{})}
	var err error
	t.pty, err = pty.StartWithSize(t.cmd, &pty.Winsize{Cols: width, Rows: height})
	o.Check(err)
	// Both copies end with an error when the terminal closes.
	go func() { _, _ = io.Copy(t.pty, t.screen) }() // the emulator's answers to queries
	go func() {
		defer close(t.ended)
		_, _ = io.Copy(t, t.pty)
		_ = t.cmd.Wait() // Wait reports it
	}()
	o.T.Cleanup(func() {
		<-t.ended
		t.screen.InputPipe().(io.Closer).Close()
		t.pty.Close()
	})
	return t
}

func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.Write(p)
}

// Screen returns the text on the screen.
func (t *Terminal) Screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.String()
}

// Type presses keys.
func (t *Terminal) Type(keys string) {
	t.o.T.Helper()
	_, err := t.pty.WriteString(keys)
	t.o.Check(err)
}

// See waits until the screen matches a regular expression, and returns the groups.
func (t *Terminal) See(pattern string) []string {
	t.o.T.Helper()
	re := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		screen := t.Screen()
		if match := re.FindStringSubmatch(screen); match != nil {
			return match
		}
		if time.Now().After(deadline) {
			t.o.T.Fatalf("the screen never showed %s:\n%s", pattern, screen)
		}
	}
}

// Wait waits for the command to end, and returns its exit status.
func (t *Terminal) Wait() int {
	t.o.T.Helper()
	select {
	case <-t.ended:
	case <-time.After(patience):
		t.o.T.Fatalf("the command has not ended:\n%s", t.Screen())
	}
	return t.cmd.ProcessState.ExitCode()
}
