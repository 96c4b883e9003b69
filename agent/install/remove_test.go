package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
)

func filesUnder(t *testing.T, root string) string {
	t.Helper()
	var files []string
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(files, " ")
}

func TestRemoveDeletesOnlyWhatHowdahMade(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	root, sum := t.TempDir(), strings.Repeat("a", 64)
	dir := hostdir.Dir(root + "/dir")
	var err error
	for _, file := range []string{
		"dir/versions/" + sum, "dir/versions/" + sum + ".part", "dir/keys/k", "dir/logs/l", "dir/state/s", "disk/ours/block",
		"dir/notes", "dir/versions/theirs", "disk/photo",
	} {
		path := filepath.Join(root, file)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644))
	}
	enrolment := &api.Enrolment{Format: enrolmentFormat, ClusterId: "id", ClusterName: "c", HostId: "h", HostName: "h", Folders: []string{root + "/disk/ours", root + "/unmounted"}}
	err = errors.Join(err, disk.WriteMessage(dir.Enrolment(), enrolment, 0o644), os.Symlink("versions/"+sum, dir.Binary()), os.Symlink("../photo", root+"/disk/ours/link"))
	if err != nil {
		t.Fatal(err)
	}

	before := filesUnder(t, root)
	if _, err := Remove(dir, &api.RemoveRequest{ClusterId: "other", Purge: true}); !strings.Contains(fmt.Sprint(err), "another cluster") || filesUnder(t, root) != before {
		t.Fatalf("another cluster's purge: %v, leaving %s", err, filesUnder(t, root))
	}
	const theirs = "dir/notes dir/versions/theirs disk/photo"
	for _, step := range []struct {
		purge          bool
		left, notFound string
	}{
		{false, "dir/host.json dir/keys/k dir/logs/l dir/notes dir/run/agent.lock dir/state/s dir/versions/theirs disk/ours/block disk/ours/link disk/photo", ""},
		{true, theirs, root + "/unmounted"},
		{true, theirs, ""},
	} {
		resp, err := Remove(dir, &api.RemoveRequest{ClusterId: "id", Purge: step.purge})
		if err != nil || filesUnder(t, root) != step.left || strings.Join(resp.NotFound, " ") != step.notFound {
			t.Fatalf("purge %v: %v, %v, leaving %s", step.purge, resp, err, filesUnder(t, root))
		}
	}

	if err := os.Symlink("notes", dir.Binary()); err != nil {
		t.Fatal(err)
	}
	if _, err := Remove(dir, &api.RemoveRequest{}); err != nil || filesUnder(t, root) != "dir/howdah "+theirs {
		t.Errorf("with a link of the user's own: %v, leaving %s", err, filesUnder(t, root))
	}
}
