package store

import (
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/howdah-project/howdah/internal/disk"
)

// FS is every way in which replica files change, so that a test can lose what
// was not synced, or fail a step.
type FS interface {
	Open(path string, flag int) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	SyncDir(path string) error
}

// File is an open data or CRC file.
type File interface {
	io.ReadSeekCloser
	io.ReaderAt
	io.WriterAt
	Truncate(size int64) error
	// Sync makes the content and the size durable.
	Sync() error
	// WriteBack starts writing changed pages to the disk. It promises nothing.
	WriteBack()
}

// OS is the real file system.
type OS struct{}

// osFile keeps the methods by which package net finds that it may use sendfile.
type osFile struct{ *os.File }

// Open spares the five system calls with which [os.OpenFile] tries to poll a file.
func (OS) Open(path string, flag int) (File, error) {
	fd, err := syscall.Open(path, flag|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return osFile{os.NewFile(uintptr(fd), path)}, nil
}

func (OS) Rename(from, to string) error { return os.Rename(from, to) }
func (OS) Remove(path string) error     { return os.Remove(path) }
func (OS) SyncDir(path string) error    { return disk.SyncDir(path) }
