package namenode_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/hostdir"
	"github.com/howdah-project/howdah/internal/pki"
)

func wipe(t *testing.T, dir string) {
	t.Helper()
	must(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
}

func (s storage) blockFiles(host string) []string {
	files, err := filepath.Glob(s.Spec.Host(host).DataDirs[0] + "/*/*/*/blk_*[0-9]")
	must(s.t, err)
	return files
}

func TestAHostThatIsEnrolledAnewHasLostItsReplicas(t *testing.T) {
	s := startStorage(t, 4, time.Hour)
	data := noise(3 * blockSize)
	s.write("/f", data)
	must(t, s.client.SetReplication(t.Context(), "/f", 4))
	s.awaitReplicas(3, 4)

	host := s.Spec.Host("host4")
	s.Stop(host.Name, api.DataNode)
	wipe(t, host.DataDirs[0])
	wipe(t, hostdir.Dir(host.Dir).Keys())
	host.Id = pki.NewID()
	s.StartOn(host.Name, api.DataNode, datanode.Run)
	daemontest.Eventually(t, "the replicas are copied anew", func() bool { return len(s.blockFiles(host.Name)) == 3 })
	s.awaitReplicas(3, 4)

	s.Stop(s.Leader(api.NameNode), api.NameNode)
	s.awaitReplicas(3, 4)
	if r := s.report(); len(r.Datanodes) != 4 {
		t.Errorf("the DataNodes are %v", r.Datanodes)
	}
}

// withNameNodesStopped calls do with each one's name and state folder.
func (s storage) withNameNodesStopped(do func(host, state string)) {
	for _, host := range s.Spec.HostsOf(api.NameNode) {
		s.Stop(host.Name, api.NameNode)
	}
	for _, host := range s.Spec.HostsOf(api.NameNode) {
		do(host.Name, hostdir.Dir(host.Dir).State(api.NameNode))
	}
	s.Start(api.NameNode, namenode.Run)
}

func (c cluster) releaseUnknown(user string) error {
	leader := dial.NewLeader(c.User(user), api.NameNode, c.Spec.Endpoints(api.NameNode), storagepb.NewAdminServiceClient)
	defer leader.Close()
	return leader.Call(c.t.Context(), func(ctx context.Context, client storagepb.AdminServiceClient) error {
		return second(client.ReleaseUnknown(ctx, new(storagepb.ReleaseUnknownRequest)))
	})
}

func TestOldStateNeitherReusesNorRemovesWhatCameAfterIt(t *testing.T) {
	s := startStorage(t, 3, time.Hour)
	data, backup := noise(4*blockSize), t.TempDir()
	s.write("/old", data[:blockSize])
	s.withNameNodesStopped(func(host, state string) { must(t, os.CopyFS(filepath.Join(backup, host), os.DirFS(state))) })
	s.write("/lost", data[:2*blockSize])
	s.awaitReplicas(3, 3)
	s.withNameNodesStopped(func(string, string) {}) // the DataNodes see a term that the copy will not reach
	s.AwaitReady(api.DataNode)
	before := s.blockFiles("host1")

	s.withNameNodesStopped(func(host, state string) {
		must(t, errors.Join(os.RemoveAll(state), os.CopyFS(state, os.DirFS(filepath.Join(backup, host)))))
	})
	s.write("/new", data[blockSize:])
	s.wantContent("/new", data[blockSize:])
	s.wantContent("/old", data[:blockSize])
	must(t, s.client.Remove(t.Context(), "/new"))
	s.Stop(s.Leader(api.NameNode), api.NameNode)
	s.await("only the new file's replicas are removed", func(r *api.StorageReport) bool {
		return r.UnknownReplicas == 6 && slices.Equal(s.blockFiles("host1"), before)
	})

	if err := s.releaseUnknown("guest"); connect.CodeOf(err) != connect.CodePermissionDenied || s.report().UnknownReplicas != 6 {
		t.Errorf("a guest's release: %v", err)
	}
	must(t, s.releaseUnknown(daemontest.Admin))
	s.awaitReplicas(1, 3)
	s.await("the files are gone", func(r *api.StorageReport) bool { return r.UnknownReplicas == 0 && len(s.blockFiles("host1")) == 1 })
	s.wantContent("/old", data[:blockSize])
}

// A clock that was set back leaves the DataNodes with numbers from the future.
func TestTheCountersPassWhatDataNodesHold(t *testing.T) {
	s := startStorage(t, 1, time.Hour)
	s.write("/f", noise(10))
	s.Stop("host1", api.DataNode)
	files, err := filepath.Glob(s.Spec.Host("host1").DataDirs[0] + "/*/*/*/blk_*")
	must(t, err)
	pool, block := filepath.Dir(filepath.Dir(files[0])), filepath.Base(files[0])
	const future, name = 1 << 60, "blk_1152921504606846976"
	must(t, os.MkdirAll(filepath.Join(pool, "000"), 0o700))
	for _, file := range files {
		must(t, os.Link(file, filepath.Join(pool, "000", strings.Replace(filepath.Base(file), block, name, 1))))
	}
	must(t, os.WriteFile(filepath.Join(pool, "term"), []byte("1152921504606846976\n"), 0o600))
	s.Start(api.DataNode, datanode.Run)

	s.write("/g", noise(10))
	blocks, err := s.client.Blocks(t.Context(), "/g")
	must(t, err)
	if unknown := s.report().UnknownReplicas; blocks[0].ID <= future || unknown != 1 {
		t.Errorf("the next block is %d, and %d replicas are unknown", blocks[0].ID, unknown)
	}
}

func TestANameNodeWithoutStateSaysThatItMayBeLost(t *testing.T) {
	c := startNameNodes(t, 1)
	state := hostdir.Dir(c.Spec.Host("host1").Dir).State(api.NameNode)
	c.Stop("host1", api.NameNode)
	wipe(t, state)
	c.StartOn("host1", api.NameNode, namenode.Run)
	daemontest.Eventually(t, "it names the loss and the folder", func() bool {
		waiting := c.Health("host1", api.NameNode).WaitingFor
		return strings.Contains(waiting, "lost") && strings.Contains(waiting, state)
	})
}
