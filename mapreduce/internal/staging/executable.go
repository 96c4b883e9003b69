package staging

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/howdah-project/howdah/hdfs"
)

// Executable is a job's program in storage.
type Executable struct {
	Path            string
	Size, UnixMilli int64
}

// Checksum names the content of a local file.
func Checksum(f *os.File) (string, error) {
	sum := sha256.New()
	_, err := io.CopyBuffer(sum, whole(f), make([]byte, 256<<10))
	return hex.EncodeToString(sum.Sum(nil)), err
}

func whole(f *os.File) io.Reader { return io.NewSectionReader(f, 0, 1<<62) }

// Upload stores an executable under the user's home, unless it is there.
func (s *Session) Upload(ctx context.Context, f *os.File, checksum string) (Executable, error) {
	name := path.Join(s.Files.Home(), ".howdah", "bin", checksum)
	info, err := s.Files.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = s.upload(ctx, f, name); err == nil {
			info, err = s.Files.Stat(ctx, name)
		}
	}
	if err != nil {
		return Executable{}, fmt.Errorf("upload the job's executable to %s: %w", path.Dir(name), cause(err))
	}
	return Executable{Path: name, Size: info.Size(), UnixMilli: info.ModTime().UnixMilli()}, nil
}

func (s *Session) upload(ctx context.Context, f *os.File, name string) error {
	draft := name + "." + rand.Text()
	w, err := s.Files.Create(ctx, draft, hdfs.CreateOptions{Mode: 0o600})
	if err != nil {
		return err
	}
	defer w.Abort()
	sum := sha256.New()
	if _, err = io.Copy(w, io.TeeReader(whole(f), sum)); err == nil {
		err = w.Close()
	}
	if err == nil && hex.EncodeToString(sum.Sum(nil)) != path.Base(name) {
		err = fmt.Errorf("%s changed while it was read", f.Name())
	}
	if err == nil {
		// A running job depends on the time of the file that is there, so it must stay.
		err = s.Files.RenameNoReplace(ctx, draft, name)
	}
	if err == nil {
		return nil
	}
	if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	ctx, cancel := Tidying(ctx)
	defer cancel()
	return errors.Join(err, s.Files.RemoveAll(ctx, draft))
}

// Tidying returns a short context for cleaning up, even after ctx has ended.
func Tidying(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}
