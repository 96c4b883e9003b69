package nodemanager

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/yarn"
)

// Containers reach their files through the group, which folders pass down.
const (
	readableDir  = 0o750 | fs.ModeSetgid
	writableDir  = 0o770 | fs.ModeSetgid
	readableFile = 0o640
)

// The folders within a scratch folder.
const (
	appsDir       = "apps"
	containersDir = "containers"
	cacheDir      = "cache"
	confDir       = "conf"
	logsDir       = "logs"
)

type scratch struct {
	dirs  []string
	small bool
	room  func(dir string, small bool) (disk.Space, error)
}

// first returns a path within the first scratch folder.
func (s scratch) first(names ...string) string {
	return filepath.Join(s.dirs[0], filepath.Join(names...))
}

// each returns a path within every scratch folder.
func (s scratch) each(names ...string) []string {
	var paths []string
	for _, dir := range s.dirs {
		paths = append(paths, filepath.Join(dir, filepath.Join(names...)))
	}
	return paths
}

// makeDir makes a folder unless it exists, whatever the umask.
func makeDir(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(path, mode)
}

func writeFile(path string, data []byte, mode fs.FileMode) error {
	if err := os.WriteFile(path, data, mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

func (s scratch) prepare(cluster conf.Client) error {
	var err error
	for _, dir := range append(append(s.each(appsDir), s.each(containersDir)...), s.first(cacheDir), s.first(confDir), s.first(logsDir)) {
		err = errors.Join(err, makeDir(dir, readableDir))
	}
	if err != nil {
		return err
	}
	return cluster.Write(s.first(confDir))
}

// checkRoom fails unless the bytes can be written to dir without touching the reserve.
func (s scratch) checkRoom(dir string, bytes int64) error {
	room, err := s.room(dir, s.small)
	if err == nil && room.Available <= uint64(bytes) {
		err = fmt.Errorf("the disk of %s is full: %s is left above its reserve", dir, humanize.IBytes(room.Available))
	}
	return err
}

// usable returns the scratch folders that have room, or why none has.
func (s scratch) usable() (dirs []string, err error) {
	for _, dir := range s.dirs {
		if full := s.checkRoom(dir, 0); full != nil {
			err = errors.Join(err, full)
		} else {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) > 0 {
		return dirs, nil
	}
	return nil, err
}

// openLocal opens a file in one of an application's local folders.
func (s scratch) openLocal(app yarn.AppID, name string) (f *os.File, err error) {
	for _, dir := range s.each(appsDir, app.String()) {
		if f, err = openWithin(dir, name); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return f, err
}

// openWithin opens a regular file in a folder that a container can write.
func openWithin(dir, name string) (*os.File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A pipe would hold a plain open.
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, errors.Join(err, fmt.Errorf("%s is not a regular file", name))
	}
	return f, nil
}
