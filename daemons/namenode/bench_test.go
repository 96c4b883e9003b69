package namenode_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
)

// BenchmarkCalls has 32 callers, three NameNodes and three DataNodes share one
// process, which suits a profile.
func BenchmarkCalls(b *testing.B) {
	c := daemontest.New(b, 3, func(s *api.Spec) { s.Security.SimpleAuth = true })
	c.Start(api.NameNode, namenode.Run)
	c.Start(api.DataNode, datanode.Run)
	client, err := hdfs.New(hdfs.Config{NameNodes: c.Spec.Endpoints(api.NameNode), User: daemontest.Admin})
	if err != nil {
		b.Fatal(err)
	}
	defer client.Close()
	ctx := b.Context()
	var names atomic.Int64
	fresh := func() string { return fmt.Sprint("/bench/a/b/", names.Add(1)) }
	for _, kind := range []struct {
		name string
		call func() error
	}{
		{"mkdir", func() error { return client.MkdirAll(ctx, fresh(), 0o755) }},
		{"stat", func() error { return second(client.Stat(ctx, "/user/admin")) }},
		{"empty file", func() error { return client.WriteFile(ctx, fresh(), nil, hdfs.CreateOptions{}) }},
		{"4 KiB file", func() error { return client.WriteFile(ctx, fresh(), make([]byte, 4096), hdfs.CreateOptions{}) }},
	} {
		b.Run(kind.name, func(b *testing.B) {
			var callers errgroup.Group
			callers.SetLimit(32)
			for range b.N {
				callers.Go(kind.call)
			}
			if err := callers.Wait(); err != nil {
				b.Fatal(err)
			}
		})
	}
}
