package hdfs_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/dial"
)

const blockSize = 1 << 20

var smallBlocks = hdfs.CreateOptions{BlockSize: blockSize}

// A cluster is real NameNodes and DataNodes, with a client for the admin.
type cluster struct {
	*daemontest.Cluster
	*hdfs.Client
	t   testing.TB
	ctx context.Context
}

func start(t testing.TB, hosts int, edits ...func(*api.Spec)) *cluster {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	c := &cluster{Cluster: daemontest.New(t, hosts, edits...), t: t, ctx: t.Context()}
	c.Start(api.NameNode, namenode.Run)
	c.Start(api.DataNode, datanode.Run)
	c.Client = c.connect(c.config(daemontest.Admin))
	return c
}

func encrypted(s *api.Spec) { s.Security.Encrypt = true }

func (c *cluster) config(user string) hdfs.Config {
	id := c.Cluster.User(user)
	config := hdfs.Config{NameNodes: c.Spec.Endpoints(api.NameNode), Encrypt: c.Spec.Security.Encrypt, CA: id.CA()}
	leader := dial.NewLeader(id, api.NameNode, config.NameNodes, api.NewTokenServiceClient)
	defer leader.Close()
	must(c.t, leader.Call(c.ctx, func(ctx context.Context, client api.TokenServiceClient) error {
		issued, err := client.IssueToken(ctx, &api.IssueTokenRequest{})
		config.Token = &hdfs.Token{Identifier: issued.GetIdentifier(), Password: issued.GetPassword()}
		return err
	}))
	return config
}

func (c *cluster) connect(config hdfs.Config) *hdfs.Client {
	client, err := hdfs.New(config)
	must(c.t, err)
	c.t.Cleanup(func() { client.Close() })
	return client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// content returns bytes that depend on their number alone.
func content(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16)}).Read(b)
	return b
}

func (c *cluster) create(name string, options hdfs.CreateOptions) *hdfs.Writer {
	c.t.Helper()
	w, err := c.Create(c.ctx, name, options)
	must(c.t, err)
	c.t.Cleanup(w.Abort)
	return w
}

func (c *cluster) write(w *hdfs.Writer, data []byte) {
	c.t.Helper()
	_, err := w.Write(data)
	must(c.t, err)
}

func (c *cluster) wantContent(name string, want []byte) {
	c.t.Helper()
	got, err := c.ReadFile(c.ctx, name)
	must(c.t, err)
	if !bytes.Equal(got, want) {
		c.t.Fatalf("%s has %d bytes that differ from the %d written", name, len(got), len(want))
	}
}

func (c *cluster) blocks(name string) []hdfs.Block {
	c.t.Helper()
	blocks, err := c.Blocks(c.ctx, name)
	must(c.t, err)
	return blocks
}

// holders returns the names of the hosts that have a block, by the NameNode's word.
func (c *cluster) holders(b hdfs.Block) (hosts []string) {
	for _, r := range b.Replicas {
		for _, h := range c.Spec.Hosts {
			if h.Endpoint(api.DataNode) == r.Address {
				hosts = append(hosts, h.Name)
			}
		}
	}
	return hosts
}

// dataFiles returns the paths of a block's data files on all hosts.
func (c *cluster) dataFiles(b hdfs.Block) (paths []string) {
	for _, h := range c.Spec.Hosts {
		for _, dir := range h.DataDirs {
			found, err := filepath.Glob(fmt.Sprintf("%s/*/*/*/blk_%d", dir, b.ID))
			must(c.t, err)
			paths = append(paths, found...)
		}
	}
	return paths
}

// awaitReplicas waits until the NameNode knows n replicas of each block, and
// the disks hold just as many, all with the right bytes.
func (c *cluster) awaitReplicas(name string, want []byte, n int) {
	c.t.Helper()
	daemontest.Eventually(c.t, fmt.Sprint(n, " good replicas of each block of ", name), func() bool {
		for _, b := range c.blocks(name) {
			files := c.dataFiles(b)
			if len(b.Replicas) != n || len(files) != n {
				return false
			}
			for _, path := range files {
				if got, _ := os.ReadFile(path); !bytes.Equal(got, want[b.Offset:b.Offset+b.Length]) {
					return false
				}
			}
		}
		return true
	})
}
