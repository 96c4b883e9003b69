//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skeema/knownhosts"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/cli/clitest"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
)

func TestUnfitHostsAreNamedBeforeAnyChange(t *testing.T) {
	m := newMachine(t)
	m.startSSH("")
	good := m.spec(3, "")
	refused := func(spec, words string) {
		t.Helper()
		m.Write("cluster.hcl", spec)
		if r := m.Fails(1, words, "apply", "--yes"); strings.Count(r.Stderr, "\n") != 1 {
			t.Errorf("want one message, got:\n%s", r.Stderr)
		}
		m.wantUntouched()
	}

	refused(good+`host "far" { address = "127.0.0.7" }`, fmt.Sprintf("far: cannot reach SSH at 127.0.0.7:%d: connect: connection refused", m.sshPort))

	stranger := m.newKey(filepath.Join(m.Dir, "other"))
	refused(strings.Replace(good, `"key"`, `"other"`, 1), "h1, h2, h3: the SSH server refused the login as deploy: it does not accept the keys offered, from other")

	squatter, err := net.Listen("tcp", fmt.Sprint("127.0.0.3:", m.portBase+3))
	m.Check(err)
	refused(good, fmt.Sprintf("h2: another program already listens on port %d (for the datanode)", m.portBase+3))
	squatter.Close()

	refused(strings.Replace(good, m.hosts(), m.root, 1), "cannot write to "+m.root)
	refused(strings.Replace(good, "/[1-3]", "", 1), "give each a dir of its own")
	refused(strings.Replace(good, "default = false", "default = true", 1), "sudo: ")

	one := m.spec(1, "")
	m.Write("known_hosts", knownhosts.Line([]string{fmt.Sprint("127.0.0.2:", m.sshPort)}, stranger)+"\n")
	refused(one, "has changed")
	m.Write("known_hosts", "")
	refused(one, "is not in "+m.Dir+"/known_hosts: it is ssh-ed25519 SHA256:")

	plan := m.Terminal("plan")
	plan.See(`Trust it\? \[y/N\]`)
	plan.Type("y\r")
	if status := plan.Wait(); status != 0 {
		t.Fatalf("after the key was trusted, plan ended with %d:\n%s", status, plan.Screen())
	}
	m.Run("plan") // it was recorded
}

func TestInterruptedApplyIsFinishedByTheNext(t *testing.T) {
	m := newMachine(t)
	m.startSSH("")
	m.Write("cluster.hcl", m.spec(3, ""))
	for _, step := range []string{"upload the binary", "enrol", "start the agent", "form the managers", "start namenode", "start resourcemanager"} {
		apply := m.Command(t.Context(), "apply", "--yes")
		stderr, err := apply.StderrPipe()
		m.Check(err)
		m.Check(apply.Start())
		var said []string
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if said = append(said, lines.Text()); strings.Contains(lines.Text(), step) {
				m.Check(apply.Process.Kill())
			}
		}
		if _ = apply.Wait(); apply.ProcessState.ExitCode() > 0 { // -1 if it was killed
			t.Fatalf("the apply that was to be killed at %q failed:\n%s", step, strings.Join(said, "\n"))
		}
	}
	m.Run("apply", "--yes")
	m.Healthy()
	if again := m.Run("plan"); !strings.HasPrefix(again, "No changes") {
		t.Errorf("there is still something to do:\n%s", again)
	}
	if keys, _ := filepath.Glob(filepath.Join(m.Dir, "*", "clusters", "e2e", "*.key")); len(keys) != 1 {
		t.Errorf("the operator should hold only their own key, and holds %q", keys)
	}
}

func TestALiveClusterGrowsAndRefusesHarm(t *testing.T) {
	m := newMachine(t)
	m.startSSH("")
	m.Write("cluster.hcl", m.spec(2, ""))
	m.Run("apply", "--yes")
	m.Run("fs", "-put", "cluster.hcl", "/spec")

	m.Write("cluster.hcl", m.spec(4, ""))
	m.Run("apply", "--yes") // the managers sign the new hosts' keys
	grown := m.Healthy()
	if len(grown.Hosts) != 4 || len(grown.Host("h1").Roles) != 5 || len(grown.Host("h3").Roles) != 2 {
		t.Errorf("the masters should stay on h1 alone: %+v", grown.Hosts)
	}

	for spec, words := range map[string]string{
		m.spec(3, ""): "host h4 is in the cluster but not in the spec",
		m.spec(4, `storage { namenodes = ["h2"] }`):            "the namenodes are on h1 and cannot move to h2",
		strings.Replace(m.spec(4, ""), "/[1-4]", "/x[1-4]", 1): "cannot change to",
		strings.Replace(m.spec(4, ""), `"h[`, `"n[`, 1):        "belongs to host h1",
	} {
		m.Write("harm.hcl", spec)
		m.Fails(1, words, "apply", "--yes", "-f", "harm.hcl")
	}
	stranger := clitest.New(t, howdah)
	stranger.Fails(1, "belongs to a cluster called e2e", "apply", "--yes", "-f", filepath.Join(m.Dir, "cluster.hcl"))

	binary, err := os.ReadFile(howdah)
	m.Check(err)
	m.Write("newer", string(binary)+"\n")
	m.Fails(1, "--upgrade", "apply", "--yes", "--binary", "newer")
	if !maps.Equal(m.Status().PIDs(), grown.PIDs()) {
		t.Error("a refused apply restarted something")
	}
	m.Run("apply", "--yes", "--binary", "newer", "--upgrade")
	for name, pid := range m.Healthy().PIDs() {
		if pid == grown.PIDs()[name] {
			t.Errorf("%s still runs the old binary", name)
		}
	}
	if m.Run("fs", "-cat", "/spec") != m.spec(2, "") {
		t.Error("the file came back changed")
	}
}

func TestOneDeadHostDoesNotKeepTheClusterDown(t *testing.T) {
	m := newMachine(t)
	m.startSSH("")
	m.Write("cluster.hcl", m.spec(4, ""))
	m.Run("apply", "--yes")
	m.Run("fs", "-put", "cluster.hcl", "/spec")

	m.killHosts()
	config, err := os.ReadFile(filepath.Join(m.Dir, "ssh_config"))
	m.Check(err)
	m.Write("ssh_config", "Host 127.0.0.5\n  HostName 127.0.0.7\n"+string(config))
	m.Fails(1, "no manager leads (h1: connection refused; h2: connection refused; h3: connection refused)", "status")
	m.Fails(1, "h4: cannot reach SSH", "apply", "--yes")
	if m.Run("fs", "-cat", "/spec") != m.spec(4, "") {
		t.Error("the file came back changed")
	}
	m.Fails(1, "h4: cannot reach SSH", "destroy", "--yes")
	m.Run("fs", "-ls", "/spec")
	m.Run("destroy", "--yes", "--skip-unreachable")
	m.wantNoProcesses()
}

func TestSudoSeparatesAccounts(t *testing.T) {
	m := newMachine(t)
	m.startSSH(`echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy`)
	m.Env = append(m.Env, "HOWDAH_VAR_sudo=true")
	m.Write("cluster.hcl", m.spec(3, "security {\n  encrypt = true\n}\n"))
	m.Run("apply", "--yes")
	for name, pid := range m.Healthy().PIDs() {
		want := m.uid("howdah")
		if strings.HasPrefix(name, api.Agent) {
			want = 0
		}
		if got := m.account(pid); got != want {
			t.Errorf("%s runs as user %d, want %d", name, got, want)
		}
	}

	source := goSource(m)
	m.Write("go.txt", string(source))
	m.Run("fs", "-put", "go.txt", "/go.txt")
	job, done := m.Command(t.Context(), "job", "run", "wordcount", "/go.txt", "/counts"), make(chan error, 1)
	job.Stderr = t.Output()
	go func() { done <- job.Run() }()
	containers := map[int]bool{}
	for len(done) == 0 {
		for _, p := range m.ProcessesIn(m.hosts()) {
			if strings.Contains(p.Dir, "/container_") {
				containers[p.UID] = true
			}
		}
	}
	m.Check(<-done)
	if !maps.Equal(containers, map[int]bool{m.uid("howdah-job"): true}) {
		t.Errorf("containers ran as the users %v", containers)
	}
	m.Check(clitest.CheckWordCount(m.Run("fs", "-cat", "/counts/part-*"), countWithCoreutils(m, filepath.Join(m.Dir, "go.txt"))))
	daemontest.Eventually(t, "the job's scratch files are deleted", func() bool {
		left := 0
		for _, host := range m.Status().Hosts {
			for _, folder := range []string{"apps", "containers"} {
				entries, err := os.ReadDir(filepath.Join(host.Dir, "scratch", folder))
				m.Check(err)
				left += len(entries)
			}
		}
		return left == 0
	})
	stockShell(m, source)

	m.Run("destroy", "--purge", "--cluster", "e2e", "--yes")
	m.wantNoProcesses()
}

// BenchmarkApply times four bare hosts to a running cluster, and then an apply
// that has nothing to do.
func BenchmarkApply(b *testing.B) {
	m := newMachine(b)
	m.startSSH("")
	m.Write("cluster.hcl", m.spec(4, ""))
	var unchanged time.Duration
	for b.Loop() {
		m.Run("apply", "--yes")
		b.StopTimer()
		began := time.Now()
		m.Run("apply")
		unchanged += time.Since(began)
		m.Run("destroy", "--purge", "--cluster", "e2e", "--yes")
		b.StartTimer()
	}
	b.ReportMetric(unchanged.Seconds()/float64(b.N), "s/unchanged")
}
