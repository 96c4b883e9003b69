package nodemanager

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/yarn"
)

func TestANodeThatAJobHasFilledOpensAgain(t *testing.T) {
	dir := t.TempDir()
	const spill, large, small = "apps/a/spill", "logs/a/container_1/stdout", "logs/a/container_2/stdout"
	for name, size := range map[string]int64{spill: 2 * largeLogs, large: 2 * largeLogs, small: 100} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600), os.Truncate(path, size)); err != nil {
			t.Fatal(err)
		}
	}
	m := &manager{
		env: &daemon.Env{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, ctx: t.Context(), containers: map[yarn.ContainerID]*container{},
		scratch: scratch{dirs: []string{dir}, room: func(string, bool) (disk.Space, error) {
			return disk.Space{Available: uint64(max(largeLogs-treeSize(dir), 0))}, nil
		}},
	}
	c := m.add(&computepb.NodeContainer{Status: &computepb.ContainerStatus{}})
	defer c.unwant()
	want := func(closed bool, files ...string) {
		t.Helper()
		left := slices.DeleteFunc([]string{spill, large, small}, func(name string) bool { return len(matching(dir, name)) == 0 })
		_, err := m.openDirs()
		if trouble := m.status(false).Trouble; (err != nil) != closed || (trouble != "") != closed || !slices.Equal(left, files) {
			t.Fatalf("a new container meets %v, the ResourceManager hears %q, and the files are %v", err, trouble, left)
		}
	}

	want(true, spill, large, small)
	if c.record.Stopping.GetStatus() != yarn.ExitDisksFailed {
		t.Fatalf("the container is to stop with %v", c.record.Stopping)
	}
	m.watchDisks()
	want(true, spill, large, small) // The container's end may yet give room.
	c.record.Status.Exit = c.record.Stopping
	m.watchDisks()
	want(true, small)
	m.watchDisks()
	want(false, small)
}
