package fsshell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/howdah-project/howdah/internal/plain"
)

// safelyLimit is how many files -rm -safely deletes without asking.
const safelyLimit = 100

func cat(ctx context.Context, s *shell) error {
	s.eachExisting(ctx, s.args, func(it item) error {
		if it.isDir() {
			return syscall.EISDIR
		}
		f, err := s.client.Open(ctx, it.path)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.Copy(s.stdio.Out, f)
		return err
	})
	return nil
}

func mkdir(ctx context.Context, s *shell) error {
	s.each(ctx, s.args, func(it item) error {
		switch {
		case it.info != nil && !it.isDir():
			return syscall.ENOTDIR
		case s.has("p"):
			return s.client.MkdirAll(ctx, it.path, 0o755)
		case it.info != nil:
			return fs.ErrExist
		}
		err := s.client.Mkdir(ctx, it.path, 0o755)
		if errors.Is(err, fs.ErrNotExist) {
			return about(clusterURI+path.Dir(it.path), err)
		}
		return err
	})
	return nil
}

// requireDir refuses a new path unless the directory that is to hold it exists.
func requireDir(ctx context.Context, it item, dir string) error {
	parent, err := item{on: it.on, path: dir, shown: it.shown}.look(ctx)
	if err != nil || parent.info != nil {
		return err
	}
	uri := clusterURI
	if it.isLocal() {
		uri = "file://"
	}
	return it.fault(fmt.Errorf("no such file or directory: `%s'", uri+it.path))
}

func touchz(ctx context.Context, s *shell) error {
	s.each(ctx, s.args, func(it item) error {
		switch {
		case it.info == nil:
			if err := requireDir(ctx, it, path.Dir(it.path)); err != nil {
				return err
			}
			return s.client.WriteFile(ctx, it.path, nil, s.layout)
		case it.isDir():
			return syscall.EISDIR
		case it.info.Size() > 0:
			return errors.New("not a zero-length file")
		}
		// Hadoop replaces the file, which would destroy one that is being
		// written and has no length yet.
		return s.client.Chtimes(ctx, it.path, time.Now(), time.Now())
	})
	return nil
}

func rm(ctx context.Context, s *shell) error {
	s.each(ctx, s.args, func(it item) (err error) {
		switch {
		case it.info == nil && s.has("f"):
			return nil
		case it.info == nil:
			return fs.ErrNotExist
		case !it.isDir():
			err = s.client.Remove(ctx, it.path)
		case !s.has("r") && !s.has("R"):
			return syscall.EISDIR
		default:
			if err = s.confirm(ctx, it); err == nil {
				err = s.client.RemoveAll(ctx, it.path)
			}
		}
		if err == nil {
			fmt.Fprintln(s.out, "Deleted", plain.Line(it.shown))
		}
		return err
	})
	return nil
}

func (s *shell) confirm(ctx context.Context, dir item) error {
	if !s.has("safely") {
		return nil
	}
	c, err := s.client.ContentSummary(ctx, dir.path)
	if err != nil || c.Files <= safelyLimit {
		return err
	}
	if !s.stdio.readsTerminal() {
		return fmt.Errorf("not deleted: it holds %d files, and -safely has no terminal to ask on", c.Files)
	}
	s.out.Flush()
	fmt.Fprintf(s.errors, "Delete %s and its %d files? (Y or N) ", plain.Line(dir.shown), c.Files)
	answer, _ := bufio.NewReader(s.stdio.In).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("not deleted")
	}
	return nil
}

func rmdir(ctx context.Context, s *shell) error {
	s.eachExisting(ctx, s.args, func(it item) error {
		if !it.isDir() {
			return syscall.ENOTDIR
		}
		err := s.client.Remove(ctx, it.path)
		if !errors.Is(err, syscall.ENOTEMPTY) {
			return err
		}
		if s.has("-ignore-fail-on-non-empty") {
			return nil
		}
		return syscall.ENOTEMPTY
	})
	return nil
}

func mv(ctx context.Context, s *shell) error {
	last := len(s.args) - 1
	dst, err := s.destination(ctx, s.args[last], s.cluster())
	if err != nil {
		return err
	}
	if dst.isLocal() {
		return dst.fault(errors.New("does not match the source's file system"))
	}
	return s.eachTarget(ctx, s.gather(ctx, s.args[:last]), dst, func(src, target item) error {
		if target.info != nil {
			return target.fault(fs.ErrExist)
		}
		return s.client.RenameNoReplace(ctx, src.path, target.path)
	})
}

func prepareTest(v *invocation) (action, error) {
	if len(v.options) == 0 {
		return nil, sentence("No test flag given")
	}
	if len(v.options) > 1 {
		return nil, sentence("Only one test flag is allowed")
	}
	return func(ctx context.Context, s *shell) error {
		s.each(ctx, s.args, func(it item) error {
			passed, err := s.passes(ctx, it)
			if err == nil && !passed {
				return errSilent
			}
			return err
		})
		return nil
	}, nil
}

func (s *shell) passes(ctx context.Context, it item) (bool, error) {
	if it.info == nil {
		return false, nil
	}
	var access fs.FileMode
	switch s.options[0].name {
	case "d":
		return it.isDir(), nil
	case "f":
		return !it.isDir(), nil
	case "s":
		return it.info.Size() > 0, nil
	case "z":
		return it.info.Size() == 0, nil
	case "r":
		access = 0o4
	case "w":
		access = 0o2
	default:
		return true, nil
	}
	err := s.client.Access(ctx, it.path, access)
	if errors.Is(err, fs.ErrPermission) {
		return false, nil
	}
	return true, err
}
