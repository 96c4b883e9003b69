package nodemanager_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/daemons/nodemanager"
	"github.com/howdah-project/howdah/daemons/resourcemanager"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

// cluster is one host with YARN and no storage. Its applications are shell commands.
type cluster struct {
	*daemontest.Cluster
	t      *testing.T
	site   conf.Client
	client *yarn.Client
	out    string // $OUT in containers
}

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{t: t, out: t.TempDir()}
	c.Cluster = daemontest.New(t, 1, func(s *api.Spec) {
		s.Security.Encrypt = true
		s.Compute.Env = []*api.EnvVar{{Name: "LITERAL", Value: "$HOME `id`"}, {Name: "OUT", Value: c.out}}
	})
	c.Start(api.ResourceManager, resourcemanager.Run)
	c.Start(api.NodeManager, nodemanager.Run)
	ann := c.User("ann")
	c.site = conf.Client{ResourceManagers: c.Spec.Endpoints(api.ResourceManager), Encrypt: true, CA: ann.CA()}
	leader := dial.NewLeader(ann, api.ResourceManager, c.site.ResourceManagers, api.NewTokenServiceClient)
	defer leader.Close()
	var credentials token.Credentials
	check(0, leader.Call(t.Context(), func(ctx context.Context, client api.TokenServiceClient) error {
		issued, err := client.IssueToken(ctx, &api.IssueTokenRequest{})
		credentials.Add(token.Token{Identifier: issued.GetIdentifier(), Password: issued.GetPassword(), Kind: token.KindRM})
		return err
	}))
	c.client = check(yarn.NewClient(c.site, &credentials, ""))
	t.Cleanup(c.client.Close)
	return c
}

func launch(command string, env ...string) *yarnpb.ContainerLaunchContextProto {
	l := &yarnpb.ContainerLaunchContextProto{Command: []string{command}}
	for _, v := range env {
		name, value, _ := strings.Cut(v, "=")
		l.Environment = append(l.Environment, &yarnpb.StringStringMapProto{Key: &name, Value: &value})
	}
	return l
}

func (c *cluster) submit(l *yarnpb.ContainerLaunchContextProto) yarn.AppID {
	id := check(c.client.NewApplication(c.t.Context()))
	check(0, c.client.Submit(c.t.Context(), &yarnpb.ApplicationSubmissionContextProto{
		ApplicationId: id.Proto(), AmContainerSpec: l, Resource: yarn.Resource(32, 1), MaxAppAttempts: new(int32(1)),
	}))
	return id
}

func (c *cluster) wantFailure(id yarn.AppID, want string) {
	c.t.Helper()
	var r *yarnpb.ApplicationReportProto
	for known := (*uint64)(nil); !yarn.Ended(r); known = r.Version {
		r = check(c.client.Report(c.t.Context(), id, known))
	}
	if !strings.Contains(r.GetDiagnostics(), want) {
		c.t.Errorf("the diagnostics are %q, want %q", r.GetDiagnostics(), want)
	}
}

func (c *cluster) awaitFile(name string) string {
	path := filepath.Join(c.out, name)
	daemontest.Eventually(c.t, name+" is written", func() bool { _, err := os.Stat(path); return err == nil })
	return path
}

func (c *cluster) logs(user string, id yarn.AppID) (string, error) {
	http := dial.Client(c.User(user), api.NodeManager)
	defer http.CloseIdleConnections()
	client := computepb.NewLogServiceClient(http, dial.URL(c.Spec.Endpoints(api.NodeManager)[0]))
	stream := check(client.ReadLogs(c.t.Context(), &computepb.ReadLogsRequest{Application: id.Proto()}))
	defer stream.Close()
	var text string
	for stream.Receive() {
		text += fmt.Sprintf("%s: %s", stream.Msg().File, stream.Msg().Data)
	}
	return text, stream.Err()
}

func TestEnvironmentLogsAndCleanup(t *testing.T) {
	c := start(t)
	check(0, os.WriteFile(filepath.Join(c.out, "secret"), []byte("not a log"), 0o600))
	id := c.submit(launch(
		`printenv A LITERAL USER 1><LOG_DIR>/mine; ln -s $OUT/secret <LOG_DIR>/link; test -f $HADOOP_CONF_DIR/core-site.xml -a -d tmp && `+
			`mkdir -p $LOCAL_DIRS/closed/x && chmod 0 $LOCAL_DIRS/closed; echo 'it broke' >&2; exit 7`,
		"A={{B}}<CPS>a", "B=${C}b", "C=c"))
	c.wantFailure(id, "on host1 ended")
	c.wantFailure(id, "7; its stderr says:\nit broke")
	if got, err := c.logs("ann", id); got != "mine: cb:a\n$HOME `id`\nann\nstderr: it broke\n" || err != nil {
		t.Errorf("the logs are %q, %v", got, err)
	}
	if got, err := c.logs("bob", id); got != "" || err == nil {
		t.Errorf("another user read %q, %v", got, err)
	}
	scratch := c.Spec.Hosts[0].ScratchDirs[0]
	daemontest.Eventually(t, "the scratch folder is cleaned", func() bool {
		return len(check(os.ReadDir(scratch+"/apps")))+len(check(os.ReadDir(scratch+"/containers"))) == 0
	})
}

func TestBadLaunches(t *testing.T) {
	c := start(t)
	c.wantFailure(c.submit(launch("true", "A B=1")), `"A B" cannot be the name`)
	local := launch("true")
	local.LocalResources = []*yarnpb.StringLocalResourceMapProto{{Key: new("x"), Value: &yarnpb.LocalResourceProto{
		Resource: &yarnpb.URLProto{Scheme: new("file"), File: new(c.out)},
	}}}
	c.wantFailure(c.submit(local), "resources must be in the cluster's storage")
	c.wantFailure(c.submit(launch(`printf -v big %50000000s; while true; do sleep 1; done`)), "of memory, and was granted 32 MiB")

	anonymous := check(yarn.NewClient(c.site, &token.Credentials{}, daemontest.Admin))
	defer anonymous.Close()
	if _, err := anonymous.Applications(t.Context()); rpc.ClassOf(err) != rpc.AccessControl {
		t.Errorf("a call without a token gave %v", err)
	}
}

func TestExitDuringARestartIsNotLost(t *testing.T) {
	c := start(t)
	id := c.submit(launch(`touch $OUT/up; until test -e $OUT/go; do sleep 0.02; done; touch $OUT/down; exit 9`))
	c.awaitFile("up")
	c.Stop("host1", api.NodeManager)
	check(0, os.WriteFile(filepath.Join(c.out, "go"), nil, 0o600))
	c.awaitFile("down")
	c.Start(api.NodeManager, nodemanager.Run)
	c.wantFailure(id, "attempt 1 failed")
	c.wantFailure(id, " 9")
}

// master has the test stand in for an application's ApplicationMaster, with one container granted.
func (c *cluster) master(name string) (*yarn.Master, *yarn.Nodes, *yarnpb.ContainerProto) {
	c.submit(launch(fmt.Sprintf("cp container_tokens $OUT/.%[1]s; mv $OUT/.%[1]s $OUT/%[1]s; sleep 600", name)))
	master := check(yarn.NewMaster(c.site, check(token.ReadFile(c.awaitFile(name))), "", yarn.Resource(32, 1)))
	c.t.Cleanup(master.Close)
	response := check(master.Allocate(c.t.Context(), yarn.Needs{Containers: 1}))
	nodes := check(yarn.NewNodes(c.site))
	nodes.AddTokens(response.NmTokens)
	return master, nodes, response.AllocatedContainers[0]
}

func TestContainersNeedTheirTokens(t *testing.T) {
	c, ctx := start(t), t.Context()
	master, nodes, granted := c.master("one")
	_, stranger, _ := c.master("two")
	command := launch("echo ran >> $OUT/task; sleep 600")
	refused := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused(stranger.Start(ctx, granted, command), "does not belong to")
	granted.ContainerToken.Password[0] ^= 1
	refused(nodes.Start(ctx, granted, command), "not signed")
	granted.ContainerToken.Password[0] ^= 1

	check(0, nodes.Start(ctx, granted, command))
	check(0, nodes.Start(ctx, granted, command))
	task := c.awaitFile("task")
	refused(stranger.Stop(ctx, granted), "does not belong to")
	check(0, nodes.Stop(ctx, granted))
	var ended []*yarnpb.ContainerStatusProto
	for len(ended) == 0 {
		check(0, master.Await(ctx))
		ended = check(master.Allocate(ctx, yarn.Needs{})).CompletedContainerStatuses
	}
	if runs := strings.Count(string(check(os.ReadFile(task))), "ran"); ended[0].GetExitStatus() != yarn.ExitByMaster || runs > 1 {
		t.Errorf("it ran %d times and ended with %v", runs, ended[0])
	}
}
