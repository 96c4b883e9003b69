package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
)

// unit is the systemd unit of one host's agent, which need not exist.
type unit struct {
	name, description string
	user              bool
}

// findUnit also reports whether systemd can keep the agent running. A user's
// own systemd stops at logout, with all that it started, unless the account
// lingers.
func findUnit(e *api.Enrolment, wanted bool) (u unit, usable bool) {
	u = unit{
		name:        fmt.Sprintf("howdah-%s-%s-%s.service", e.ClusterName, e.HostName, e.HostId[:min(8, len(e.HostId))]),
		description: fmt.Sprintf("Howdah agent, host %s of cluster %s", e.HostName, e.ClusterName),
		user:        os.Geteuid() != 0,
	}
	if _, err := os.Stat("/run/systemd/system"); err != nil || !wanted { // as sd_booted(3) does
		return u, false
	}
	return u, !u.user || lingers() && u.systemctl("show-environment") == nil
}

// lingers reports whether the account lingers, after asking for that.
func lingers() bool {
	_ = exec.Command("loginctl", "--no-ask-password", "enable-linger").Run() // an admin may have had to
	me, err := user.Current()
	if err == nil {
		_, err = os.Stat("/var/lib/systemd/linger/" + me.Username)
	}
	return err == nil
}

func (u unit) path() string {
	if u.user {
		home, _ := os.UserHomeDir() // without one there is no user's systemd either
		return filepath.Join(home, ".config/systemd/user", u.name)
	}
	return filepath.Join("/etc/systemd/system", u.name)
}

func (u unit) systemctl(args ...string) error {
	cmd := exec.Command("systemctl", args...)
	if u.user { // a login that did not pass through pam_systemd has no runtime folder set
		cmd.Args = append(cmd.Args, "--user")
		cmd.Env = append(os.Environ(), fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", os.Geteuid()))
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(out))
	}
	return nil
}

// text is the unit file. KillMode=process lets the daemons outlive the agent,
// and OOMPolicy=continue keeps one container's death from stopping the unit.
// The binary is run through sh, since systemd bars some characters from a
// command's own path.
func (u unit) text(dir hostdir.Dir) string {
	target := "multi-user.target"
	if u.user {
		target = "default.target"
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$").Replace
	return fmt.Sprintf(`[Unit]
Description=%s
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=/bin/sh -c 'exec "$$0" agent "$$1"' "%s" "%s"
Restart=always
RestartSec=1
KillMode=process
OOMPolicy=continue
Delegate=yes
TasksMax=infinity
LimitNOFILE=524288

[Install]
WantedBy=%s
`, u.description, quote(dir.Binary()), quote(string(dir)), target)
}

func (u unit) start(dir hostdir.Dir) error {
	if err := disk.MkdirAll(filepath.Dir(u.path()), 0o755); err != nil {
		return err
	}
	if err := disk.WriteFile(u.path(), []byte(u.text(dir)), 0o644); err != nil {
		return err
	}
	return u.systemctl("enable", "--now", u.name)
}

// remove stops the agent and deletes the unit, if there is one.
func (u unit) remove() error {
	if _, err := os.Stat(u.path()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := u.systemctl("disable", "--now", u.name); err != nil {
		return err
	}
	return errors.Join(os.Remove(u.path()), u.systemctl("daemon-reload"))
}
