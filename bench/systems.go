package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/process"
)

const startRow = "Nothing to healthy"

// howdah has three hosts: three of each master, three synced replicas, and tokens.
func (b *bench) howdah() {
	binary, home := filepath.Join(b.dir, "howdah"), filepath.Join(b.dir, "home")
	b.output([]string{"CGO_ENABLED=0"}, "go", "build", "-o", binary, "github.com/howdah-project/howdah")
	if b.ctx.Err() != nil {
		return
	}
	env := []string{"HOWDAH_HOME=" + home, "HOWDAH_CLUSTER=dev"}
	defer b.cleanUp(env, binary, "dev", "stop", "--purge")
	for range b.runs {
		b.output(env, binary, "dev", "stop", "--purge")
		b.time(cell{sizeTable, startRow, "Howdah"}, func() { b.output(env, binary, "dev", "--hosts", "3", "--detach") })
	}
	pids := b.processesOf(home)
	b.idleMemory("Howdah", pids)

	var hadoop map[string]string
	b.check(json.Unmarshal([]byte(b.output(env, binary, "env", "--json")), &hadoop))
	for name, value := range hadoop {
		env = append(env, name+"="+value)
	}
	b.timeShell("Howdah, `howdah fs`", b.hadoopShell(env, binary, "fs"))
	b.timeShell("Howdah, `hadoop fs`", b.hadoopShell(env, b.peers, "fs"))
	b.timeJava("Howdah", env, "hdfs://howdah", pids)
	if !b.wants("jobs") {
		return
	}
	b.generate(env, "hdfs://howdah/mr")
	cache, _ := os.UserCacheDir()
	checker := "HADOOP_CLASSPATH=" + filepath.Join(cmp.Or(os.Getenv("PEERS_HOME"), filepath.Join(cache, "howdah-peers")), "bench.jar")
	for _, job := range jobNames {
		for range b.runs {
			b.output(env, binary, "fs", "-rm", "-r", "-f", "/mr/out")
			b.time(cell{jobTable, job, "Howdah"}, func() {
				b.output(env, binary, "job", "run", strings.Replace(job, "trivial", "wordcount", 1), "/mr/in/"+job, "/mr/out/"+job)
			})
			b.output(append(env, checker), b.peers, "hadoop3", "Inputs", "check", "hdfs://howdah/mr", "--job", job)
		}
	}
}

// processesOf returns the agents, the daemons, and the shells that watch them.
func (b *bench) processesOf(home string) (pids []string) {
	all, err := process.Processes()
	b.check(err)
	for _, p := range all {
		if command, _ := p.Cmdline(); strings.Contains(command, home) { // it is empty if p has ended
			pids = append(pids, strconv.Itoa(int(p.Pid)))
		}
	}
	return pids
}

// startPeer times the start of a peer, and returns its URI and its processes.
func (b *bench) startPeer(column, peer string, options ...string) (uri string, pids []string) {
	for range b.runs {
		b.output(nil, b.peers, "clean")
		b.time(cell{sizeTable, startRow, column}, func() { uri = b.output(nil, append([]string{b.peers, peer, "start"}, options...)...) })
	}
	pids = strings.Split(b.output(nil, b.peers, peer, "pids"), ",")
	b.idleMemory(column, pids)
	return uri, pids
}

// hdfs is highly available, and syncs its three replicas as Howdah does.
func (b *bench) hdfs() {
	defer b.cleanUp(nil, b.peers, "clean")
	uri, pids := b.startPeer("HDFS", "hdfs", "--ha", "--sync")
	env := []string{"HADOOP_CONF_DIR=" + b.output(nil, b.peers, "hdfs", "conf")}
	b.timeShell("HDFS, `hadoop fs`", b.hadoopShell(env, b.peers, "fs"))
	b.timeJava("HDFS", env, uri, pids)
	if !b.wants("jobs") {
		return
	}
	b.generate(env, uri+"/mr")
	columns := map[string]string{"spark warm": "Spark, warm", "spark launch_to_output": "Spark, from launch", "hadoop process": "Hadoop, local runner"}
	for _, f := range b.figures(env, "mr", uri+"/mr", "--jobs", strings.Join(jobNames, ",")) {
		if name := strings.Split(f.Name, "."); len(name) == 3 && columns[name[0]+" "+name[2]] != "" {
			b.record(cell{jobTable, name[1], columns[name[0]+" "+name[2]]}, f.Unit, f.Value)
		}
	}
}

// seaweedfs keeps three replicas, but syncs none, and has one master and one filer.
func (b *bench) seaweedfs() {
	defer b.cleanUp(nil, b.peers, "clean")
	url, _ := b.startPeer("SeaweedFS", "seaweedfs")
	curl := func(args ...string) {
		b.output(nil, append([]string{"curl", "--silent", "--show-error", "--fail", "--noproxy", "*", "--parallel", "--parallel-immediate", "--parallel-max", "32"}, args...)...)
	}
	all := func(p payload) string { return fmt.Sprintf("/[0-%d]", p.files-1) }
	b.timeShell("SeaweedFS, `curl`", shell{
		put:    func(p payload, from, to string) { curl("--upload-file", from+all(p), url+to+"/") },
		get:    func(p payload, from, to string) { curl("--create-dirs", "--output", to+"/#1", url+from+all(p)) },
		remove: func(remote string) { curl("--request", "DELETE", url+remote+"?recursive=true") },
	})
}
