package mapreduce_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/daemons/nodemanager"
	"github.com/howdah-project/howdah/daemons/resourcemanager"
	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/mapreduce"
)

// cluster is storage and compute in this process. Containers run the test's executable.
type cluster struct {
	*daemontest.Cluster
	files              *hdfs.Client
	confDir, tokenFile string
	pids               string // where each container leaves its process id
}

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, hosts int, encrypt bool, edits ...func(*api.Spec)) *cluster {
	c := &cluster{confDir: t.TempDir(), tokenFile: filepath.Join(t.TempDir(), "tokens"), pids: t.TempDir()}
	c.Cluster = daemontest.New(t, hosts, func(s *api.Spec) {
		s.Security.Encrypt = encrypt
		s.Compute.Env = []*api.EnvVar{{Name: pidsVariable, Value: c.pids}, {Name: "GORACE", Value: "halt_on_error=1 atexit_sleep_ms=0"}}
		for _, edit := range edits {
			edit(s)
		}
	})
	c.Start(api.NameNode, namenode.Run)
	c.Start(api.DataNode, datanode.Run)
	c.Start(api.ResourceManager, resourcemanager.Run)
	c.Start(api.NodeManager, nodemanager.Run)

	admin := c.User(daemontest.Admin)
	site := conf.Client{
		NameNodes: c.Spec.Endpoints(api.NameNode), ResourceManagers: c.Spec.Endpoints(api.ResourceManager), Encrypt: encrypt, CA: admin.CA(),
	}
	var credentials token.Credentials
	for role, service := range map[string]string{api.NameNode: site.HDFSService(), api.ResourceManager: site.RMService()} {
		leader := dial.NewLeader(admin, role, c.Spec.Endpoints(role), api.NewTokenServiceClient)
		check(0, leader.Call(t.Context(), func(ctx context.Context, client api.TokenServiceClient) error {
			issued, err := client.IssueToken(ctx, &api.IssueTokenRequest{})
			if err == nil {
				credentials.Add(token.Token{Identifier: issued.Identifier, Password: issued.Password, Kind: issued.Kind, Service: service})
			}
			return err
		}))
		leader.Close()
	}
	check(0, site.Write(c.confDir))
	check(0, os.WriteFile(c.tokenFile, credentials.Marshal(), 0o600))
	c.files = check(hdfs.New(check(hdfs.LoadConfig(c.confDir, c.tokenFile))))
	t.Cleanup(func() { c.files.Close() })
	return c
}

const blockSize = 1 << 20

// trial is one test's folder in storage, with its input under in and its output under out.
type trial struct {
	*cluster
	t     *testing.T
	dir   string
	marks string // a local folder, shared with the job
}

func (c *cluster) run(t *testing.T, name string, test func(trial)) {
	t.Run(name, func(t *testing.T) { test(trial{c, t, "/" + t.Name(), t.TempDir()}) })
}

func (r trial) write(name, data string) {
	check(0, r.files.WriteFile(r.t.Context(), r.dir+"/"+name, []byte(data), hdfs.CreateOptions{BlockSize: blockSize}))
}

func (r trial) options(reducers int, args ...string) mapreduce.Options {
	return mapreduce.Options{
		Inputs: []string{r.dir + "/in"}, Output: r.dir + "/out", Reducers: reducers, Args: append([]string{r.marks}, args...),
		ConfDir: r.confDir, TokenFile: r.tokenFile,
	}
}

func (r trial) submit(job *mapreduce.Job, o mapreduce.Options) *mapreduce.Run {
	r.t.Helper()
	run, err := mapreduce.Submit(r.t.Context(), job, o)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(run.Close)
	return run
}

func (r trial) list(dir string) string {
	var names []string
	for _, info := range check(r.files.ReadDir(r.t.Context(), r.dir+"/"+dir)) {
		names = append(names, info.Name())
	}
	return strings.Join(names, " ")
}

// succeed waits for the job, and returns its part files end to end.
func (r trial) succeed(run *mapreduce.Run, output string) (string, mapreduce.Counters) {
	r.t.Helper()
	counters, err := run.Wait(r.t.Context(), nil)
	if err != nil {
		r.t.Fatal(err)
	}
	names := strings.Fields(r.list(output))
	if names[0] != "_SUCCESS" || strings.Contains(r.list(""), "_temporary") {
		r.t.Errorf("the output has %v, beside %s", names, r.list(""))
	}
	var text []byte
	for _, name := range names {
		text = append(text, check(r.files.ReadFile(r.t.Context(), r.dir+"/"+output+"/"+name))...)
	}
	return string(text), counters
}

// fail waits for the job to fail, leaving nothing.
func (r trial) fail(run *mapreduce.Run, wants ...string) {
	r.t.Helper()
	_, err := run.Wait(r.t.Context(), nil)
	r.wantError(err, wants...)
}

func (r trial) wantError(err error, wants ...string) {
	r.t.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			r.t.Errorf("got %v, want %q", err, want)
		}
	}
	if left := r.list(""); left != "in" {
		r.t.Errorf("the job left %s", left)
	}
}

// wantCounts compares wordcount's output with a count of the text.
func (r trial) wantCounts(output, text string) {
	r.t.Helper()
	counts := map[string]int{}
	for _, word := range strings.Fields(text) {
		counts[word]++
	}
	var want []string
	for word, n := range counts {
		want = append(want, fmt.Sprintf("%s\t%d\n", word, n))
	}
	slices.Sort(want)
	if got := slices.Sorted(strings.Lines(output)); !slices.Equal(got, want) {
		r.t.Errorf("got %d counts, want %d others", len(got), len(want))
	}
}
