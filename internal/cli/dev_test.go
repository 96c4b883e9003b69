package cli

import (
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/howdah-project/howdah/agent"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/cli/clitest"
	"github.com/howdah-project/howdah/internal/hostdir"
)

// TestMain makes the test binary the howdah binary, so that the race detector
// also watches the agents and daemons that the tests start.
func TestMain(m *testing.M) {
	if len(os.Args) == 1 || !strings.HasPrefix(os.Args[1], "-test.") {
		os.Exit(Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

func newOperator(t *testing.T) *clitest.Operator {
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	o := clitest.New(t, binary)
	o.Env = append(o.Env, "GORACE=atexit_sleep_ms=0")
	o.Finally("dev", "stop", "--purge")
	t.Cleanup(func() { checkLogs(o) })
	return o
}

// checkLogs fails the test if a process of the cluster crashed, raced or hung.
func checkLogs(o *clitest.Operator) {
	o.Check(filepath.WalkDir(o.Dir, func(path string, _ fs.DirEntry, _ error) error {
		if !strings.HasSuffix(path, ".log") || !strings.Contains(path, "/logs/") {
			return nil
		}
		log, _ := os.ReadFile(path) // it may have been rotated away
		if regexp.MustCompile(`DATA RACE|\ngoroutine |had not stopped`).Match(log) {
			o.T.Errorf("%s:\n%s", path, log)
		}
		return nil
	}))
}

func hostsDir(s clitest.Status) string { return filepath.Dir(s.Hosts[0].Dir) }

func TestDevConsoleRunsTheSampleJobAndStopsOnQuit(t *testing.T) {
	o := newOperator(t)
	console := o.Terminal("dev")
	console.See(`● healthy +4/4 hosts up`)
	console.Type("w")
	console.See(`wordcount +succeeded +━+ (\d+)/\d+ +━+ \d+/\d+`)

	console.Type("3G") // the last row is the nodemanager role
	console.See(`▸ +nodemanager`)
	console.Type("x")
	console.See(`Stop nodemanager in cluster dev\?`)
	console.Type("\r") // Cancel is the default
	console.See(`s start`)
	before := o.Healthy()
	if state := before.Role("host1", api.NodeManager).State; state != "running" {
		t.Fatalf("after Cancel, the NodeManager is %s", state)
	}
	console.Type("x")
	console.See(`Stop nodemanager`)
	console.Type("y")
	console.See(`(?s)nodemanager +0/4 running.*Done: stop nodemanager`)

	console.Type("q")
	if status := console.Wait(); status != 0 {
		t.Errorf("dev ended with %d:\n%s", status, console.Screen())
	}
	if left := o.ProcessesIn(hostsDir(before)); len(left) > 0 {
		t.Errorf("still running: %+v", left)
	}
	o.Fails(1, "the dev cluster is stopped", "status")

	// Files, ports and the operator's stop all outlast the cluster's processes.
	o.Run("dev", "--detach")
	after := o.Status()
	if !after.Healthy || after.Storage.Blocks != before.Storage.Blocks || after.Role("host1", api.NodeManager).State != "stopped" {
		t.Errorf("before the restart: %+v\nafter it: %+v", before, after)
	}
	o.Run("dev", "stop", "--purge")
	if _, err := os.Stat(hostsDir(before)); err == nil {
		t.Error("the purge left the hosts' folders")
	}
	o.Fails(1, "there is no cluster yet", "status")
}

// TestDevCluster shares one cluster between steps that each leave it healthy.
func TestDevCluster(t *testing.T) {
	o := newOperator(t)
	o.Write("dev.hcl", `
		storage {
		  block_size = "1MiB"
		}
		service "greeter" {
		  hosts   = ["host3"]
		  command = ["sh", "-c", "echo \"$GREETING\"; exec sleep 1000"]
		  env     = { GREETING = "hello \u001b[31m$(world)" }
		}`)
	o.Run("dev", "--detach", "--hosts", "3", "-f", "dev.hcl")
	for _, step := range []struct {
		name string
		run  func(*testing.T, *clitest.Operator)
	}{
		{"files and a job", filesAndAJob},
		{"a killed daemon returns", killedDaemonReturns},
		{"a new agent adopts the daemons", agentAdopts},
		{"services stop and start in order", dependencyOrder},
		{"a busy port is named", busyPort},
		{"the manager fails over", managerFailover},
		{"services restart with no manager", withoutManagers},
		{"new settings restart only what reads them", newSettings},
		{"a copied home leaves the original alone", copiedHome},
		{"mistakes are named", mistakes},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, o.For(t)); o.For(t).Healthy() }) {
			return
		}
	}
}

func filesAndAJob(t *testing.T, o *clitest.Operator) {
	var text strings.Builder
	want := map[string]int{}
	for i := range 400_000 {
		word := fmt.Sprint("wörd", i*i%1009)
		want[word]++
		text.WriteString(word + []string{" ", "\t", "\n", "\r\n"}[i%4])
	}
	o.Write("my text", text.String())
	o.Run("fs", "-put", "my text", "/tmp/text")
	if o.Run("--cluster", "dev", "fs", "-cat", "/tmp/text") != text.String() {
		t.Error("the file came back changed")
	}
	if blocks := o.Status().Storage.Blocks; blocks != text.Len()>>20+1 {
		t.Errorf("%d bytes are in %d blocks", text.Len(), blocks)
	}
	o.Run("job", "run", "wordcount", "/tmp/text", "/tmp/counts")
	o.Run("fs", "-test", "-e", "/tmp/counts/_SUCCESS")
	counts := o.Run("fs", "-cat", "/tmp/counts/part-*")
	o.Check(clitest.CheckWordCount(counts, want))

	o.Fails(1, "/tmp/counts", "job", "run", "wordcount", "/tmp/text", "/tmp/counts")
	o.Fails(1, "/tmp/absent", "job", "run", "wordcount", "/tmp/absent", "/tmp/other")
	if o.Run("fs", "-cat", "/tmp/counts/part-*") != counts || o.Try("fs", "-test", "-e", "/tmp/other").Status != 1 {
		t.Error("a refused job changed something")
	}

	shell := exec.Command("sh", "-c", o.Run("env")+`cat "$HADOOP_CONF_DIR/core-site.xml" "$HADOOP_TOKEN_FILE_LOCATION"`)
	if out, err := shell.Output(); err != nil || !strings.Contains(string(out), "hdfs://howdah") || !strings.Contains(string(out), "RM_DELEGATION_TOKEN") {
		t.Errorf("the shell cannot use `howdah env`: %v\n%s", err, out)
	}
	if got := o.Run("logs", "greeter"); got != `hello \x1b[31m$(world)`+"\n" {
		t.Errorf("the service logged %q", got)
	}
}

func killedDaemonReturns(t *testing.T, o *clitest.Operator) {
	old := o.Status().Role("host2", api.DataNode)
	o.Signal(old.PID, syscall.SIGKILL)
	now := o.Await("it is back", func(s clitest.Status) bool {
		return s.Healthy && s.Role("host2", api.DataNode).PID != old.PID
	}).Role("host2", api.DataNode)
	if now.Restarts != old.Restarts+1 || now.LastExit != "killed by SIGKILL" {
		t.Errorf("it is back as %+v", now)
	}
	if log := o.Run("logs", api.DataNode, "--host", "host2", "--previous"); !strings.HasSuffix(log, "ended: killed by SIGKILL\n") {
		t.Errorf("the log of the killed run ends with:\n%s", log)
	}
}

func agentAdopts(t *testing.T, o *clitest.Operator) {
	o.Run("stop", api.NodeManager, "--host", "host3", "--yes")
	before := o.Status()
	o.Signal(before.Host("host3").AgentPID, syscall.SIGKILL)
	alerts := o.Await("the host is silent", func(s clitest.Status) bool { return s.Host("host3").State == "silent" }).Alerts
	if len(alerts) == 0 || alerts[0].Code != "host_silent" || alerts[0].Host != "host3" {
		t.Errorf("the alerts are %+v", alerts)
	}
	o.Signal(before.Role("host3", "greeter").PID, syscall.SIGTERM) // while nobody watches
	o.Run("fs", "-put", "my text", "/tmp/meanwhile")

	o.Run("dev", "--detach")
	after := o.Healthy()
	want := before.PIDs()
	for _, replaced := range []string{"agent@host3", "greeter@host3"} {
		want[replaced] = after.PIDs()[replaced]
	}
	if !maps.Equal(after.PIDs(), want) || after.Role("host3", api.NodeManager).State != "stopped" {
		t.Errorf("the processes were %v\nand are %v", before.PIDs(), after.PIDs())
	}
	if exit := after.Role("host3", "greeter").LastExit; exit != "killed by SIGTERM" {
		t.Errorf("the exit that the agent missed is %q", exit)
	}
	o.Run("start", api.All)
	for name, pid := range o.Status().PIDs() {
		if pid != after.PIDs()[name] && name != "nodemanager@host3" {
			t.Errorf("starting what ran replaced %s", name)
		}
	}
}

func dependencyOrder(t *testing.T, o *clitest.Operator) {
	o.Fails(2, "Stop storage in cluster dev?", "stop", "storage")
	const on = " on host1, host2, host3\n"
	if r := o.Try("stop", "storage", "--yes"); r.Stderr != "stop nodemanager"+on+"stop resourcemanager"+on+"stop datanode"+on+"stop namenode"+on {
		t.Errorf("stop storage: %+v", r)
	}
	if s := o.Status(); s.Role("host1", api.NameNode).State != "stopped" || s.Role("host3", "greeter").State != "running" {
		t.Errorf("with storage stopped: %+v", s)
	}
	if verdict := o.Run("status"); !strings.HasPrefix(verdict, "Cluster dev is healthy, with storage and compute stopped.") {
		t.Errorf("with storage stopped: %s", verdict)
	}
	waiting := o.Terminal("fs", "-ls", "/")
	waiting.See("storage is stopped: `howdah start storage` starts it")
	if r := o.Try("start", "storage"); r.Stderr != "start namenode"+on+"start datanode"+on+"start resourcemanager"+on+"start nodemanager"+on {
		t.Errorf("start storage: %+v", r)
	}
	o.Run("fs", "-get", "/tmp/text", "copy")
	o.Run("job", "run", "sort", "/tmp/text", "/tmp/sorted")
}

func busyPort(_ *testing.T, o *clitest.Operator) {
	o.Run("stop", api.DataNode, "--host", "host1", "--yes")
	orders, err := agent.ReadOrders(hostdir.Dir(o.Status().Host("host1").Dir))
	o.Check(err)
	endpoint := orders.Agent.Host.Endpoint(api.DataNode)
	squatter, err := net.Listen("tcp", endpoint)
	o.Check(err)
	defer squatter.Close()
	o.Fails(1, endpoint+": bind: address already in use", "start", api.DataNode, "--host", "host1")
	squatter.Close()
	o.Run("start", api.DataNode, "--host", "host1")
}

func managerFailover(t *testing.T, o *clitest.Operator) {
	before := o.Healthy()
	o.Signal(before.Role(before.Leader(api.Manager), api.Manager).PID, syscall.SIGKILL)
	o.Run("restart", api.Manager, "--yes") // which also outlives the leader that begins it
	for name, pid := range o.Healthy().PIDs() {
		if replaced := pid != before.PIDs()[name]; replaced != strings.HasPrefix(name, api.Manager+"@") {
			t.Errorf("%s was process %d and is %d", name, before.PIDs()[name], pid)
		}
	}
}

func withoutManagers(t *testing.T, o *clitest.Operator) {
	before := o.Healthy()
	for _, h := range before.Hosts {
		manager := before.Role(h.Name, api.Manager).PID
		o.Signal(manager, syscall.SIGSTOP)
		defer o.Signal(manager, syscall.SIGCONT)
	}
	for _, h := range before.Hosts {
		for _, role := range []string{api.NameNode, api.DataNode, api.ResourceManager, api.NodeManager} {
			o.Signal(before.Role(h.Name, role).PID, syscall.SIGKILL)
		}
	}
	o.Run("job", "run", "wordcount", "/tmp/text", "/tmp/unmanaged")
	if o.Run("fs", "-cat", "/tmp/unmanaged/part-*") != o.Run("fs", "-cat", "/tmp/counts/part-*") {
		t.Error("the job gave another result")
	}
}

func newSettings(t *testing.T, o *clitest.Operator) {
	before := o.Status()
	o.Write("dev.hcl", `
		storage {
		  block_size = "1MiB"
		}
		compute {
		  queue "etl" { capacity = 70 }
		}`)
	o.Run("dev", "--detach", "--hosts", "4", "-f", "dev.hcl")
	after := o.Healthy()
	for name, pid := range before.PIDs() {
		role, _, _ := strings.Cut(name, "@")
		if replaced := pid != after.PIDs()[name]; replaced != (role == api.ResourceManager || role == api.NodeManager || role == "greeter") {
			t.Errorf("%s was process %d and is %d", name, pid, after.PIDs()[name])
		}
	}
	if len(after.Hosts) != 4 || len(after.Host("host4").Roles) != 2 {
		t.Errorf("the hosts are %+v", after.Hosts)
	}
	o.Run("job", "run", "wordcount", "--queue", "etl", "/tmp/text", "/tmp/in-etl")
}

func copiedHome(t *testing.T, o *clitest.Operator) {
	before := o.Status()
	original, copied := filepath.Dir(hostsDir(before)), clitest.New(t, o.Binary)
	cluster := filepath.Join(copied.Dir, "clusters", "dev")
	copied.Env = append(copied.Env, "HOWDAH_HOME="+copied.Dir)
	o.Check(os.MkdirAll(cluster, 0o700))
	for _, name := range []string{"cluster.json", "user.key", "user.crt"} {
		o.Check(os.Link(filepath.Join(original, name), filepath.Join(cluster, name)))
	}
	copied.Fails(1, "this is a copy", "dev", "--detach")
	copied.Fails(1, "this is a copy", "dev", "stop")
	copied.Run("dev", "stop", "--purge")
	if _, err := os.Stat(cluster); err == nil || !maps.Equal(o.Status().PIDs(), before.PIDs()) {
		t.Errorf("the copy is left (%v), or the original was disturbed", err)
	}
	o.Run("fs", "-cat", "/tmp/text")

	o.Check(os.Symlink(filepath.Join(original, "..", ".."), filepath.Join(copied.Dir, "link")))
	copied.Env = append(copied.Env, "HOWDAH_HOME="+filepath.Join(copied.Dir, "link"))
	copied.Run("dev", "--detach") // another name for the same home is no copy
}

func mistakes(_ *testing.T, o *clitest.Operator) {
	o.Fails(2, `Did you mean "status"?`, "stauts")
	o.Fails(2, "usage: howdah stop TARGET", "stop")
	o.Fails(2, "with -f my.hcl", "validate", "my.hcl")
	o.Fails(2, "unknown flag", "status", "--jsno")
	o.Fails(2, "needs a terminal", "console")
	o.Fails(1, `"datanodes" is not a service or a role`, "restart", "datanodes", "--yes")
	o.Fails(1, `no host called "host9"`, "stop", "storage", "--host", "host9", "--yes")
	o.Fails(1, "without a quorum", "stop", api.Manager, "--yes")
	o.Fails(1, "host host4 has no namenode", "logs", api.NameNode, "--host", "host4")
	o.Fails(1, `no cluster called "prod"`, "status", "--cluster", "prod")
	o.Fails(1, "cannot shrink", "dev", "--detach", "--hosts", "2")
	o.Write("bad.hcl", "storage {\n  replicaton = 2\n}\n")
	o.Fails(1, `bad.hcl:2:3: Unsupported argument`, "dev", "--detach", "-f", "bad.hcl")
}
