package nodemanager

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

// cachedFile lets containers read and run a file, as Hadoop's FSDownload does.
const cachedFile = 0o550

// unpacker writes within one cache entry, whatever names and links an archive holds.
type unpacker struct {
	root    *os.Root
	scratch scratch
}

// localize stores a resource under name: a file as it is, an archive as a folder.
func (u unpacker) localize(name string, src io.Reader, r *yarnpb.LocalResourceProto) error {
	is := func(suffix string) bool {
		return r.GetType() != yarnpb.LocalResourceTypeProto_FILE && strings.HasSuffix(strings.ToLower(name), suffix)
	}
	switch {
	case is(".jar") && r.GetType() == yarnpb.LocalResourceTypeProto_PATTERN:
		pattern, err := regexp.Compile("^(?:" + r.GetPattern() + ")$")
		if err != nil {
			return fmt.Errorf("read its pattern: %w", err)
		}
		return u.unzip(name, path.Join(name, name), src, r.GetSize(), pattern.MatchString)
	case is(".jar"), is(".zip"):
		archive := name + ".packed"
		return errors.Join(u.unzip(name, archive, src, r.GetSize(), func(string) bool { return true }), u.root.RemoveAll(archive))
	case is(".tar.gz"), is(".tgz"):
		z, err := gzip.NewReader(src)
		if err != nil {
			return err
		}
		return u.untar(name, z)
	case is(".tar"):
		return u.untar(name, src)
	}
	return u.write(name, src, r.GetSize())
}

// makeParents makes the folders above a name.
func makeParents(root *os.Root, name string) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("the name %q leads out of its folder", name)
	}
	dir := path.Dir(path.Clean(name))
	if _, err := root.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return makeDirs(root, dir)
}

func makeDirs(root *os.Root, dir string) error {
	if err := makeParents(root, dir); err != nil {
		return err
	}
	if err := root.Mkdir(dir, readableDir.Perm()); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return root.Chmod(dir, readableDir)
}

func (u unpacker) write(name string, src io.Reader, size int64) error {
	if err := errors.Join(u.scratch.checkRoom(u.scratch.first(), size), makeParents(u.root, name)); err != nil {
		return err
	}
	if err := u.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cachedFile)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, src)
	// The cache outlives a loss of power, and nothing checks it afterwards.
	return errors.Join(err, f.Chmod(cachedFile), f.Sync(), f.Close())
}

// member returns the path of an archive's member.
func member(dir, name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("its member %q leads out of its folder", name)
	}
	return path.Join(dir, name), nil
}

// unzip stores the archive as packed, and the members that are wanted in dir.
func (u unpacker) unzip(dir, packed string, src io.Reader, size int64, wanted func(string) bool) error {
	if err := errors.Join(makeDirs(u.root, dir), u.write(packed, src, size)); err != nil {
		return err
	}
	f, err := u.root.Open(packed)
	if err != nil {
		return err
	}
	defer f.Close()
	archive, err := zip.NewReader(f, size)
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		if file.FileInfo().IsDir() || !wanted(file.Name) {
			continue
		}
		name, err := member(dir, file.Name)
		if err != nil {
			return err
		}
		content, err := file.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(u.write(name, content, int64(file.UncompressedSize64)), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (u unpacker) untar(dir string, src io.Reader) error {
	if err := makeDirs(u.root, dir); err != nil {
		return err
	}
	archive := tar.NewReader(src)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, src) // up to gzip's checksum
			return err
		} else if err != nil {
			return err
		}
		name, err := member(dir, header.Name)
		if err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeDir:
			err = makeDirs(u.root, name)
		case tar.TypeReg, tar.TypeGNUSparse:
			err = u.write(name, archive, header.Size)
		case tar.TypeSymlink:
			err = errors.Join(makeParents(u.root, name), u.root.Symlink(header.Linkname, name))
		case tar.TypeLink:
			err = errors.Join(makeParents(u.root, name), u.root.Link(path.Join(dir, header.Linkname), name))
		}
		if err != nil {
			return err
		}
	}
}
