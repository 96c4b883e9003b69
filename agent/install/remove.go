package install

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/howdah-project/howdah/agent"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
)

// Remove ends every process of the cluster in dir and uninstalls the binary.
// Data, keys and logs stay for a later Activate, unless they are purged. It
// deletes only what Howdah made: dir itself goes only if it is left empty.
func Remove(dir hostdir.Dir, req *api.RemoveRequest) (*api.RemoveResponse, error) {
	resp := &api.RemoveResponse{}
	enrolment, err := readEnrolment(dir)
	if errors.Is(err, fs.ErrNotExist) { // an apply got no further than the upload
		return resp, removeBinaries(dir)
	} else if err != nil {
		return nil, err
	}
	if enrolment.ClusterId != req.ClusterId {
		return nil, fmt.Errorf("%s belongs to another cluster, %s", dir, enrolment.ClusterName)
	}
	if err := disk.MkdirAll(dir.Run(), 0o755); err != nil {
		return nil, err
	}
	unit, _ := findUnit(enrolment, false)
	if err := withAgentStopped(dir, unit, func() error { return agent.StopAll(dir) }); err != nil {
		return nil, err
	}
	if req.Purge {
		for _, folder := range enrolment.Folders {
			if _, err := os.Stat(folder); err != nil {
				resp.NotFound = append(resp.NotFound, folder)
			}
		}
		// The enrolment goes last, so that an interrupted purge can be repeated.
		made := append(enrolment.Folders, dir.State(""), dir.Logs(""), dir.Keys(), dir.Run(), dir.Orders(), dir.Enrolment())
		for _, path := range made {
			if err := os.RemoveAll(path); err != nil {
				return nil, err
			}
		}
	}
	return resp, removeBinaries(dir)
}

func removeBinaries(dir hostdir.Dir) error {
	var err error
	if target, _ := os.Readlink(dir.Binary()); dir.Version(filepath.Base(target)) == filepath.Join(string(dir), target) {
		err = os.Remove(dir.Binary())
	}
	entries, _ := os.ReadDir(dir.Versions()) // it may be gone already
	for _, entry := range entries {
		if sum, _, _ := strings.Cut(entry.Name(), "."); len(sum) == 2*sha256.Size {
			err = errors.Join(err, os.Remove(dir.Version(entry.Name())))
		}
	}
	// These are refused unless the folders are empty.
	os.Remove(dir.Versions())
	os.Remove(string(dir))
	return err
}
