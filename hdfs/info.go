package hdfs

import (
	"context"
	"io/fs"
	"iter"
	"path"
	"syscall"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

// stickyBit is [fs.ModeSticky] as HDFS stores it.
const stickyBit = 0o1000

// FileInfo describes a file or a directory. It is both an [fs.FileInfo] and an [fs.DirEntry].
type FileInfo struct {
	path, name string
	status     *hdfspb.HdfsFileStatusProto
}

func newInfo(abs string, status *hdfspb.HdfsFileStatusProto) *FileInfo {
	return &FileInfo{abs, path.Base(abs), status}
}

// Path returns the absolute path.
func (i *FileInfo) Path() string { return i.path }

// Name returns the last element of the path.
func (i *FileInfo) Name() string { return i.name }

// Size returns a file's length. For a file that is being written, it may leave
// out the last block; [File.Size] does not.
func (i *FileInfo) Size() int64 { return int64(i.status.GetLength()) }

// IsDir reports whether it is a directory.
func (i *FileInfo) IsDir() bool { return i.status.GetFileType() == hdfspb.HdfsFileStatusProto_IS_DIR }

// Type returns [fs.ModeDir] or zero.
func (i *FileInfo) Type() fs.FileMode { return i.Mode().Type() }

// Mode returns the type, the permissions and the sticky bit.
func (i *FileInfo) Mode() fs.FileMode {
	perm := i.status.GetPermission().GetPerm()
	mode := fs.FileMode(perm).Perm()
	if perm&stickyBit != 0 {
		mode |= fs.ModeSticky
	}
	if i.IsDir() {
		mode |= fs.ModeDir
	}
	return mode
}

func permission(mode fs.FileMode) *hdfspb.FsPermissionProto {
	perm := uint32(mode.Perm())
	if mode&(fs.ModeSticky|stickyBit) != 0 {
		perm |= stickyBit
	}
	return &hdfspb.FsPermissionProto{Perm: &perm}
}

// ModTime returns the time of the last change, to the millisecond.
func (i *FileInfo) ModTime() time.Time { return time.UnixMilli(int64(i.status.GetModificationTime())) }

// AccessTime returns the access time, which reading does not change.
func (i *FileInfo) AccessTime() time.Time { return time.UnixMilli(int64(i.status.GetAccessTime())) }

// Owner returns the owner's name.
func (i *FileInfo) Owner() string { return i.status.GetOwner() }

// Group returns the group's name.
func (i *FileInfo) Group() string { return i.status.GetGroup() }

// Replication returns how many replicas a file's blocks should have.
func (i *FileInfo) Replication() int { return int(i.status.GetBlockReplication()) }

// BlockSize returns the size of a file's full blocks.
func (i *FileInfo) BlockSize() int64 { return int64(i.status.GetBlocksize()) }

// ID returns a number that stays with the file when it is renamed.
func (i *FileInfo) ID() uint64 { return i.status.GetFileId() }

// Info returns i.
func (i *FileInfo) Info() (fs.FileInfo, error) { return i, nil }

// Sys returns nil.
func (i *FileInfo) Sys() any { return nil }

// Stat describes a file or a directory.
func (c *Client) Stat(ctx context.Context, name string) (*FileInfo, error) {
	info, err := c.stat(ctx, c.Abs(name))
	return info, pathError("stat", name, err)
}

func (c *Client) stat(ctx context.Context, abs string) (*FileInfo, error) {
	r, err := call[hdfspb.GetFileInfoResponseProto](ctx, c, "getFileInfo", &hdfspb.GetFileInfoRequestProto{Src: &abs})
	if err != nil {
		return nil, err
	}
	if r.Fs == nil {
		return nil, syscall.ENOENT
	}
	return newInfo(abs, r.Fs), nil
}

// List yields a directory's entries in the byte order of their names, fetching
// them page by page. An error is the last thing that it yields.
func (c *Client) List(ctx context.Context, name string) iter.Seq2[*FileInfo, error] {
	return func(yield func(*FileInfo, error) bool) {
		for l := (listing{dir: c.Abs(name)}); !l.ended; {
			page, err := l.next(ctx, c)
			if err != nil {
				yield(nil, pathError("readdir", name, err))
				return
			}
			for _, info := range page {
				if !yield(info, nil) {
					return
				}
			}
		}
	}
}

// ReadDir returns all that [Client.List] yields.
func (c *Client) ReadDir(ctx context.Context, name string) ([]*FileInfo, error) {
	var entries []*FileInfo
	for info, err := range c.List(ctx, name) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, info)
	}
	return entries, nil
}

// A listing is a position in a directory.
type listing struct {
	dir, after string
	ended      bool
}

func (l *listing) next(ctx context.Context, c *Client) ([]*FileInfo, error) {
	r, err := call[hdfspb.GetListingResponseProto](ctx, c, "getListing",
		&hdfspb.GetListingRequestProto{Src: &l.dir, StartAfter: append([]byte{}, l.after...), NeedLocation: new(false)})
	if err != nil {
		return nil, err
	}
	if r.DirList == nil {
		return nil, syscall.ENOENT
	}
	var page []*FileInfo
	for _, status := range r.DirList.PartialListing {
		if len(status.Path) == 0 {
			return nil, syscall.ENOTDIR // A file lists as itself, without a name.
		}
		l.after = string(status.Path)
		page = append(page, newInfo(path.Join(l.dir, l.after), status))
	}
	l.ended = r.DirList.GetRemainingEntries() == 0 || len(page) == 0
	return page, nil
}

// NoQuota is the value of a quota that is not set.
const NoQuota = -1

// A ContentSummary adds up a file or a tree.
type ContentSummary struct {
	// Length is the sum of the files' lengths, and SpaceConsumed counts each replica.
	Length, SpaceConsumed int64
	Files, Directories    int64
	// NameQuota limits Files plus Directories, and SpaceQuota limits SpaceConsumed.
	NameQuota, SpaceQuota int64
}

// ContentSummary adds up all that lies under a path, and the path itself.
func (c *Client) ContentSummary(ctx context.Context, name string) (ContentSummary, error) {
	r, err := call[hdfspb.GetContentSummaryResponseProto](ctx, c, "getContentSummary", &hdfspb.GetContentSummaryRequestProto{Path: new(c.Abs(name))})
	s := r.GetSummary()
	return ContentSummary{
		Length: int64(s.GetLength()), SpaceConsumed: int64(s.GetSpaceConsumed()),
		Files: int64(s.GetFileCount()), Directories: int64(s.GetDirectoryCount()),
		NameQuota: int64(s.GetQuota()), SpaceQuota: int64(s.GetSpaceQuota()),
	}, pathError("summarize", name, err)
}

// Status is the state of the whole file system.
type Status struct {
	// These are bytes on the DataNodes' disks.
	Capacity, Used, Remaining int64
	// These count blocks.
	UnderReplicated, Corrupt, Missing int64
}

// Status returns the file system's size and health.
func (c *Client) Status(ctx context.Context) (Status, error) {
	r, err := call[hdfspb.GetFsStatsResponseProto](ctx, c, "getFsStats", &hdfspb.GetFsStatusRequestProto{})
	return Status{
		Capacity: int64(r.GetCapacity()), Used: int64(r.GetUsed()), Remaining: int64(r.GetRemaining()),
		UnderReplicated: int64(r.GetUnderReplicated()), Corrupt: int64(r.GetCorruptBlocks()), Missing: int64(r.GetMissingBlocks()),
	}, pathError("statfs", "/", err)
}
