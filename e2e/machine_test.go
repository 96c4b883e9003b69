//go:build e2e

package e2e

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/howdah-project/howdah/internal/cli/clitest"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/port"
)

// howdah is the binary under test.
var howdah string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "howdah-e2e-bin")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	howdah = filepath.Join(dir, "howdah")
	build := exec.Command("go", "build", "-o", howdah, "..")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		panic(err)
	}
	m.Run()
}

// machine is an OpenSSH server on 127.0.0.2 to 127.0.0.6, with an account
// "deploy" that is not root, and an operator who has its key.
type machine struct {
	*clitest.Operator
	root     string // holds the hosts' dirs
	sshPort  int
	portBase uint32
	server   *exec.Cmd
}

// privateEtc prepares a mount namespace. The account's start-up file is chatty
// and its umask tight, as many are.
const privateEtc = `
	mkdir -p etc work deploy
	mount -t overlay overlay -o lowerdir=/etc,upperdir="$PWD/etc",workdir="$PWD/work" /etc
	mount -t tmpfs -o mode=755 tmpfs /run
	mount -t tmpfs -o mode=755 tmpfs /var/log
	mkdir /run/sshd
	id deploy >/dev/null 2>&1 || useradd --no-create-home --home-dir "$PWD/deploy" --shell /bin/bash --password '*' deploy
	echo 'echo Welcome; echo "Authorised use only" >&2; umask 077' >deploy/.bashrc
	chown deploy deploy
`

func newMachine(t testing.TB) *machine {
	m := &machine{Operator: clitest.New(t, howdah)}
	var err error
	m.root, err = os.MkdirTemp("", "howdah-e2e") // t.TempDir is closed to other accounts
	m.Check(err)
	m.Check(os.Chmod(m.root, 0o755))
	t.Cleanup(func() { os.RemoveAll(m.root) })
	base, reservation, err := port.Reserve()
	m.Check(err)
	t.Cleanup(func() { reservation.Close() })
	m.portBase, m.sshPort = base, int(base)+8

	hostKey, userKey := m.newKey(filepath.Join(m.root, "host_key")), m.newKey(filepath.Join(m.Dir, "key"))
	m.Check(os.WriteFile(filepath.Join(m.root, "authorized_keys"), ssh.MarshalAuthorizedKey(userKey), 0o644))
	config := fmt.Sprintf("HostKey %[1]s/host_key\nAuthorizedKeysFile %[1]s/authorized_keys\nStrictModes no\nPidFile none\nUsePAM no\n", m.root)
	var addresses []string
	for i := 2; i <= 6; i++ {
		addresses = append(addresses, fmt.Sprintf("127.0.0.%d:%d", i, m.sshPort))
		config += "ListenAddress " + addresses[i-2] + "\n"
	}
	m.Check(os.WriteFile(filepath.Join(m.root, "sshd_config"), []byte(config), 0o644))
	m.Write("known_hosts", knownhosts.Line(addresses, hostKey)+"\n")
	m.Write("ssh_config", fmt.Sprintf("Host *\n  User deploy\n  Port %d\n  UserKnownHostsFile %s/known_hosts\n", m.sshPort, m.Dir))
	return m
}

func (m *machine) newKey(path string) ssh.PublicKey {
	public, private, err := ed25519.GenerateKey(nil)
	m.Check(err)
	block, err := ssh.MarshalPrivateKey(private, "")
	m.Check(err)
	m.Check(os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	key, err := ssh.NewPublicKey(public)
	m.Check(err)
	return key
}

// start runs a script that ends in the SSH server, and waits for that.
func (m *machine) start(script string) {
	m.server = exec.Command("unshare", "--mount", "sh", "-ec", privateEtc+script)
	m.server.Dir, m.server.Stderr = m.root, m.T.Output()
	m.server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	m.Check(m.server.Start())
	m.T.Cleanup(m.stop)
	daemontest.Eventually(m.T, "the SSH server listens", func() bool { return m.listens("127.0.0.6", m.sshPort) })
}

func (m *machine) startSSH(before string) {
	m.start(before + "\nexec /usr/sbin/sshd -D -E sshd.log -f \"$PWD/sshd_config\"")
}

func (m *machine) listens(address string, port int) bool {
	conn, err := net.Dial("tcp", net.JoinHostPort(address, fmt.Sprint(port)))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// stop ends the SSH server, and whatever a failed test left on the hosts.
func (m *machine) stop() {
	if m.server.ProcessState == nil {
		m.Signal(m.server.Process.Pid, syscall.SIGKILL)
		_ = m.server.Wait() // it was killed
	}
	m.killHosts()
}

// killHosts ends every agent, daemon and container at once.
func (m *machine) killHosts() {
	daemontest.Eventually(m.T, "the hosts' processes are gone", func() bool {
		left := m.ProcessesIn(m.hosts())
		for _, p := range left {
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have gone with another
		}
		return len(left) == 0
	})
}

// hosts is the folder of the hosts' dirs. Its name is hard on a shell.
func (m *machine) hosts() string { return filepath.Join(m.root, "deploy", "the hosts' $dirs %h") }

// spec returns a cluster of n hosts, one loopback address and one dir each.
func (m *machine) spec(n int, rest string) string {
	return fmt.Sprintf(`
variable "sudo" {
  default = false
}

cluster "e2e" {
  port_base = %d
  ssh {
    config_file   = "ssh_config"
    identity_file = "key"
    sudo          = var.sudo
  }
}

host "h[1-%d]" {
  address = "127.0.0.[2-%d]"
  dir     = "%s/[1-%[2]d]"
  memory  = "2GiB"
  cores   = 2
}
%[5]s`, m.portBase, n, n+1, m.hosts(), rest)
}

// wantUntouched fails if anything was made on a host, or recorded by the operator.
func (m *machine) wantUntouched() {
	m.T.Helper()
	if _, err := os.Stat(m.hosts()); err == nil {
		m.T.Error("a host was changed")
	}
	if known := m.Run("use"); known != "" {
		m.T.Errorf("the operator knows the cluster %s", known)
	}
}

func (m *machine) wantNoProcesses() {
	m.T.Helper()
	if left := m.ProcessesIn(m.hosts()); len(left) > 0 {
		m.T.Errorf("still running: %+v", left)
	}
}

// account returns the user id that a process runs under.
func (m *machine) account(pid int) int {
	info, err := os.Stat(fmt.Sprint("/proc/", pid))
	m.Check(err)
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

// uid looks an account up in the machine's private /etc.
func (m *machine) uid(name string) (uid int) {
	passwd, err := os.ReadFile(filepath.Join(m.root, "etc", "passwd"))
	m.Check(err)
	_, entry, _ := strings.Cut(string(passwd), "\n"+name+":x:")
	_, err = fmt.Sscanf(entry, "%d", &uid)
	m.Check(err)
	return uid
}
