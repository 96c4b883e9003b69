package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/howdah-project/howdah/internal/disk"
)

const (
	// format is the newest layout that this binary knows.
	format    = 1
	labelName = "howdah-data.json"
	lockName  = "howdah-data.lock"
)

// An Owner is a host of a cluster, both by their ids.
type Owner struct {
	Cluster string `json:"cluster"`
	Host    string `json:"host"`
}

type label struct {
	Format int `json:"format"`
	Owner
}

// Disks are the data folders of one DataNode, locked against any other process.
type Disks struct {
	dirs  []string
	owner Owner
	small bool
	locks []*os.File
	// distinct has one of dirs for each file system.
	distinct []string
}

// Claim locks the folders and labels the new ones. If one belongs to another
// owner or has an unknown format, none is touched. small is as for [disk.Room].
func Claim(dirs []string, owner Owner, small bool) (*Disks, error) {
	if len(dirs) == 0 {
		return nil, errors.New("the host has no data folder")
	}
	d := &Disks{dirs: dirs, owner: owner, small: small}
	var seen []fs.FileInfo
	for _, dir := range dirs {
		info, err := os.Stat(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the data folder %s is missing: mount its disk, or make the folder if the disk was replaced", dir)
		}
		if err != nil {
			return nil, fmt.Errorf("data folder: %w", err)
		}
		if i := slices.IndexFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }); i >= 0 {
			return nil, fmt.Errorf("the data folders %s and %s are one and the same", dirs[i], dir)
		}
		if !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return sameDevice(info, other) }) {
			d.distinct = append(d.distinct, dir)
		}
		seen = append(seen, info)
		if _, err := d.labelled(dir); err != nil {
			return nil, err
		}
	}
	for _, dir := range dirs {
		if err := d.claim(dir); err != nil {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

func sameDevice(a, b fs.FileInfo) bool {
	return a.Sys().(*syscall.Stat_t).Dev == b.Sys().(*syscall.Stat_t).Dev
}

// labelled reports whether the folder has our label, and refuses any other.
func (d *Disks) labelled(dir string) (bool, error) {
	path := filepath.Join(dir, labelName)
	b, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var l label
	if err := json.Unmarshal(b, &l); err != nil {
		return false, fmt.Errorf("read %s: %w", path, err)
	}
	switch {
	case l.Format != format:
		return false, fmt.Errorf("the data folder %s has format %d, and this version of Howdah reads only format %d", dir, l.Format, format)
	case l.Cluster != d.owner.Cluster:
		return false, fmt.Errorf("the data folder %s belongs to another cluster (%q, not %q): choose another folder, or empty this one", dir, l.Cluster, d.owner.Cluster)
	case l.Host != d.owner.Host:
		return false, fmt.Errorf("the data folder %s belongs to another host of this cluster (%q, not %q): give each host folders of its own", dir, l.Host, d.owner.Host)
	}
	return true, nil
}

func (d *Disks) claim(dir string) error {
	lock, err := disk.Lock(filepath.Join(dir, lockName))
	if err != nil {
		return fmt.Errorf("the data folder %s: %w", dir, err)
	}
	d.locks = append(d.locks, lock)
	// Another process may have labelled it before the lock was ours.
	if labelled, err := d.labelled(dir); labelled || err != nil {
		return err
	}
	b, err := json.MarshalIndent(label{format, d.owner}, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(dir, labelName), append(b, '\n'), 0o644)
}

// Space adds up the file systems that can be measured, less their reserves.
func (d *Disks) Space() (total disk.Space) {
	for _, dir := range d.distinct {
		if space, err := disk.Room(dir, d.small); err == nil {
			total.Capacity += space.Capacity
			total.Available += space.Available
		}
	}
	return total
}

// Close gives up the locks.
func (d *Disks) Close() {
	for _, lock := range d.locks {
		lock.Close()
	}
}
