package runlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"
)

func begin(t *testing.T, d Dir, text string) *os.File {
	t.Helper()
	f, err := d.Begin()
	if err == nil {
		_, err = f.WriteString(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func read(t *testing.T, d Dir, previous bool) string {
	t.Helper()
	var out strings.Builder
	if err := d.Read(t.Context(), &out, previous, false); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOnlyTheLatestRunsAreKept(t *testing.T) {
	d := Dir(t.TempDir() + "/role")
	if err := d.Read(t.Context(), io.Discard, false, false); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("before the first run: %v", err)
	}
	for run := range 11 {
		daemon := begin(t, d, fmt.Sprint("run ", run))
		err := d.Rotate(1)
		if _, writeErr := daemon.WriteString(" goes on"); err != nil || writeErr != nil {
			t.Fatal(err, writeErr)
		}
	}
	files, _ := os.ReadDir(string(d))
	if latest, previous := read(t, d, false), read(t, d, true); latest != "run 10 goes on" || previous != "run 9 goes on" || len(files) != 2*keepRuns {
		t.Errorf("got %q and %q in %v", latest, previous, files)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestFollowThroughRotationAndACrashLoop(t *testing.T) {
	d := Dir(t.TempDir())
	begin(t, d, "first\n")
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var got string
	err := d.Read(ctx, writerFunc(func(p []byte) (n int, err error) {
		switch got += string(p); string(p) {
		case "first\n":
			err = errors.Join(d.Append("unread"), d.Rotate(1), d.Append("new"))
		case "new\n": // more runs than are kept pass before the reader looks again
			for run := range keepRuns + 1 {
				begin(t, d, fmt.Sprint(run))
			}
		case fmt.Sprint(keepRuns):
			cancel()
		}
		return len(p), err
	}), false, true)
	if want := "first\nunread\nnew\n12345"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestLastWords(t *testing.T) {
	for log, want := range map[string]string{
		"":                                     "",
		"started\nhowdah: port busy\r\n\n":     "port busy",
		"ok\npanic: nil map\n\ngoroutine 1:\n": "panic: nil map",
		"x" + strings.Repeat("é", 300):         "x" + strings.Repeat("é", 249) + "?",
	} {
		d := Dir(t.TempDir())
		if begin(t, d, log); d.LastWords() != want {
			t.Errorf("%q: got %q, want %q", log, d.LastWords(), want)
		}
	}
}
