package namenode_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/hostdir"
)

// Each writer makes a file of two blocks, renames it over its last one and
// reads it back, again and again. No call may fail.
func TestWritersGoOnThroughRollingRestarts(t *testing.T) {
	s := startStorage(t, 4, time.Hour)
	const writers = 4
	var stop, failed atomic.Bool
	var written atomic.Int64
	var group errgroup.Group
	ctx, data := t.Context(), noise(blockSize+100)
	for i := range writers {
		final := fmt.Sprint("/w/", i)
		group.Go(func() (err error) {
			for first := true; err == nil && (first || !stop.Load()); first = false {
				var got []byte
				if err = s.client.WriteFile(ctx, final+".new", data, hdfs.CreateOptions{}); err == nil {
					err = s.client.Rename(ctx, final+".new", final)
				}
				if err == nil {
					got, err = s.client.ReadFile(ctx, final)
				}
				if err == nil && string(got) != string(data) {
					err = fmt.Errorf("%s came back with other bytes", final)
				}
				written.Add(1)
			}
			failed.CompareAndSwap(false, err != nil)
			return err
		})
	}
	progress := func() {
		goal := written.Load() + 2*writers
		daemontest.Eventually(t, "the writers go on", func() bool { return written.Load() >= goal || failed.Load() })
	}
	for round, host := range s.Spec.Hosts {
		leader := s.Leader(api.NameNode)
		s.Stop(leader, api.NameNode)
		s.Stop(host.Name, api.DataNode)
		progress()
		if round == 1 {
			must(t, os.RemoveAll(filepath.Join(hostdir.Dir(s.Spec.Host(leader).Dir).State(api.NameNode), "replica")))
		}
		s.StartOn(leader, api.NameNode, namenode.Run)
		s.StartOn(host.Name, api.DataNode, datanode.Run)
		s.AwaitReady(api.NameNode)
		s.AwaitReady(api.DataNode)
		progress()
	}
	stop.Store(true)
	must(t, group.Wait())
	s.awaitReplicas(2*writers, 3)
}
