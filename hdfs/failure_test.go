package hdfs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
)

func TestAWriteOutlivesEachDataNodeOfItsPipeline(t *testing.T) {
	c := start(t, 4)
	want := content(2*blockSize + 5)
	for position := range 3 {
		name := "/" + string(rune('a'+position))
		w := c.create(name, smallBlocks)
		c.write(w, want[:1000])
		must(t, w.Flush())
		victim := c.holders(c.blocks(name)[0])[position]
		c.write(w, want[1000:600_000])
		c.Stop(victim, api.DataNode)
		c.write(w, want[600_000:700_000])
		must(t, w.Flush())
		if holders := c.holders(c.blocks(name)[0]); len(holders) != 3 || slices.Contains(holders, victim) {
			t.Errorf("without %s the pipeline is %v", victim, holders)
		}
		c.wantContent(name, want[:700_000])
		c.write(w, want[700_000:])
		must(t, w.Close())
		c.wantContent(name, want)

		// It comes back with a stale replica, which must go.
		c.StartOn(victim, api.DataNode, datanode.Run)
		c.AwaitReady(api.DataNode)
		c.awaitReplicas(name, want, 3)
	}
}

func TestAWriteGoesOnToItsLastDataNode(t *testing.T) {
	c := start(t, 3)
	want := content(3000)
	w, doomed := c.create("/f", smallBlocks), c.create("/doomed", smallBlocks)
	c.write(doomed, want)
	must(t, doomed.Flush())
	for i, host := range []string{"host1", "host2"} {
		c.write(w, want[i*1500:][:1500])
		must(t, w.Flush())
		c.Stop(host, api.DataNode)
	}
	must(t, w.Close())
	c.wantContent("/f", want)

	c.Stop("host3", api.DataNode)
	if err := doomed.Close(); err == nil || !strings.Contains(err.Error(), "DataNode 127.0.0.1:") {
		t.Errorf("closing without any DataNode: %v", err)
	}
	c.Start(api.DataNode, datanode.Run)
	c.awaitReplicas("/f", want, 3)
}

func TestAWriteOutlivesTheLeadingNameNode(t *testing.T) {
	c := start(t, 3)
	want := content(3*blockSize + 5)
	w := c.create("/f", smallBlocks)
	c.write(w, want[:blockSize+600_000])
	c.Stop(c.Leader(api.NameNode), api.NameNode)
	c.write(w, want[blockSize+600_000:])
	must(t, w.Close())
	c.wantContent("/f", want)
}

func TestSyncedDataOutlivesItsWriterAndAllDataNodes(t *testing.T) {
	c := start(t, 3)
	want := content(blockSize + 1234)
	w := c.create("/f", smallBlocks)
	c.write(w, want)
	must(t, w.Sync())
	w.Abort()
	for _, h := range c.Spec.Hosts {
		c.Stop(h.Name, api.DataNode)
	}
	c.Start(api.DataNode, datanode.Run)
	must(t, c.RecoverLease(c.ctx, "/f"))
	c.wantContent("/f", want)
	c.awaitReplicas("/f", want, 3)
}

func TestARecoveredLeaseStopsItsWriter(t *testing.T) {
	c := start(t, 3)
	want := content(1000)
	w := c.create("/f", smallBlocks)
	c.write(w, want)
	must(t, w.Flush())
	must(t, c.RecoverLease(c.ctx, "/f"))
	c.write(w, want)
	if w.Flush() == nil || w.Close() == nil {
		t.Error("the old writer went on")
	}
	c.wantContent("/f", want)
}

func flip(t *testing.T, path string, offset int) {
	b, err := os.ReadFile(path)
	must(t, err)
	b[offset] ^= 1
	must(t, os.WriteFile(path, b, 0o600))
}

func TestDamagedReplicasAreAvoidedAndReplaced(t *testing.T) {
	c := start(t, 3)
	want := content(blockSize)
	for name, damage := range map[string]func(path string){
		"/flipped":   func(path string) { flip(t, path, 700_000) },
		"/truncated": func(path string) { must(t, os.Truncate(path, 600_000)) },
		"/removed":   func(path string) { must(t, os.Remove(path)) },
	} {
		must(t, c.WriteFile(c.ctx, name, want, smallBlocks))
		c.awaitReplicas(name, want, 3)
		for _, path := range c.dataFiles(c.blocks(name)[0])[:2] {
			damage(path)
		}
		// Replicas are offered in random order, and repaired once a reader has met them.
		for range 40 {
			c.Client = c.connect(c.config("admin"))
			c.wantContent(name, want)
		}
		c.awaitReplicas(name, want, 3)
	}
}

func TestDamageIsNeverReturned(t *testing.T) {
	c := start(t, 1)
	must(t, c.WriteFile(c.ctx, "/f", content(2000), hdfs.CreateOptions{}))
	flip(t, c.dataFiles(c.blocks("/f")[0])[0], 1999)
	if got, err := c.ReadFile(c.ctx, "/f"); err == nil || !strings.Contains(err.Error(), "checksum mismatch at byte 1536") {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestANodeThatFailsSetUpIsLeftOut(t *testing.T) {
	c := start(t, 4)
	// Its disk takes no new replica, which its NameNodes cannot know.
	pools, err := filepath.Glob(c.Spec.Host("host2").DataDirs[0] + "/*/*/incoming")
	must(t, err)
	for folder := range 1024 {
		must(t, os.WriteFile(fmt.Sprintf("%s/%03x", filepath.Dir(pools[0]), folder), nil, 0o600))
	}
	want := content(1000)
	for i := range 12 {
		name := fmt.Sprint("/", i)
		must(t, c.WriteFile(c.ctx, name, want, smallBlocks))
		if holders := c.holders(c.blocks(name)[0]); len(holders) != 3 || slices.Contains(holders, "host2") {
			t.Errorf("%s is on %v", name, holders)
		}
	}
}

func TestAWriteOutlivesARestartOfItsOnlyDataNode(t *testing.T) {
	c := start(t, 1)
	want := content(2000)
	w := c.create("/f", smallBlocks)
	c.write(w, want[:700])
	must(t, w.Flush())
	c.Stop("host1", api.DataNode)
	c.Start(api.DataNode, datanode.Run)
	c.write(w, want[700:])
	must(t, w.Close())
	c.wantContent("/f", want)
}

func TestANodeThatFailedOneBlockGetsTheNext(t *testing.T) {
	c := start(t, 3)
	want := content(blockSize + 10)
	w := c.create("/f", smallBlocks)
	c.write(w, want[:10])
	must(t, w.Flush())
	c.Stop("host2", api.DataNode)
	c.write(w, want[10:blockSize])
	c.StartOn("host2", api.DataNode, datanode.Run)
	must(t, c.WriteFile(c.ctx, "/probe", want[:10], smallBlocks))
	c.awaitReplicas("/probe", want[:10], 3) // The NameNode uses the node again.
	c.write(w, want[blockSize:])
	must(t, w.Flush())
	if holders := c.holders(c.blocks("/f")[1]); len(holders) != 3 {
		t.Errorf("the second block went to %v", holders)
	}
}

func TestWritersOutliveRollingRestarts(t *testing.T) {
	c := start(t, 3)
	want := content(2 * blockSize)
	var done atomic.Bool
	var progress [4]struct{ flushes, length atomic.Int64 }
	writers, ctx := errgroup.WithContext(c.ctx)
	defer writers.Wait() //nolint:errcheck // This matters only if the test has failed already.
	defer done.Store(true)
	for i := range progress {
		w := c.create(fmt.Sprint("/", i), smallBlocks)
		writers.Go(func() error {
			for !done.Load() {
				rest := want[w.Size():]
				_, err := w.Write(rest[:min(1+i*701, len(rest))])
				if err = errors.Join(err, w.Flush()); err != nil {
					return err
				}
				progress[i].length.Store(w.Size())
				progress[i].flushes.Add(1)
			}
			_, err := w.Write(want[w.Size():])
			return errors.Join(err, w.Close())
		})
	}
	for round := range 6 {
		host := c.Spec.Hosts[round%3].Name
		c.Stop(host, api.DataNode)
		c.StartOn(host, api.DataNode, datanode.Run)
		c.AwaitReady(api.DataNode)
		for i := range progress {
			goal := progress[i].flushes.Load() + 2
			daemontest.Eventually(t, "a writer to go on", func() bool { return progress[i].flushes.Load() >= goal || ctx.Err() != nil })
			must(t, context.Cause(ctx))
			flushed := progress[i].length.Load()
			if got, err := c.ReadFile(c.ctx, fmt.Sprint("/", i)); int64(len(got)) < flushed || !bytes.HasPrefix(want, got) {
				t.Fatalf("read %d of %d flushed bytes, or other ones: %v", len(got), flushed, err)
			}
		}
	}
	done.Store(true)
	must(t, writers.Wait())
	for i := range progress {
		c.awaitReplicas(fmt.Sprint("/", i), want, 3)
	}
}
