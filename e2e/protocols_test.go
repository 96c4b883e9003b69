//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

// peersScript returns the script that runs the stock clients.
func peersScript(t testing.TB) string {
	dir := os.Getenv("HOWDAH_PEERS")
	if dir == "" {
		t.Fatal("HOWDAH_PEERS must name the folder with the peers script")
	}
	return filepath.Join(dir, "peers")
}

const wireBlock = 1 << 20

// A wireCluster is storage in this process, with all that a stock client needs.
type wireCluster struct {
	*daemontest.Cluster
	t      *testing.T
	client *hdfs.Client
	env    []string
	// data fills several blocks, and is also in the local file source.
	data   []byte
	source string
}

func startWireCluster(t *testing.T, encrypt bool) *wireCluster {
	c := &wireCluster{Cluster: daemontest.New(t, 4, func(s *api.Spec) { s.Security.Encrypt = encrypt }), t: t}
	c.Start(api.NameNode, namenode.Run)
	c.Start(api.DataNode, datanode.Run)

	admin, dir := c.User(daemontest.Admin), t.TempDir()
	site := conf.Client{NameNodes: c.Spec.Endpoints(api.NameNode), Encrypt: encrypt, CA: admin.CA(), BlockSize: wireBlock}
	c.check(site.Write(dir))
	leader := dial.NewLeader(admin, api.NameNode, site.NameNodes, api.NewTokenServiceClient)
	defer leader.Close()
	var tokens token.Credentials
	c.check(leader.Call(t.Context(), func(ctx context.Context, client api.TokenServiceClient) error {
		issued, err := client.IssueToken(ctx, &api.IssueTokenRequest{})
		tokens.Add(token.Token{Identifier: issued.GetIdentifier(), Password: issued.GetPassword(), Kind: token.KindHDFS, Service: site.HDFSService()})
		return err
	}))
	tokenFile := filepath.Join(dir, "tokens")
	c.check(os.WriteFile(tokenFile, tokens.Marshal(), 0o600))
	c.env = append(os.Environ(), "HADOOP_CONF_DIR="+dir, "HADOOP_USER_NAME="+daemontest.Admin, "HADOOP_TOKEN_FILE_LOCATION="+tokenFile)

	config, err := hdfs.LoadConfig(dir, tokenFile)
	c.check(err)
	c.client, err = hdfs.New(config)
	c.check(err)
	t.Cleanup(func() { c.client.Close() })

	c.data, c.source = make([]byte, 4*wireBlock+777), filepath.Join(dir, "source")
	_, _ = rand.NewChaCha8([32]byte{}).Read(c.data)
	c.check(os.WriteFile(c.source, c.data, 0o600))
	return c
}

func (c *wireCluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *wireCluster) command(args ...string) (*exec.Cmd, *bytes.Buffer) {
	cmd, stderr := exec.CommandContext(c.t.Context(), peersScript(c.t), args...), new(bytes.Buffer)
	cmd.Env, cmd.Stderr = c.env, stderr
	return cmd, stderr
}

// run returns a stock client's output. A warning fails the test, since the
// client would otherwise hide a failed attempt behind a retry.
func (c *wireCluster) run(args ...string) string {
	c.t.Helper()
	cmd, stderr := c.command(args...)
	out, err := cmd.Output()
	if err != nil || strings.Contains(stderr.String(), "Exception") {
		c.t.Fatalf("%q: %v\n%s", args, err, stderr)
	}
	return string(out)
}

func (c *wireCluster) wantFile(name string, want []byte) {
	c.t.Helper()
	got, err := c.client.ReadFile(c.t.Context(), name)
	if err != nil || !bytes.Equal(got, want) {
		c.t.Fatalf("%s has %d bytes that differ from the %d written: %v", name, len(got), len(want), err)
	}
}

func withAndWithoutEncryption(t *testing.T, test func(*testing.T, *wireCluster)) {
	for _, encrypt := range []bool{false, true} {
		t.Run(fmt.Sprint("encrypt=", encrypt), func(t *testing.T) { test(t, startWireCluster(t, encrypt)) })
	}
}

func TestStockShellOnTheWire(t *testing.T) {
	withAndWithoutEncryption(t, func(t *testing.T, c *wireCluster) {
		twice := slices.Concat(c.data, c.data)
		c.run("fs", "-put", c.source, "/f")
		c.run("fs", "-appendToFile", c.source, "/f")
		c.wantFile("/f", twice)
		if out := c.run("fs", "-ls", "/f"); !strings.Contains(out, fmt.Sprint(" ", len(twice), " ")) {
			t.Errorf("ls: %s", out)
		}
		if c.run("fs", "-cat", "/f") != string(twice) {
			t.Error("cat gave other bytes")
		}

		c.check(c.client.WriteFile(t.Context(), "/empty", nil, hdfs.CreateOptions{}))
		c.check(c.client.WriteFile(t.Context(), "/small", c.data[:700], hdfs.CreateOptions{}))
		out := c.run("fs", "-checksum", "/f", "/small", "/empty")
		for _, name := range []string{"/f", "/small", "/empty"} {
			sum, err := c.client.Checksum(t.Context(), name)
			if want := fmt.Sprintf("%s\t%s\t%x\n", name, sum.Algorithm, sum.Bytes); err != nil || !strings.Contains(out, want) {
				t.Errorf("the Go client says %q, %v; the stock client says\n%s", want, err, out)
			}
		}
		want := fmt.Sprintf("COMPOSITE-CRC32C\t%08x", crc32.Checksum(twice, crc32.MakeTable(crc32.Castagnoli)))
		if out := c.run("fs", "-Ddfs.checksum.combine.mode=COMPOSITE_CRC", "-checksum", "/f"); !strings.Contains(out, want) {
			t.Errorf("got %q, want %q", out, want)
		}

		// Other settings: another CRC, no AES, and the strongest protection of RPC.
		c.run("fs", "-Ddfs.checksum.type=CRC32", "-Ddfs.bytes-per-checksum=1024", "-Ddfs.encrypt.data.transfer.cipher.suites=",
			"-Dhadoop.rpc.protection=integrity,privacy", "-put", c.source, "/other")
		w, err := c.client.Append(t.Context(), "/other")
		c.check(err)
		_, _ = w.Write(c.data) // Close reports a failure.
		c.check(w.Close())
		// The client of Hadoop 2.7.3.
		if c.run("hadoop2", "org.apache.hadoop.fs.FsShell", "-cat", "/other") != string(twice) {
			t.Error("the old client's cat gave other bytes")
		}
		c.run("hadoop2", "org.apache.hadoop.fs.FsShell", "-put", c.source, "/old")
		c.wantFile("/old", c.data)

		cmd, stderr := c.command("fs", "-ls", "/")
		cmd.Env = cmd.Env[:len(cmd.Env)-1]
		if err := cmd.Run(); err == nil || !strings.Contains(stderr.String(), "needs a token") {
			t.Errorf("without a token: %v\n%s", err, stderr)
		}
	})
}

func TestStockStreamsOutliveFailures(t *testing.T) {
	withAndWithoutEncryption(t, func(t *testing.T, c *wireCluster) {
		cmd, stderr := c.command("hadoop3", "testdata/Streams.java", c.source)
		stdin, err := cmd.StdinPipe()
		c.check(err)
		stdout, err := cmd.StdoutPipe()
		c.check(err)
		c.check(cmd.Start())
		end := func() {
			stdin.Close()
			_ = cmd.Wait() // A failure has shown in an answer.
		}
		defer end()
		answers := bufio.NewScanner(stdout)
		ask := func(command, want string) {
			t.Helper()
			fmt.Fprintln(stdin, command)
			if answers.Scan(); answers.Text() != want {
				end()
				t.Fatalf("%s: got %q, want %q\n%s", command, answers.Text(), want, stderr)
			}
		}
		grow := func(length int, then string) {
			t.Helper()
			ask(fmt.Sprint("write ", length), "ok")
			ask(then, "ok")
			ask("read /f", fmt.Sprint(length, " ", crc32.ChecksumIEEE(c.data[:length])))
			c.wantFile("/f", c.data[:length])
		}
		pipeline := func() (hosts []string) {
			blocks, err := c.client.Blocks(t.Context(), "/f")
			c.check(err)
			for _, r := range blocks[len(blocks)-1].Replicas {
				i := slices.IndexFunc(c.Spec.Hosts, func(h *api.Host) bool { return h.Endpoint(api.DataNode) == r.Address })
				hosts = append(hosts, c.Spec.Hosts[i].Name)
			}
			return hosts
		}

		ask("create /f", "ok")
		grow(100, "hflush")
		grow(200, "hsync")
		grow(200, "hsync")
		grow(70_000, "hflush")
		victim := pipeline()[1]
		c.Stop(victim, api.DataNode)
		grow(300_001, "hflush")
		if hosts := pipeline(); len(hosts) != 3 || slices.Contains(hosts, victim) {
			t.Errorf("without %s the pipeline is %v", victim, hosts)
		}
		c.Stop(c.Leader(api.NameNode), api.NameNode)
		grow(wireBlock+5, "close")

		ask("append /f", "ok")
		grow(wireBlock+1000, "hflush")
		c.Stop(pipeline()[0], api.DataNode) // The next packet is the block's last.
		grow(wireBlock+1000, "close")
		ask("append /f", "ok")
		grow(len(c.data), "close")
	})
}
