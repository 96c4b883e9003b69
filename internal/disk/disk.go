// Package disk writes files so that a crash leaves the old or the new content,
// and measures how much of a file system workers may fill.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// WriteFile replaces the file at path. Once it returns, the new content
// survives a loss of power. The umask does not affect perm.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(perm), f.Sync(), f.Close()); err == nil {
		err = Rename(f.Name(), path)
	}
	if err != nil {
		os.Remove(f.Name())
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

// WriteMessage stores a message as JSON, with WriteFile's guarantees.
func WriteMessage(path string, m proto.Message, perm fs.FileMode) error {
	data, err := protojson.MarshalOptions{Multiline: true, UseProtoNames: true}.Marshal(m)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return WriteFile(path, data, perm)
}

// ReadMessage reads what WriteMessage stored. A field that this binary does
// not know is an error, so that a newer file is never half understood.
func ReadMessage(path string, m proto.Message) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := protojson.Unmarshal(data, m); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

// Rename moves a file or folder within its parent and makes that durable.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// MkdirAll makes a folder and its parents, and syncs each that it adds.
func MkdirAll(path string, perm fs.FileMode) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(path, perm) // nothing to add: nil for a folder, else the reason
	}
	parent := filepath.Dir(filepath.Clean(path))
	if err := MkdirAll(parent, perm); err != nil {
		return err
	}
	if err := os.MkdirAll(path, perm); err != nil {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes a folder's entries durable.
func SyncDir(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("in use by another process")

// Lock takes an exclusive lock on the file at path, without waiting. Closing
// the file releases it, and so does the end of the process.
func Lock(path string) (*os.File, error) { return lock(path, syscall.LOCK_EX|syscall.LOCK_NB) }

func lock(path string, how int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how); err != nil {
		f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return f, nil
}

// AwaitLock is Lock for a lock that is held only briefly: it waits.
func AwaitLock(path string) (*os.File, error) { return lock(path, syscall.LOCK_EX) }
