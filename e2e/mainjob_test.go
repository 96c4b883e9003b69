//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/cli/clitest"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
)

// goSource joins the .go files of the Go distribution.
func goSource(m *machine) []byte {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	m.Check(err)
	var text []byte
	m.Check(filepath.WalkDir(strings.TrimSpace(string(root))+"/src/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := os.ReadFile(path)
		text = append(text, file...)
		return err
	}))
	return text
}

// countWithCoreutils counts words with none of Howdah's code.
func countWithCoreutils(m *machine, file string) map[string]int {
	cmd := exec.Command("sh", "-c", `LC_ALL=C; export LC_ALL; tr -s '[:space:]' '\n' <"$1" | sort | uniq -c`, "sh", file)
	out, err := cmd.Output()
	m.Check(err)
	counts := map[string]int{}
	for line := range strings.Lines(string(out)) {
		count, word, _ := strings.Cut(strings.TrimLeft(strings.TrimSuffix(line, "\n"), " "), " ")
		if word != "" {
			counts[word], err = strconv.Atoi(count)
			m.Check(err)
		}
	}
	return counts
}

func TestFromSpecToConsole(t *testing.T) {
	m := newMachine(t)
	m.startSSH("")
	m.Write("cluster.hcl", m.spec(4, "storage {\n  block_size = \"1MiB\"\n  dead_after = \"5s\"\n}\n"))
	if plan := m.Run("plan"); strings.Count(plan, "upload the binary, enrol, start the agent") != 4 {
		t.Fatalf("the plan is:\n%s", plan)
	}
	m.wantUntouched()

	apply := m.Terminal("apply")
	apply.See(`Apply this to cluster e2e\? \[y/N\]`)
	apply.Type("y\r")
	apply.See(`(?s)(h\d +\[=+\] done.*){4}Cluster e2e runs`)
	if status := apply.Wait(); status != 0 {
		t.Fatalf("apply ended with %d", status)
	}
	installed := m.Healthy()
	if uid := m.account(installed.Host("h1").AgentPID); uid != m.uid("deploy") {
		t.Errorf("the agent runs as user %d", uid)
	}
	if again := m.Run("apply"); !strings.HasPrefix(again, "No changes") || !maps.Equal(m.Status().PIDs(), installed.PIDs()) {
		t.Errorf("a second apply did something:\n%s", again)
	}
	console := m.Terminal()
	console.Type("2")
	console.See(`(?s)● healthy.*(h\d +● up +\d\.\ds ago .*\d+%.*){4}`)

	t.Log("store the Go distribution's source")
	source := goSource(m)
	m.Write("go.txt", string(source))
	m.Run("fs", "-put", "go.txt", "/go.txt")
	blocks := (len(source) + 1<<20 - 1) >> 20
	if blocks < 50 {
		t.Fatalf("the source fills only %d blocks", blocks)
	}
	console.Type("4")
	console.See(fmt.Sprintf(`(?s)%d blocks in 1 file.*3 replicas +━+ +%[1]d\b`, blocks))

	t.Log("count its words")
	job := m.Terminal("job", "run", "wordcount", "/go.txt", "/counts")
	master := holdJob(m)
	console.Type("5")
	console.See(`h\d +● up +[1-9]\d* +━+─* \S+ [MG]iB / 2.0 GiB`)
	console.Type("6")
	console.See(fmt.Sprintf(`wordcount +running +━*─+ \d+/%d +─+ 0/\d+`, blocks))
	m.Signal(master, syscall.SIGCONT)
	console.See(`wordcount +succeeded +━+ \d+/\d+ +━+ \d+/\d+`)
	if status := job.Wait(); status != 0 {
		t.Fatalf("the job ended with %d:\n%s", status, job.Screen())
	}
	m.Run("fs", "-test", "-e", "/counts/_SUCCESS")
	m.Check(clitest.CheckWordCount(m.Run("fs", "-cat", "/counts/part-*"), countWithCoreutils(m, filepath.Join(m.Dir, "go.txt"))))

	t.Log("kill a DataNode")
	console.Type("3jjj\r")
	console.See(fmt.Sprintf(`h2 +● running +%d `, installed.Role("h2", api.DataNode).PID))
	m.Signal(installed.Role("h2", api.DataNode).PID, syscall.SIGKILL)
	console.See(`h2 +✖ failed +1 +killed by SIGKILL`)
	console.See(`(?s)● healthy.*h2 +● running +\d+ +\S+ +1 +last: killed by SIGKILL`)

	t.Log("stop a DataNode from the console")
	console.Type("jjjjx")
	console.See(`Stop datanode on h4 in cluster e2e\?`)
	console.Type("y")
	console.See(`(?s)h4 +○ stopped.*Done: stop datanode on h4`)
	console.Type("4")
	all := m.Status().Storage.Blocks
	console.See(fmt.Sprintf(`(?s) 0 under-replicated +0 missing.* [1-9]\d* copied.*3 replicas +━+ +%d\b.*(h\d +\S+ +● up +%[1]d .*){3}h4 +\S+ +✖ dead`, all))

	t.Log("kill the leading NameNode in the middle of a write")
	console.Type("3")
	leader := console.See(`namenode +3/3 running .* leader (h\d)`)[1]
	data := make([]byte, 24<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(data)
	m.Check(err)
	put := m.Command(t.Context(), "fs", "-put", "-", "/through")
	put.Stderr = t.Output()
	stdin, err := put.StdinPipe()
	m.Check(err)
	m.Check(put.Start())
	_, err = stdin.Write(data[:len(data)/2])
	m.Check(err)
	m.Signal(m.Status().Role(leader, api.NameNode).PID, syscall.SIGKILL)
	console.See(`namenode +2/3 running`)
	_, err = stdin.Write(data[len(data)/2:])
	m.Check(err)
	stdin.Close()
	m.Check(put.Wait())
	console.See(`(?s)● healthy.*namenode +3/3 running +1 .* leader h\d`)
	if m.Run("fs", "-cat", "/through") != string(data) {
		t.Error("the file that was written through the failover came back changed")
	}
	console.Type("q")
	console.Wait()

	t.Log("use the stock Hadoop shell")
	stockShell(m, source)

	t.Log("destroy, and apply again")
	m.Run("destroy", "--yes")
	m.wantNoProcesses()
	m.Fails(1, "cluster e2e was destroyed", "status")
	m.Run("apply", "--yes")
	if state := m.Healthy().Role("h4", api.DataNode).State; state != "stopped" {
		t.Errorf("the DataNode that was stopped is %s", state)
	}
	if m.Run("fs", "-cat", "/go.txt") != string(source) {
		t.Error("the data did not outlast destroy")
	}
	m.Fails(2, "also needs --cluster e2e", "destroy", "--purge", "--yes")
	m.Run("destroy", "--purge", "--cluster", "e2e", "--yes")
	m.wantNoProcesses()
	if left, _ := os.ReadDir(m.hosts()); len(left) > 0 {
		t.Errorf("the purge left %v", left)
	}
}

// holdJob freezes a job's ApplicationMaster once it has started a worker, so
// that the job can be seen running however fast the machine is.
func holdJob(m *machine) (master int) {
	daemontest.Eventually(m.T, "the job has a worker", func() bool {
		worker := false
		for _, p := range m.ProcessesIn(m.hosts()) {
			if strings.HasPrefix(p.Command, "./job ") && strings.HasSuffix(p.Command, " master") {
				master = p.PID
			}
			worker = worker || strings.HasPrefix(p.Command, "./job ") && strings.HasSuffix(p.Command, " worker")
		}
		return worker && master != 0
	})
	m.Signal(master, syscall.SIGSTOP)
	return master
}

// stockShell runs Hadoop's own shell with nothing but `howdah env`.
func stockShell(m *machine, source []byte) {
	hadoop := func(script string) ([]byte, error) {
		cmd := exec.CommandContext(m.T.Context(), "sh", "-ec", `howdah=$1 peers=$2; eval "$("$howdah" env)"; `+script, "sh", howdah, peersScript(m.T))
		cmd.Dir, cmd.Env = m.Dir, m.Env
		return cmd.CombinedOutput()
	}
	text := source[:3<<20]
	m.Write("stock.txt", string(text))
	out, err := hadoop(`"$peers" fs -put stock.txt; "$peers" fs -ls; "$peers" fs -get stock.txt back.txt`)
	back, _ := os.ReadFile(filepath.Join(m.Dir, "back.txt"))
	if err != nil || !bytes.Contains(out, fmt.Appendf(nil, " %d ", len(text))) || !bytes.Equal(back, text) || m.Run("fs", "-cat", "stock.txt") != string(text) {
		m.T.Errorf("put, ls and get: %v\n%s", err, out)
	}
	out, err = hadoop(`unset HADOOP_TOKEN_FILE_LOCATION; "$peers" fs -ls /`)
	if err == nil || !bytes.Contains(out, []byte("token")) || bytes.Contains(out, []byte("go.txt")) {
		m.T.Errorf("without the token: %v\n%s", err, out)
	}
}
