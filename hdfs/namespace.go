package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

// Mkdir makes a directory whose parent exists. As in Hadoop, and unlike
// [os.Mkdir], it succeeds if the directory exists too.
func (c *Client) Mkdir(ctx context.Context, name string, mode fs.FileMode) error {
	return c.mkdirs(ctx, name, mode, false)
}

// MkdirAll makes a directory and the parents that it lacks.
func (c *Client) MkdirAll(ctx context.Context, name string, mode fs.FileMode) error {
	return c.mkdirs(ctx, name, mode, true)
}

func (c *Client) mkdirs(ctx context.Context, name string, mode fs.FileMode, parents bool) error {
	_, err := call[hdfspb.MkdirsResponseProto](ctx, c, "mkdirs", &hdfspb.MkdirsRequestProto{Src: new(c.Abs(name)), Masked: permission(mode), CreateParent: &parents})
	return pathError("mkdir", name, err)
}

// Remove deletes a file or an empty directory. It does not use the trash.
func (c *Client) Remove(ctx context.Context, name string) error { return c.remove(ctx, name, false) }

// RemoveAll deletes a file or a tree, and succeeds if there is none. It does
// not use the trash.
func (c *Client) RemoveAll(ctx context.Context, name string) error { return c.remove(ctx, name, true) }

func (c *Client) remove(ctx context.Context, name string, recursive bool) error {
	abs := c.Abs(name)
	r, err := call[hdfspb.DeleteResponseProto](ctx, c, "delete", &hdfspb.DeleteRequestProto{Src: &abs, Recursive: &recursive})
	switch {
	case err != nil || r.GetResult():
	case abs == "/":
		err = syscall.EPERM
	case !recursive:
		err = syscall.ENOENT
	}
	return pathError("remove", name, err)
}

// Rename gives a file or a directory a new path, in one step. Like
// [os.Rename], it replaces a file by a file, or an empty directory by a directory.
func (c *Client) Rename(ctx context.Context, from, to string) error {
	return c.rename(ctx, from, to, true)
}

// RenameNoReplace is [Client.Rename], but fails with [fs.ErrExist] if the new path exists.
func (c *Client) RenameNoReplace(ctx context.Context, from, to string) error {
	return c.rename(ctx, from, to, false)
}

func (c *Client) rename(ctx context.Context, from, to string, replace bool) error {
	_, err := call[hdfspb.Rename2ResponseProto](ctx, c, "rename2", &hdfspb.Rename2RequestProto{Src: new(c.Abs(from)), Dst: new(c.Abs(to)), OverwriteDest: &replace})
	return linkError("rename", from, to, err)
}

func linkError(op, from, to string, err error) error {
	if err == nil {
		return nil
	}
	return &os.LinkError{Op: op, Old: from, New: to, Err: err}
}

// Move is the rename of Hadoop's FileSystem, and of mv: if to is a directory,
// from moves into it. It replaces nothing.
func (c *Client) Move(ctx context.Context, from, to string) error {
	src, dst := c.Abs(from), c.Abs(to)
	r, err := call[hdfspb.RenameResponseProto](ctx, c, "rename", &hdfspb.RenameRequestProto{Src: &src, Dst: &dst})
	if err == nil && !r.GetResult() {
		err = c.whyNotMoved(ctx, src, dst)
	}
	return linkError("move", from, to, err)
}

// whyNotMoved looks for the reason that the protocol does not give.
func (c *Client) whyNotMoved(ctx context.Context, src, dst string) error {
	if _, err := c.stat(ctx, src); err != nil {
		return err
	}
	if src == "/" || strings.HasPrefix(dst+"/", src+"/") {
		return syscall.EINVAL
	}
	_, err := c.stat(ctx, dst)
	if err == nil {
		return syscall.EEXIST
	}
	if parent, _ := c.stat(ctx, path.Dir(dst)); parent != nil && !parent.IsDir() {
		return syscall.ENOTDIR
	}
	return err
}

// Chmod sets the permissions and the sticky bit.
func (c *Client) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	_, err := call[hdfspb.SetPermissionResponseProto](ctx, c, "setPermission", &hdfspb.SetPermissionRequestProto{Src: new(c.Abs(name)), Permission: permission(mode)})
	return pathError("chmod", name, err)
}

// Chown sets the owner and the group. An empty name leaves that one as it is.
func (c *Client) Chown(ctx context.Context, name, owner, group string) error {
	request := &hdfspb.SetOwnerRequestProto{Src: new(c.Abs(name))}
	if owner != "" {
		request.Username = &owner
	}
	if group != "" {
		request.Groupname = &group
	}
	_, err := call[hdfspb.SetOwnerResponseProto](ctx, c, "setOwner", request)
	return pathError("chown", name, err)
}

// Chtimes sets the access and modification times. A zero time leaves that one as it is.
func (c *Client) Chtimes(ctx context.Context, name string, atime, mtime time.Time) error {
	millis := func(t time.Time) *uint64 {
		if t.IsZero() {
			return new(uint64(math.MaxUint64))
		}
		return new(uint64(t.UnixMilli()))
	}
	_, err := call[hdfspb.SetTimesResponseProto](ctx, c, "setTimes", &hdfspb.SetTimesRequestProto{Src: new(c.Abs(name)), Atime: millis(atime), Mtime: millis(mtime)})
	return pathError("chtimes", name, err)
}

var errReplication = errors.New("the replication is out of range")

// SetReplication sets how many replicas a file's blocks should have. The
// cluster adds or removes replicas afterwards.
func (c *Client) SetReplication(ctx context.Context, name string, replicas int) error {
	if replicas < 1 || replicas > math.MaxInt16 {
		return pathError("setrep", name, errReplication)
	}
	abs := c.Abs(name)
	r, err := call[hdfspb.SetReplicationResponseProto](ctx, c, "setReplication", &hdfspb.SetReplicationRequestProto{Src: &abs, Replication: new(uint32(replicas))})
	if err == nil && !r.GetResult() {
		err = c.whyNoFile(ctx, abs)
	}
	return pathError("setrep", name, err)
}

// whyNoFile tells a directory from a missing path, which the protocol does not always.
func (c *Client) whyNoFile(ctx context.Context, abs string) error {
	info, err := c.stat(ctx, abs)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return syscall.EISDIR
	}
	return syscall.ENOENT
}

// SetQuota limits the names and the bytes, counting each replica, under a
// directory. [NoQuota] lifts a limit.
func (c *Client) SetQuota(ctx context.Context, name string, names, space int64) error {
	_, err := call[hdfspb.SetQuotaResponseProto](ctx, c, "setQuota",
		&hdfspb.SetQuotaRequestProto{Path: new(c.Abs(name)), NamespaceQuota: new(uint64(names)), StoragespaceQuota: new(uint64(space))})
	return pathError("setquota", name, err)
}

// Truncate shortens a file, and waits until it may be written again.
func (c *Client) Truncate(ctx context.Context, name string, size int64) error {
	abs := c.Abs(name)
	r, err := call[hdfspb.TruncateResponseProto](ctx, c, "truncate", &hdfspb.TruncateRequestProto{Src: &abs, NewLength: new(uint64(size)), ClientName: new(newHolder())})
	if err == nil && !r.GetResult() {
		err = c.awaitClosed(ctx, abs)
	}
	return pathError("truncate", name, err)
}

// RecoverLease takes a file from its writer, who may have died, and waits until
// it is closed. All that the writer had flushed is kept.
func (c *Client) RecoverLease(ctx context.Context, name string) error {
	abs := c.Abs(name)
	r, err := call[hdfspb.RecoverLeaseResponseProto](ctx, c, "recoverLease", &hdfspb.RecoverLeaseRequestProto{Src: &abs, ClientName: new(newHolder())})
	if err == nil && !r.GetResult() {
		err = c.awaitClosed(ctx, abs)
	}
	return pathError("recover", name, err)
}

func (c *Client) awaitClosed(ctx context.Context, abs string) error {
	return poll(ctx, "the last block is still being recovered", func() (bool, error) {
		r, err := call[hdfspb.IsFileClosedResponseProto](ctx, c, "isFileClosed", &hdfspb.IsFileClosedRequestProto{Src: &abs})
		return r.GetResult(), err
	})
}

// poll asks until the answer is yes or an error, for about two minutes.
func poll(ctx context.Context, failure string, ask func() (bool, error)) error {
	for attempt := range 220 {
		if done, err := ask(); done || err != nil {
			return err
		}
		if !clock.Sleep(ctx, time.Duration(attempt)*5*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	return errors.New(failure)
}
