package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/howdah-project/howdah/agent"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
)

// Remove ends every process of the cluster in dir and uninstalls the binary.
// Data, keys and logs stay for a later Activate, unless purge is set. It
// deletes only what Howdah made: dir itself goes only if it is left empty.
func Remove(dir hostdir.Dir, cluster string, purge bool) error {
	enrolment, err := readEnrolment(dir)
	if errors.Is(err, fs.ErrNotExist) { // an apply got no further than the upload
		return removeBinaries(dir)
	} else if err != nil {
		return err
	}
	if enrolment.ClusterId != cluster {
		return fmt.Errorf("%s belongs to another cluster, %s", dir, enrolment.ClusterName)
	}
	if err := disk.MkdirAll(dir.Run(), 0o755); err != nil {
		return err
	}
	unit, _ := findUnit(enrolment, false)
	if err := withAgentStopped(dir, unit, func() error { return agent.StopAll(dir) }); err != nil {
		return err
	}
	if purge {
		// The enrolment goes last, so that an interrupted purge can be repeated.
		made := append(enrolment.Folders, dir.State(""), dir.Logs(""), dir.Keys(), dir.Run(), dir.Orders(), dir.Enrolment())
		for _, path := range made {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return removeBinaries(dir)
}

func removeBinaries(dir hostdir.Dir) error {
	err := errors.Join(os.RemoveAll(dir.Binary()), os.RemoveAll(dir.Versions()))
	os.Remove(string(dir)) // refused unless it is empty
	return err
}
