package fsshell

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
)

const (
	defaultThreads = 16
	// A large download is fetched in ranges of rangeSize, rangeThreads at a time.
	rangeSize    = 4 << 20
	rangeThreads = 4
	// cleanUpWithin is how long an interrupted copy may take to remove its traces.
	cleanUpWithin = 5 * time.Second
)

// A copier walks the sources in one goroutine and copies their files in others.
type copier struct {
	*shell
	files    errgroup.Group
	progress *progress
	// claimed holds the targets so far, since two sources may have the same name.
	claimed map[string]bool
	// dirs get their attributes last, since filling them would change those.
	dirs []func() error
}

func preparePut(v *invocation) (action, error) { return prepareCopy(v, true, false) }
func prepareGet(v *invocation) (action, error) { return prepareCopy(v, false, true) }
func prepareCp(v *invocation) (action, error)  { return prepareCopy(v, false, false) }

func prepareCopy(v *invocation, fromLocal, toLocal bool) (action, error) {
	threads := defaultThreads
	if text, given := v.value("t"); given {
		var err error
		if threads, err = strconv.Atoi(text); err != nil || threads < 1 {
			return nil, sentence("The thread count %q is not a positive number", text)
		}
	}
	args, last := v.args, "."
	if len(args) > 1 {
		args, last = args[:len(args)-1], args[len(args)-1]
	}
	return func(ctx context.Context, s *shell) error {
		side := func(isLocal bool) volume {
			if isLocal {
				return local{}
			}
			return s.cluster()
		}
		dst, err := s.destination(ctx, last, side(toLocal))
		if err != nil {
			return err
		}
		c := &copier{shell: s, claimed: map[string]bool{}, progress: s.showProgress()}
		c.files.SetLimit(threads)
		defer c.progress.end()
		if fromLocal && slices.Equal(args, []string{"-"}) {
			return c.copyStdin(ctx, dst)
		}
		return c.copyAll(ctx, args, side(fromLocal), dst)
	}, nil
}

func (c *copier) copyStdin(ctx context.Context, dst destination) error {
	if dst.isDir() {
		return dst.fault(syscall.EISDIR)
	}
	if c.has("p") {
		return errors.New("standard input has no attributes for -p to keep")
	}
	if err := dst.admit(ctx, 1, c.has("f")); err != nil {
		return err
	}
	c.progress.expect(0)
	// A read of standard input cannot be interrupted, but one of a pipe can.
	r, w := io.Pipe()
	defer r.Close()
	defer context.AfterFunc(ctx, func() { r.Close() })()
	go func() {
		_, err := io.CopyBuffer(w, struct{ io.Reader }{c.stdio.In}, make([]byte, 1<<20))
		w.CloseWithError(err)
	}()
	return c.store(ctx, item{shown: "-"}, r, dst.item)
}

func (c *copier) copyAll(ctx context.Context, args []string, from volume, dst destination) error {
	var sources []item
	for _, arg := range args {
		matches, err := c.expand(ctx, arg, from)
		if c.fail(err); err == nil {
			sources = append(sources, matches...)
		}
	}
	err := c.eachTarget(ctx, sources, dst, func(src, target item) error { return c.copy(ctx, src, target, nil) })
	err = errors.Join(err, c.files.Wait())
	for _, adopt := range c.dirs {
		c.fail(adopt())
	}
	return err
}

// copy begins to copy a file or a tree. above are the directories that led to it.
func (c *copier) copy(ctx context.Context, src, target item, above []fs.FileInfo) error {
	if src.isDir() {
		return c.copyDir(ctx, src, target, above)
	}
	if !src.info.Mode().IsRegular() && above != nil {
		// A pipe or a device that nobody asked for by name could block for ever.
		return errors.New("not a regular file")
	}
	if target.info != nil && (target.isDir() || !c.has("f")) || c.claimed[target.path] {
		return target.fault(fs.ErrExist)
	}
	if target.info != nil && !target.info.Mode().IsRegular() {
		// Renaming would replace the device, such as /dev/null, by a file.
		return target.fault(errors.New("not a regular file"))
	}
	c.claimed[target.path] = true
	c.progress.expect(src.info.Size())
	c.files.Go(func() error {
		r, err := src.on.open(ctx, src.path)
		if err == nil {
			defer r.Close()
			err = c.store(ctx, src, r, target)
		}
		c.fail(src.fault(err))
		return nil
	})
	return nil
}

func (c *copier) copyDir(ctx context.Context, src, target item, above []fs.FileInfo) error {
	if slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, src.info) }) {
		return errors.New("a symbolic link leads back to a directory above it")
	}
	isNew := target.info == nil
	if isNew {
		if err := target.on.mkdir(ctx, target.path, c.firstMode(0o755)); err != nil {
			return target.fault(err)
		}
	} else if !target.isDir() {
		return target.fault(syscall.ENOTDIR)
	}
	above = append(above, src.info)
	c.children(ctx, src, func(child item) (err error) {
		inner := target.child(entry{name: path.Base(child.path)})
		if !isNew {
			if inner, err = inner.look(ctx); err != nil {
				return err
			}
		}
		return c.copy(ctx, child, inner, above)
	})
	if c.has("p") {
		c.dirs = append(c.dirs, func() error { return target.fault(target.on.adopt(ctx, target.path, src.info)) })
	}
	return nil
}

// firstMode keeps a copy private until it is given its source's mode.
func (c *copier) firstMode(usual fs.FileMode) fs.FileMode {
	if c.has("p") {
		return usual & 0o700
	}
	return usual
}

// partialName is hidden from jobs by its dot, and differs from that of any other
// copy to the same target, which could otherwise publish this one's half.
func partialName(target string) string {
	dir, name := path.Split(target)
	return dir + "." + strings.ToValidUTF8(name[:min(len(name), 200)], "") + "." + rand.Text()[:8] + "._COPYING_"
}

// reworded makes an error that names one file name another, quoted or not.
func reworded(err error, from, to string) error {
	escaped := func(name string) string {
		quoted := strconv.Quote(name)
		return quoted[1 : len(quoted)-1]
	}
	if text := strings.NewReplacer(from, to, escaped(from), escaped(to)).Replace(err.Error()); text != err.Error() {
		return &rpc.Error{Message: text}
	}
	return err
}

// store writes a file under another name, and gives it the target's when it is whole.
func (c *copier) store(ctx context.Context, src item, r io.Reader, target item) (err error) {
	partial := partialName(target.path)
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpWithin)
			defer cancel()
			_ = target.on.remove(ctx, partial) // the first error is the one to tell
			err = reworded(err, path.Base(partial), path.Base(target.path))
		}
	}()
	w, err := target.on.create(ctx, partial, c.firstMode(0o644))
	if err != nil {
		return target.fault(err)
	}
	defer w.Abort()
	err = c.pour(ctx, src, r, w)
	if err == nil {
		err = w.Close()
	}
	if err == nil && c.has("p") {
		err = target.on.adopt(ctx, partial, src.info)
	}
	if err == nil {
		err = target.on.rename(ctx, partial, target.path, c.has("f"))
	}
	if err == nil {
		c.progress.finishFile()
	}
	return target.fault(err)
}

// pour moves a file's bytes. An error in reading names the source.
func (c *copier) pour(ctx context.Context, src item, r io.Reader, w sink) error {
	remote, fromCluster := r.(*hdfs.File)
	if file, ok := w.(localSink); ok && fromCluster {
		return c.download(ctx, src, remote, file)
	}
	_, err := io.Copy(w, meter{ctx, src, r, c.progress})
	return err
}

// download fetches a file's ranges side by side, from whichever DataNodes have them.
func (c *copier) download(ctx context.Context, src item, from *hdfs.File, to io.WriterAt) error {
	var next atomic.Int64
	fetchers, ctx := errgroup.WithContext(ctx)
	for range min(rangeThreads, (from.Size()+rangeSize-1)/rangeSize) {
		fetchers.Go(func() error {
			buffer := make([]byte, min(rangeSize, from.Size()))
			for ctx.Err() == nil {
				offset := next.Add(rangeSize) - rangeSize
				if offset >= from.Size() {
					return nil
				}
				part := buffer[:min(rangeSize, from.Size()-offset)]
				if n, err := from.ReadAt(part, offset); n < len(part) {
					return src.fault(err)
				}
				if _, err := to.WriteAt(part, offset); err != nil {
					return err
				}
				c.progress.advance(len(part))
			}
			return ctx.Err()
		})
	}
	return fetchers.Wait()
}

// A meter counts what is read from a source.
type meter struct {
	ctx      context.Context
	src      item
	r        io.Reader
	progress *progress
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	m.progress.advance(n)
	// An interrupt also ends the program that feeds a pipe, and that end of
	// file is not the data's.
	if m.ctx.Err() != nil {
		return n, m.ctx.Err()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = m.src.fault(err)
	}
	return n, err
}
