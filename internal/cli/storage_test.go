package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/hostdir"
)

func TestReleaseUnknownAfterARestore(t *testing.T) {
	o := newOperator(t)
	o.Run("dev", "--detach", "--hosts", "1")
	state, backup := hostdir.Dir(o.Healthy().Hosts[0].Dir).State(api.NameNode), filepath.Join(t.TempDir(), "copy")
	o.Run("stop", "storage", "--yes")
	o.Check(os.CopyFS(backup, os.DirFS(state)))
	o.Run("start", "storage")
	o.Write("f", "written after the copy")
	o.Run("fs", "-put", "f", "/f")
	o.Run("stop", "storage", "--yes")
	o.Fails(1, "storage is stopped", "storage", "release-unknown")
	o.Check(os.RemoveAll(state))
	o.Check(os.CopyFS(state, os.DirFS(backup)))
	o.Run("start", "storage")

	o.Fails(2, "Delete 1 unknown replica in cluster dev", "storage", "release-unknown")
	o.Run("storage", "release-unknown", "--yes")
	daemontest.Eventually(t, "none is left", func() bool {
		return strings.Contains(o.Run("storage", "release-unknown", "--yes"), "has no unknown replicas")
	})
}
