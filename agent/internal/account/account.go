// Package account finds and makes the accounts of a host that was installed
// with sudo: one for the daemons and one for containers.
package account

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
)

const (
	daemonName = "howdah"
	jobName    = "howdah-job"
)

// Accounts are nil on a host without sudo, where all runs as the agent's own.
type Accounts struct {
	// Daemon is also in Job's group, to reach what containers write.
	Daemon, Job *syscall.Credential
}

// Find looks up the accounts that the host uses.
func Find(host *api.Host) (Accounts, error) {
	if !host.Sudo {
		return Accounts{}, nil
	}
	daemon, err := lookup(daemonName)
	if err != nil {
		return Accounts{}, err
	}
	job, err := lookup(jobName)
	if err != nil {
		return Accounts{}, err
	}
	daemon.Groups = []uint32{job.Gid}
	return Accounts{Daemon: daemon, Job: job}, nil
}

// Make is Find, after adding the accounts that are missing.
func Make(host *api.Host) (Accounts, error) {
	if !host.Sudo {
		return Accounts{}, nil
	}
	// Two useradds of one name both succeed, and the second changes its id.
	lock, err := disk.AwaitLock("/run/howdah-accounts.lock")
	if err != nil {
		return Accounts{}, err
	}
	defer lock.Close()
	for _, name := range []string{daemonName, jobName} {
		if _, err := lookup(name); err == nil {
			continue
		}
		out, err := exec.Command("useradd", "--system", "--user-group", "--no-create-home",
			"--home-dir", "/nonexistent", "--shell", "/usr/sbin/nologin", name).CombinedOutput()
		if err != nil {
			return Accounts{}, fmt.Errorf("add the account %s: %w: %s", name, err, bytes.TrimSpace(out))
		}
	}
	return Find(host)
}

func lookup(name string) (*syscall.Credential, error) {
	u, err := user.Lookup(name)
	if err != nil {
		return nil, err
	}
	uid, err := strconv.ParseUint(u.Uid, 10, 32)
	if err != nil {
		return nil, err
	}
	gid, err := strconv.ParseUint(u.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, err
}

// DaemonUID returns the user id that daemons run under.
func (a Accounts) DaemonUID() int {
	if a.Daemon == nil {
		return os.Getuid()
	}
	return int(a.Daemon.Uid)
}

// GiveToDaemons makes the daemons' account the owner of a file.
func (a Accounts) GiveToDaemons(path string) error {
	if a.Daemon == nil {
		return nil
	}
	return os.Lchown(path, int(a.Daemon.Uid), int(a.Daemon.Gid))
}

// ShareWithJobs gives a folder to the daemons, and lets containers enter it.
func (a Accounts) ShareWithJobs(dir string) error {
	if a.Daemon == nil {
		return nil
	}
	if err := os.Lchown(dir, int(a.Daemon.Uid), int(a.Job.Gid)); err != nil {
		return err
	}
	return os.Chmod(dir, 0o750|os.ModeSetgid)
}
