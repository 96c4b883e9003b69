package hdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"syscall"
)

// FS returns the tree under root as a read-only [fs.FS], whose calls last no
// longer than ctx. Its regular files are [io.ReaderAt] and [io.Seeker] too.
func (c *Client) FS(ctx context.Context, root string) fs.FS { return tree{ctx, c, c.Abs(root)} }

type tree struct {
	ctx    context.Context
	client *Client
	root   string
}

func (t tree) stat(op, name string) (*FileInfo, error) {
	if !fs.ValidPath(name) || t.root == "" {
		return nil, pathError(op, name, fs.ErrInvalid)
	}
	info, err := t.client.stat(t.ctx, path.Join(t.root, name))
	if err != nil {
		return nil, pathError(op, name, err)
	}
	info.name = path.Base(name)
	return info, nil
}

// Stat implements [fs.StatFS].
func (t tree) Stat(name string) (fs.FileInfo, error) {
	info, err := t.stat("stat", name)
	if err != nil {
		return nil, err
	}
	return info, nil
}

func (t tree) Open(name string) (fs.File, error) {
	info, err := t.stat("open", name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return &directory{tree: t, name: name, info: info, listing: listing{dir: info.path}}, nil
	}
	f, err := t.client.Open(t.ctx, info.path)
	if err != nil {
		return nil, pathError("open", name, errors.Unwrap(err))
	}
	f.name = name
	return f, nil
}

// A directory is an [fs.ReadDirFile].
type directory struct {
	tree    tree
	name    string
	info    *FileInfo
	listing listing
	page    []*FileInfo
}

func (d *directory) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *directory) Read([]byte) (int, error)   { return 0, pathError("read", d.name, syscall.EISDIR) }
func (d *directory) Close() error               { return nil }

func (d *directory) ReadDir(n int) (entries []fs.DirEntry, err error) {
	for n <= 0 || len(entries) < n {
		if len(d.page) > 0 {
			entries, d.page = append(entries, d.page[0]), d.page[1:]
		} else if d.listing.ended {
			break
		} else if d.page, err = d.listing.next(d.tree.ctx, d.tree.client); err != nil {
			return entries, pathError("readdir", d.name, err)
		}
	}
	if n > 0 && len(entries) == 0 {
		return nil, io.EOF
	}
	return entries, nil
}
