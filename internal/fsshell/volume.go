package fsshell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/howdah-project/howdah/hdfs"
)

// A volume is the cluster or the local file system: what globs and copies need
// of either.
type volume interface {
	abs(name string) (string, error)
	stat(ctx context.Context, name string) (fs.FileInfo, error)
	// list yields a directory's entries in the byte order of their names. An
	// entry that cannot be described has only its name, and an error.
	list(ctx context.Context, name string) iter.Seq2[entry, error]
	open(ctx context.Context, name string) (io.ReadCloser, error)
	// create makes a file that must not exist.
	create(ctx context.Context, name string, mode fs.FileMode) (sink, error)
	mkdir(ctx context.Context, name string, mode fs.FileMode) error
	rename(ctx context.Context, from, to string, replace bool) error
	remove(ctx context.Context, name string) error
	// adopt gives a path the times, owner, group and mode of another.
	adopt(ctx context.Context, name string, from fs.FileInfo) error
}

type entry struct {
	name string
	info fs.FileInfo
}

// A sink is a new file. Abort releases it, and does nothing after Close.
type sink interface {
	io.WriteCloser
	Abort()
}

// ownership returns the names of the owner and the group, and the access time
// if the file's volume keeps one that is worth copying.
func ownership(info fs.FileInfo) (owner, group string, accessed time.Time) {
	if remote, ok := info.(*hdfs.FileInfo); ok {
		return remote.Owner(), remote.Group(), remote.AccessTime()
	}
	stat := info.Sys().(*syscall.Stat_t)
	owner, group = fmt.Sprint(stat.Uid), fmt.Sprint(stat.Gid)
	if u, err := user.LookupId(owner); err == nil {
		owner = u.Username
	}
	if g, err := user.LookupGroupId(group); err == nil {
		group = g.Name
	}
	return owner, group, time.Time{}
}

const modeBits = fs.ModePerm | fs.ModeSticky

type cluster struct {
	*hdfs.Client
	layout hdfs.CreateOptions
}

func (c cluster) abs(name string) (string, error) { return c.Abs(name), nil }

func (c cluster) stat(ctx context.Context, name string) (fs.FileInfo, error) {
	info, err := c.Stat(ctx, name)
	if err != nil {
		return nil, err
	}
	return info, nil
}

func (c cluster) list(ctx context.Context, name string) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for info, err := range c.List(ctx, name) {
			if err != nil {
				yield(entry{}, err)
				return
			}
			if !yield(entry{info.Name(), info}, nil) {
				return
			}
		}
	}
}

func (c cluster) open(ctx context.Context, name string) (io.ReadCloser, error) {
	return c.Open(ctx, name)
}

func (c cluster) create(ctx context.Context, name string, mode fs.FileMode) (sink, error) {
	c.layout.Mode = mode
	return c.Create(ctx, name, c.layout)
}

func (c cluster) mkdir(ctx context.Context, name string, mode fs.FileMode) error {
	return c.Mkdir(ctx, name, mode)
}

func (c cluster) rename(ctx context.Context, from, to string, replace bool) error {
	if replace {
		return c.Rename(ctx, from, to)
	}
	return c.RenameNoReplace(ctx, from, to)
}

func (c cluster) remove(ctx context.Context, name string) error { return c.Remove(ctx, name) }

// adopt keeps the owner and the group only if the user may set them, as cp -p does.
func (c cluster) adopt(ctx context.Context, name string, from fs.FileInfo) error {
	owner, group, accessed := ownership(from)
	if err := c.Chtimes(ctx, name, accessed, from.ModTime()); err != nil {
		return err
	}
	if err := c.Chown(ctx, name, owner, group); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return c.Chmod(ctx, name, from.Mode()&modeBits)
}

type local struct{}

func (local) abs(name string) (string, error) { return filepath.Abs(name) }

func (local) stat(_ context.Context, name string) (fs.FileInfo, error) { return os.Stat(name) }

// list follows symbolic links, as Hadoop does.
func (local) list(_ context.Context, name string) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		entries, err := os.ReadDir(name)
		if err != nil {
			yield(entry{}, err)
			return
		}
		for _, e := range entries {
			info, err := os.Stat(filepath.Join(name, e.Name()))
			if !yield(entry{e.Name(), info}, err) {
				return
			}
		}
	}
}

func (local) open(_ context.Context, name string) (io.ReadCloser, error) { return os.Open(name) }

type localSink struct{ *os.File }

func (s localSink) Abort() { s.Close() }

func (local) create(_ context.Context, name string, mode fs.FileMode) (sink, error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return localSink{f}, err
}

func (local) mkdir(_ context.Context, name string, mode fs.FileMode) error {
	return os.Mkdir(name, mode)
}

func (local) rename(_ context.Context, from, to string, replace bool) error {
	if _, err := os.Lstat(to); err == nil && !replace {
		return fs.ErrExist
	}
	return os.Rename(from, to)
}

func (local) remove(_ context.Context, name string) error { return os.Remove(name) }

func (local) adopt(_ context.Context, name string, from fs.FileInfo) error {
	owner, group, accessed := ownership(from)
	uid, gid := -1, -1
	if u, err := user.Lookup(owner); err == nil {
		uid, _ = strconv.Atoi(u.Uid) // always a number on Unix
	}
	if g, err := user.LookupGroup(group); err == nil {
		gid, _ = strconv.Atoi(g.Gid)
	}
	if err := os.Chown(name, uid, gid); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return errors.Join(os.Chtimes(name, accessed, from.ModTime()), os.Chmod(name, from.Mode()&modeBits))
}
