//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/cli/clitest"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
)

// bootSystemd runs systemd as the first process of new namespaces, in a control
// group of its own. It sees no unit but the SSH server's, the lingering
// account's own systemd, and what Howdah adds. It cannot write to the kernel's settings.
const bootSystemd = `
	echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy
	units=/etc/systemd/system
	if [ ! -e $units/test-ssh.service ]; then
		rm -rf $units /etc/systemd/user; mkdir -p $units cgroup
		for target in sysinit basic; do printf '[Unit]\nDefaultDependencies=no\n' >$units/$target.target; done
		printf '[Unit]\nWants=test-ssh.service test-user.service\n' >$units/multi-user.target
		printf '[Unit]\nBefore=test-ssh.service\n[Service]\nType=notify\nUser=deploy\nDelegate=yes\nRuntimeDirectory=user/%s\n' "$(id -u deploy)" >$units/test-user.service
		printf 'Environment=XDG_RUNTIME_DIR=/run/user/%s\nExecStart=/lib/systemd/systemd --user\n' "$(id -u deploy)" >>$units/test-user.service
		printf '[Service]\nExecStart=/usr/sbin/sshd -D -f %s/sshd_config\n' "$PWD" >$units/test-ssh.service
	fi
	for dir in /lib/systemd/system /lib/systemd/system-generators /var/lib/systemd; do mount -t tmpfs tmpfs $dir; done
	mkdir /var/lib/systemd/linger; touch /var/lib/systemd/linger/deploy
	mount -t cgroup2 none cgroup
	mkdir -p "cgroup/${PWD##*/}"
	echo $$ >"cgroup/${PWD##*/}/cgroup.procs"
	exec unshare --pid --cgroup --uts --ipc --fork --kill-child --mount-proc sh -ec '
		mount --bind -o ro /proc/sys /proc/sys
		mount --bind -o ro /sys /sys
		mount -t cgroup2 none /sys/fs/cgroup
		exec env -i container=test /lib/systemd/systemd --unit=multi-user.target --log-target=null --show-status=no --default-standard-output=null'
`

func TestSystemdKeepsTheAgentRunning(t *testing.T) {
	t.Run("with sudo", func(t *testing.T) { underSystemd(t, "true", "etc/systemd/system") })
	t.Run("without root", func(t *testing.T) { underSystemd(t, "false", "deploy/.config/systemd/user") })
}

func underSystemd(t *testing.T, sudo, unitDir string) {
	m := newMachine(t)
	t.Cleanup(func() {
		daemontest.Eventually(t, "the control group is removed", func() bool {
			remove := exec.Command("unshare", "--mount", "sh", "-ec", `mount -t cgroup2 none cgroup; find "cgroup/${PWD##*/}" -depth -type d -exec rmdir {} +`)
			remove.Dir = m.root
			return remove.Run() == nil
		})
	})
	m.start(bootSystemd)
	m.Env = append(m.Env, "HOWDAH_VAR_sudo="+sudo)
	m.Write("cluster.hcl", m.spec(1, ""))
	m.Run("apply", "--yes")
	m.Run("fs", "-put", "cluster.hcl", "/spec")
	units := func() []string {
		found, _ := filepath.Glob(filepath.Join(m.root, unitDir, "howdah-e2e-h1-*.service"))
		return found
	}
	if len(units()) != 1 {
		t.Fatalf("the units are %q", units())
	}

	before := m.Healthy()
	for _, p := range m.ProcessesIn(m.hosts()) { // its pid here is not the one that it reports
		if strings.Contains(p.Command, "/howdah agent ") {
			m.Signal(p.PID, os.Kill)
		}
	}
	after := m.Await("systemd restarts the agent", func(s clitest.Status) bool {
		return s.Healthy && s.Host("h1").AgentPID != before.Host("h1").AgentPID
	})
	if was, is := before.Role("h1", api.NameNode), after.Role("h1", api.NameNode); was != is {
		t.Errorf("the NameNode was %+v and is %+v", was, is)
	}

	m.stop() // as a power cut would
	daemontest.Eventually(t, "the machine is down", func() bool { return !m.listens("127.0.0.6", m.sshPort) })
	m.start(bootSystemd)
	m.Healthy()
	if got := m.Run("fs", "-cat", "/spec"); got != m.spec(1, "") {
		t.Errorf("after the reboot the file holds %q", got)
	}

	m.Run("destroy", "--yes")
	if m.wantNoProcesses(); len(units()) != 0 {
		t.Errorf("destroy left the units %q", units())
	}
}
