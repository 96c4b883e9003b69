// Package home is the operator's state: the clusters that this machine knows
// and the credentials for them.
//
//	current                      the name of the current cluster
//	clusters/NAME/cluster.json   its managers and its last spec
//	clusters/NAME/user.key, .crt the operator's identity
//	clusters/NAME/authority.key  the signing key, until the managers hold it
//	clusters/NAME/hadoop/        settings and tokens for Hadoop clients
//	clusters/dev/hosts/          the dev cluster's hosts
package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/howdah-project/howdah/internal/disk"
)

// Home is the folder of the operator's state.
type Home string

// Find returns $HOWDAH_HOME, or else howdah in the XDG data folder.
func Find() (Home, error) {
	dir := os.Getenv("HOWDAH_HOME")
	if data := os.Getenv("XDG_DATA_HOME"); dir == "" && filepath.IsAbs(data) {
		dir = filepath.Join(data, "howdah")
	}
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("set HOWDAH_HOME: %w", err)
		}
		dir = filepath.Join(user, ".local", "share", "howdah")
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Dir returns the folder of a cluster, whether or not it exists.
func (h Home) Dir(name string) string { return filepath.Join(string(h), "clusters", name) }

func (h Home) currentFile() string { return filepath.Join(string(h), "current") }

// Names lists the known clusters.
func (h Home) Names() []string {
	entries, _ := os.ReadDir(h.Dir("")) // a new home has no folder
	var names []string
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(h.Dir(entry.Name()), recordFile)); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Current returns the name of the current cluster, or "".
func (h Home) Current() string {
	name, _ := os.ReadFile(h.currentFile())
	return strings.TrimSpace(string(name))
}

// Use makes a known cluster the current one.
func (h Home) Use(name string) error {
	if _, err := h.Open(name); err != nil {
		return err
	}
	return disk.WriteFile(h.currentFile(), []byte(name+"\n"), 0o600)
}

// ErrNoCluster means that the home knows no cluster at all.
var ErrNoCluster = errors.New("there is no cluster yet: `howdah dev` runs one on this machine, and `howdah apply` installs one from cluster.hcl")

// Choose opens the cluster of that name, or else $HOWDAH_CLUSTER, or else the current one.
func (h Home) Choose(name string) (*Cluster, error) {
	if name = cmp.Or(name, os.Getenv("HOWDAH_CLUSTER"), h.Current()); name != "" {
		return h.Open(name)
	}
	if names := h.Names(); len(names) > 0 {
		return nil, fmt.Errorf("no cluster is current: `howdah use NAME` picks one of %s", strings.Join(names, ", "))
	}
	return nil, ErrNoCluster
}

// UnknownError names a cluster that the home does not know.
type UnknownError struct {
	Name string
	Home Home
}

func (e *UnknownError) Error() string {
	known := cmp.Or(strings.Join(e.Home.Names(), ", "), "none")
	return fmt.Sprintf("no cluster called %q is known in %s (known: %s)", e.Name, e.Home, known)
}

// Lock keeps two commands from installing or removing one cluster at once.
func (h Home) Lock(name string) (*os.File, error) {
	locks := filepath.Join(string(h), "locks")
	if err := disk.MkdirAll(locks, 0o700); err != nil {
		return nil, err
	}
	lock, err := disk.Lock(filepath.Join(locks, name))
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("another howdah command is changing cluster %s", name)
	}
	return lock, err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
