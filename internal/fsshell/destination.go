package fsshell

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// A destination is the last operand of a copy or a move.
type destination struct {
	item
	// asDirectory is set if it was typed as only a directory can be, such as "out/".
	asDirectory bool
}

func (s *shell) destination(ctx context.Context, arg string, usual volume) (d destination, err error) {
	last := arg[strings.LastIndexByte(arg, '/')+1:]
	d.asDirectory = last == "" || last == "." || last == ".."
	matches, err := s.expand(ctx, arg, usual)
	if err != nil {
		return d, err
	}
	if len(matches) > 1 {
		return d, about(arg, errors.New("too many matches"))
	}
	d.item = matches[0]
	return d, nil
}

// admit refuses a destination that cannot take so many sources.
func (d destination) admit(ctx context.Context, sources int, replace bool) error {
	switch {
	case d.isDir():
		return nil
	case d.info != nil && (sources > 1 || d.asDirectory):
		return d.fault(syscall.ENOTDIR)
	case d.info != nil && !replace:
		return d.fault(fs.ErrExist)
	case d.info != nil:
		return nil
	case sources > 1:
		return d.fault(fs.ErrNotExist)
	case d.asDirectory:
		return requireDir(ctx, d.item, d.path)
	}
	return requireDir(ctx, d.item, path.Dir(d.path))
}

// eachTarget calls do for each source, with the path that it is to get.
func (s *shell) eachTarget(ctx context.Context, sources []item, dst destination, do func(src, target item) error) error {
	if len(sources) == 0 {
		return nil // they have been reported
	}
	if err := dst.admit(ctx, len(sources), s.has("f")); err != nil {
		return err
	}
	pair := func(src item) (err error) {
		if src.info == nil {
			return fs.ErrNotExist
		}
		target := dst.item
		if dst.isDir() {
			if target, err = dst.child(entry{name: path.Base(src.path)}).look(ctx); err != nil {
				return err
			}
		}
		if src.isDir() && src.isLocal() == target.isLocal() && strings.HasPrefix(target.path+"/", strings.TrimSuffix(src.path, "/")+"/") {
			problem := "is a subdirectory of itself"
			if src.path == target.path {
				problem = "are identical"
			}
			s.fail(fmt.Errorf("`%s' to `%s': %s", src.shown, target.shown, problem))
			return nil
		}
		return do(src, target)
	}
	for _, src := range sources {
		if ctx.Err() == nil {
			s.fail(src.fault(pair(src)))
		}
	}
	return nil
}
