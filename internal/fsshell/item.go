package fsshell

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
)

const clusterURI = "hdfs://" + conf.Nameservice

// An item is a path that a command works on.
type item struct {
	on volume
	// path is absolute. shown is in the form that the user typed.
	path, shown string
	// info is nil if the path does not exist.
	info fs.FileInfo
}

func (it item) isDir() bool { return it.info != nil && it.info.IsDir() }

// remote returns the description of an item that exists in the cluster.
func (it item) remote() *hdfs.FileInfo { return it.info.(*hdfs.FileInfo) }

func (it item) isLocal() bool { return it.on == local{} }

func (it item) fault(err error) error { return about(it.shown, err) }

func (it item) child(e entry) item {
	shown := strings.TrimSuffix(it.shown, "/") + "/" + e.name
	if it.shown == "." {
		shown = e.name
	}
	return item{it.on, path.Join(it.path, e.name), shown, e.info}
}

// look fills in the item's info.
func (it item) look(ctx context.Context) (item, error) {
	var err error
	if it.info, err = it.on.stat(ctx, it.path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		err = nil
	}
	return it, it.fault(err)
}

func (s *shell) cluster() volume { return cluster{s.client, s.layout} }

// locate splits an argument into its volume, the scheme and authority as they
// were typed, and a clean path.
func (s *shell) locate(arg string, usual volume) (on volume, prefix, name string, err error) {
	uri := conf.ParseURI(arg)
	switch err := uri.InCluster(); {
	case uri.Prefix == "":
		return usual, "", uri.Path, nil
	case uri.Scheme == "file" && uri.Authority == "":
		return local{}, uri.Prefix, uri.Path, nil
	case err != nil:
		return nil, "", "", about(arg, err)
	}
	return s.cluster(), uri.Prefix, uri.Path, nil
}

func resolve(ctx context.Context, on volume, prefix, name string) (item, error) {
	abs, err := on.abs(name)
	if err != nil {
		return item{}, about(name, err)
	}
	return item{on: on, path: abs, shown: prefix + name}.look(ctx)
}

// expand returns what an argument matches, which for a plain path is that path,
// even if it does not exist. A glob that matches nothing is an error.
func (s *shell) expand(ctx context.Context, arg string, usual volume) ([]item, error) {
	on, prefix, pattern, err := s.locate(arg, usual)
	if err != nil {
		return nil, err
	}
	name, plain := unescape(pattern)
	if usual == (local{}) {
		// Globs in the local operands of -put and -get are for the user's shell.
		name, plain = pattern, true
	}
	if plain {
		it, err := resolve(ctx, on, prefix, name)
		if it.info == nil {
			it.shown = arg
		}
		return []item{it}, err
	}
	items, err := glob(ctx, on, prefix, pattern)
	if err == nil && len(items) == 0 {
		err = about(arg, fs.ErrNotExist)
	}
	return items, err
}

// gather expands arguments that must be in the cluster, and reports those that
// fail. Under -f, a glob may match nothing.
func (s *shell) gather(ctx context.Context, args []string) (items []item) {
	for _, arg := range args {
		matches, err := s.expand(ctx, arg, s.cluster())
		if err == nil && matches[0].isLocal() {
			err = about(arg, errors.New("only -cp, -get and -put take local paths"))
		}
		if err == nil {
			items = append(items, matches...)
		} else if forced := s.has("f") && errors.Is(err, fs.ErrNotExist); !forced {
			s.fail(err)
		}
	}
	return items
}

// each calls do for every path that the arguments match, and reports the errors.
func (s *shell) each(ctx context.Context, args []string, do func(item) error) {
	for _, it := range s.gather(ctx, args) {
		if ctx.Err() == nil {
			s.fail(it.fault(do(it)))
		}
	}
}

// eachExisting is each for a command that needs its paths to exist.
func (s *shell) eachExisting(ctx context.Context, args []string, do func(item) error) {
	s.each(ctx, args, func(it item) error {
		if it.info == nil {
			return fs.ErrNotExist
		}
		return do(it)
	})
}

// children calls do for each entry of a directory, and reports the errors.
func (s *shell) children(ctx context.Context, dir item, do func(item) error) {
	for e, err := range dir.on.list(ctx, dir.path) {
		it := dir
		if e.name != "" {
			it = dir.child(e)
		}
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			err = do(it)
		}
		s.fail(it.fault(err))
	}
}

// descending returns a function that calls do for an item, and then for all
// that lies below it.
func (s *shell) descending(ctx context.Context, do func(item) error) func(item) error {
	var descend func(item) error
	descend = func(it item) error {
		err := do(it)
		if err == nil && it.isDir() {
			s.children(ctx, it, descend)
		}
		return err
	}
	return descend
}

// argsOr returns the operands, or a default if there are none.
func (v *invocation) argsOr(fallback string) []string {
	if len(v.args) == 0 {
		return []string{fallback}
	}
	return v.args
}
