package namenode_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
)

const blockSize = 64 << 10

// storage is a whole storage service, and the admin's client.
type storage struct {
	cluster
	client *hdfs.Client
	report func() *api.StorageReport
}

func startStorage(t *testing.T, hosts int, deadAfter time.Duration) storage {
	c := startNameNodes(t, hosts, func(s *api.Spec) { s.Storage.BlockSize, s.Storage.DeadAfter = blockSize, durationpb.New(deadAfter) })
	c.Start(api.DataNode, datanode.Run)
	token := c.token("admin")
	client, err := hdfs.New(hdfs.Config{
		NameNodes: c.Spec.Endpoints(api.NameNode), Token: &hdfs.Token{Identifier: token.Identifier, Password: token.Password},
	})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	s := storage{c, client, c.reporter()}
	s.await("the leader knows every DataNode", func(r *api.StorageReport) bool { return len(r.Datanodes) == hosts })
	return s
}

func (s storage) await(what string, met func(*api.StorageReport) bool) {
	s.t.Helper()
	daemontest.Eventually(s.t, what, func() bool { return met(s.report()) })
}

// awaitReplicas waits until so many blocks have so many replicas, and the
// DataNodes hold no others.
func (s storage) awaitReplicas(blocks, replicas uint64) {
	s.t.Helper()
	s.await("each block has its replicas", func(r *api.StorageReport) bool {
		var held uint64
		for _, d := range r.Datanodes {
			held += d.Blocks
		}
		return r.Blocks == blocks && held == blocks*replicas && (blocks == 0 || slices.Equal(r.BlocksByReplicas, append(make([]uint64, replicas), blocks)))
	})
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func (s storage) write(path string, data []byte) {
	s.t.Helper()
	must(s.t, s.client.WriteFile(s.t.Context(), path, data, hdfs.CreateOptions{}))
}

func (s storage) wantContent(path string, want []byte) {
	s.t.Helper()
	if got, err := s.client.ReadFile(s.t.Context(), path); err != nil || !bytes.Equal(got, want) {
		s.t.Fatalf("%s has %d bytes, want %d others: %v", path, len(got), len(want), err)
	}
}

func TestBlocksFollowTheDataNodes(t *testing.T) {
	s := startStorage(t, 4, time.Second)
	data := noise(20 * blockSize)
	s.write("/d/f", data)
	s.awaitReplicas(20, 3)

	s.Stop("host4", api.DataNode)
	s.await("host4 is dead", func(r *api.StorageReport) bool { return r.Datanodes[3].Liveness == api.Liveness_LIVENESS_DEAD })
	s.awaitReplicas(20, 3)
	s.wantContent("/d/f", data)

	// It returns under another leader, which trims the surplus.
	s.Stop(s.Leader(api.NameNode), api.NameNode)
	s.StartOn("host4", api.DataNode, datanode.Run)
	s.await("host4 is back", func(r *api.StorageReport) bool { return r.Datanodes[3].Liveness == api.Liveness_LIVENESS_UP })
	must(t, s.client.SetReplication(t.Context(), "/d/f", 2))
	s.awaitReplicas(20, 2)
	blocks, err := s.client.Blocks(t.Context(), "/d/f")
	must(t, err)
	for _, b := range blocks {
		if b.Replicas[0].Rack == b.Replicas[1].Rack {
			t.Errorf("block %d is in one rack", b.ID)
		}
	}
	s.wantContent("/d/f", data)

	must(t, s.client.RemoveAll(t.Context(), "/d"))
	s.awaitReplicas(0, 0)
}

func TestSafeModeHoldsReadersUntilTheBlocksAreReported(t *testing.T) {
	s := startStorage(t, 2, time.Hour)
	data := noise(3 * blockSize)
	s.write("/f", data)
	s.awaitReplicas(3, 2)
	s.Stop("host1", api.DataNode)
	s.Stop("host2", api.DataNode)
	s.Stop("host1", api.NameNode)
	s.StartOn("host1", api.NameNode, namenode.Run)
	s.await("it waits for reports", func(r *api.StorageReport) bool {
		return r.SafeMode == "0 of 3 blocks are reported; waiting for host1, host2"
	})
	must(t, s.client.Mkdir(t.Context(), "/made-in-safe-mode", 0o755))

	s.StartOn("host2", api.DataNode, datanode.Run)
	s.wantContent("/f", data)
	if r := s.report(); r.SafeMode != "" {
		t.Errorf("every block has a replica, and yet: %s", r.SafeMode)
	}
}

func TestLeaseRecoveryAppendAndTruncate(t *testing.T) {
	s := startStorage(t, 3, time.Hour)
	ctx, data := t.Context(), noise(3*blockSize)
	const flushed = blockSize + 1000
	w, err := s.client.Create(ctx, "/f", hdfs.CreateOptions{})
	must(t, err)
	defer w.Abort()
	for _, part := range [][]byte{data[:blockSize+10], data[blockSize+10 : flushed]} {
		must(t, second(w.Write(part)))
		must(t, w.Flush())
	}
	s.wantContent("/f", data[:flushed])

	// The file is taken from its writer by a new leader, with a DataNode away.
	s.Stop("host3", api.DataNode)
	s.Stop(s.Leader(api.NameNode), api.NameNode)
	must(t, s.client.RecoverLease(ctx, "/f"))
	s.wantContent("/f", data[:flushed])
	if _, err = w.Write(data[:10]); err == nil && w.Close() == nil {
		t.Error("the old writer could go on")
	}

	w, err = s.client.Append(ctx, "/f")
	must(t, err)
	must(t, second(w.Write(data[flushed:])))
	must(t, w.Close())
	s.wantContent("/f", data)

	must(t, s.client.Truncate(ctx, "/f", blockSize+7))
	s.wantContent("/f", data[:blockSize+7])
	s.StartOn("host3", api.DataNode, datanode.Run)
	s.awaitReplicas(2, 3)
	s.Stop("host1", api.DataNode)
	s.Stop("host2", api.DataNode)
	s.wantContent("/f", data[:blockSize+7])
}

func TestADamagedReplicaIsReplaced(t *testing.T) {
	s := startStorage(t, 3, time.Hour)
	data := noise(5000)
	s.write("/f", data)
	s.awaitReplicas(1, 3)
	var replica string
	must(t, filepath.WalkDir(s.Spec.Host("host2").DataDirs[0], func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, data) {
			replica = path
			return os.WriteFile(path, bytes.Replace(content, data[:8], []byte("damaged!"), 1), 0o600)
		}
		return err
	}))
	if replica == "" {
		t.Fatal("host2 has no file with the block's bytes")
	}
	// Readers pick a replica at random, so one of them meets the damage.
	s.await("the replica is copied anew", func(r *api.StorageReport) bool {
		s.wantContent("/f", data)
		return r.Copied > 0 && r.Corrupt == 0
	})
	s.Stop("host1", api.DataNode)
	s.Stop("host3", api.DataNode)
	s.wantContent("/f", data)
}

func TestATruncationOutlivesACrashInTheMidstOfTheCut(t *testing.T) {
	s := startStorage(t, 1, time.Hour)
	ctx, data := t.Context(), noise(5000)
	s.write("/f", data)
	s.Stop("host1", api.DataNode)
	truncated := make(chan error, 1)
	go func() { truncated <- s.client.Truncate(ctx, "/f", 700) }()
	admin := s.as("admin")
	daemontest.Eventually(t, "the cut is ordered", func() bool { return admin.stat("/f").GetLength() == 700 })

	// The first step of a cut makes the replica an unfinished one.
	sums, err := filepath.Glob(s.Spec.Host("host1").DataDirs[0] + "/*/*/*/blk_*.meta")
	must(t, err)
	must(t, os.Rename(sums[0], strings.TrimSuffix(sums[0], ".meta")+".open"))
	s.StartOn("host1", api.DataNode, datanode.Run)
	s.wantContent("/f", data[:700])
	must(t, <-truncated)
	s.awaitReplicas(1, 1)
	s.wantContent("/f", data[:700])
}

func TestAFileThatWasClosedWithoutItsDiskIsReadWhenThatReturns(t *testing.T) {
	s := startStorage(t, 1, time.Hour)
	ctx, data := t.Context(), noise(5000)
	w, err := s.client.Create(ctx, "/f", hdfs.CreateOptions{})
	must(t, err)
	must(t, second(w.Write(data)))
	must(t, w.Sync())
	w.Abort()

	mount, away := s.Spec.Host("host1").DataDirs[0], filepath.Join(t.TempDir(), "disk")
	s.Stop("host1", api.DataNode)
	must(t, errors.Join(os.Rename(mount, away), os.Mkdir(mount, 0o700)))
	s.Start(api.DataNode, datanode.Run)
	must(t, s.client.RecoverLease(ctx, "/f"))
	s.Stop("host1", api.DataNode)
	must(t, errors.Join(os.RemoveAll(mount), os.Rename(away, mount)))
	s.Start(api.DataNode, datanode.Run)
	s.wantContent("/f", data)
}

func TestRecoveryNeverCutsBytesThatWereClosed(t *testing.T) {
	s := startStorage(t, 1, time.Hour)
	ctx, data := t.Context(), noise(5000)
	s.write("/f", data[:4000])
	w, err := s.client.Append(ctx, "/f")
	must(t, err)
	must(t, second(w.Write(data[4000:])))
	must(t, w.Flush())
	w.Abort()

	// To the DataNode, rot in an unfinished replica looks like the end of a torn write.
	s.Stop("host1", api.DataNode)
	files, err := filepath.Glob(s.Spec.Host("host1").DataDirs[0] + "/*/*/*/blk_*[0-9]")
	must(t, err)
	data[1000] ^= 1
	must(t, os.WriteFile(files[0], data, 0o600))
	s.Start(api.DataNode, datanode.Run)
	must(t, s.client.RecoverLease(ctx, "/f"))

	left, err := os.ReadFile(files[0])
	must(t, err)
	if length, missing := s.as("admin").stat("/f").GetLength(), s.report().Missing; length != 4000 || missing != 1 || !bytes.Equal(left, data) {
		t.Errorf("the file has %d bytes and %d missing blocks, and its replica %d bytes", length, missing, len(left))
	}
}
