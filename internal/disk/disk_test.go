package disk

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
)

func TestWriteFileReplacesAndLeavesNothingElse(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0o077))
	if err := errors.Join(WriteFile("f", []byte("the old"), 0o600), WriteFile("f", []byte("new"), 0o644), MkdirAll("a/b/", 0o700), MkdirAll("a", 0o700)); err != nil {
		t.Fatal(err)
	}
	if err := WriteFile("a", nil, 0o600); err == nil {
		t.Error("a folder was replaced")
	}
	for _, path := range []string{"f", "f/x"} {
		if err := MkdirAll(path, 0o700); !errors.Is(err, syscall.ENOTDIR) {
			t.Errorf("a folder at %s: %v", path, err)
		}
	}
	data, _ := os.ReadFile("f")
	entries, _ := os.ReadDir(".")
	if info, err := os.Stat("f"); err != nil || info.Mode() != 0o644 || string(data) != "new" || len(entries) != 2 {
		t.Errorf("got %q, %v, %v among %v", data, info, err, entries)
	}
}

func TestMkdirAllInAForbiddenFolder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.Chmod(dir, 0); err != nil {
		t.Fatal(err)
	}
	err := MkdirAll("a/b", 0o700)
	if restored := os.Chmod(dir, 0o700); restored != nil || errors.Is(err, os.ErrPermission) != (os.Geteuid() != 0) {
		t.Errorf("got %v (%v)", err, restored)
	}
}

func TestNewerMessageIsNotHalfRead(t *testing.T) {
	path := t.TempDir() + "/m.json"
	var queue api.Queue
	if err := errors.Join(WriteMessage(path, &api.Queue{Name: "é", MaxCapacity: 3}, 0o600), ReadMessage(path, &queue)); err != nil || queue.Name != "é" {
		t.Errorf("got %v, %v", &queue, err)
	}
	if err := ReadMessage(path, &api.EnvVar{}); !strings.Contains(fmt.Sprint(err), "max_capacity") {
		t.Errorf("an unknown field: %v", err)
	}
}

func TestLock(t *testing.T) {
	path := t.TempDir() + "/lock"
	for range 2 {
		held, err := Lock(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Lock(path); !errors.Is(err, ErrLocked) {
			t.Errorf("a second lock: %v", err)
		}
		held.Close()
	}
}

func TestReserve(t *testing.T) {
	const M, G = 1 << 20, 1 << 30
	for _, c := range []struct {
		size, free uint64
		small      bool
		want       Space
	}{
		{100 * G, 50 * G, false, Space{95 * G, 45 * G}},
		{1000 * G, 7 * G, false, Space{992 * G, 0}},
		{G, G, false, Space{512 * M, 512 * M}},
		{G, G, true, Space{896 * M, 896 * M}},
		{M, M, true, Space{}},
	} {
		if got := lessReserve(c.size, c.free, c.small); got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
