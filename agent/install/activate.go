package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/agent"
	"github.com/howdah-project/howdah/agent/internal/runlog"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
)

const startTimeout = 30 * time.Second

// Activate returns once an agent of this binary, named by its SHA-256, serves.
func Activate(req *api.ActivateRequest, binary string) error {
	dir := hostdir.Dir(req.FirstOrders.GetAgent().GetHost().GetDir())
	enrolment, err := readEnrolment(dir)
	if err != nil {
		return err
	}
	orders, err := agent.ReadOrders(dir)
	reseed := errors.Is(err, fs.ErrNotExist) || orders.GetProvisional() && !proto.Equal(orders, req.FirstOrders)
	if err != nil && !reseed {
		return err
	}
	if p, running := agent.Find(dir); running && p.Binary == binary && !reseed {
		return nil
	}

	unit, managed := findUnit(enrolment, !req.Detached)
	err = withAgentStopped(dir, unit, func() error {
		if reseed {
			if err := errors.Join(agent.StopAll(dir), disk.WriteMessage(dir.Orders(), req.FirstOrders, 0o600)); err != nil {
				return err
			}
		}
		return link(dir, binary)
	})
	if err != nil {
		return err
	}
	if !managed {
		return startDetached(dir)
	}
	if err := unit.start(dir); err != nil {
		return err
	}
	return awaitAgent(dir, nil)
}

func withAgentStopped(dir hostdir.Dir, unit unit, do func() error) error {
	if err := unit.remove(); err != nil {
		return err
	}
	lock, err := agent.Stop(dir)
	if err != nil {
		return fmt.Errorf("stop the agent: %w", err)
	}
	defer lock.Close()
	return do()
}

func link(dir hostdir.Dir, binary string) error {
	fresh := dir.Binary() + ".new"
	os.Remove(fresh)
	if err := os.Symlink(filepath.Join(filepath.Base(dir.Versions()), binary), fresh); err != nil {
		return err
	}
	return disk.Rename(fresh, dir.Binary())
}

func startDetached(dir hostdir.Dir) error {
	cmd := exec.Command(dir.Binary(), "agent", string(dir))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the agent: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	return awaitAgent(dir, exited)
}

func awaitAgent(dir hostdir.Dir, exited <-chan error) error {
	timeout := time.After(startTimeout)
	for {
		if _, running := agent.Find(dir); running {
			return nil
		}
		select {
		case <-time.After(5 * time.Millisecond):
			continue
		case <-exited:
		case <-timeout:
		}
		return fmt.Errorf("the agent did not start: %s", runlog.Dir(dir.Logs(api.Agent)).LastWords())
	}
}
