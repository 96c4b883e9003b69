package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/hadoop/glob"
	"github.com/howdah-project/howdah/mapreduce/internal/input"
)

const globChars = `*?[{\`

// hidden is the rule of Hadoop's FileInputFormat.
func hidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// Inputs returns the files that the names stand for. A name is a file, a folder
// or a glob. Folders are read to any depth. What is hidden is read only if it is
// named in full.
func (s *Session) Inputs(ctx context.Context, names []string) ([]input.File, error) {
	var infos []*hdfs.FileInfo
	for _, name := range names {
		found, err := s.find(ctx, s.Files.Abs(name))
		if err != nil {
			return nil, err
		}
		for len(found) > 0 {
			info := found[0]
			if found = found[1:]; !info.IsDir() {
				infos = append(infos, info)
				continue
			}
			entries, err := s.Files.ReadDir(ctx, info.Path())
			if err != nil {
				return nil, inputError(info.Path(), err)
			}
			found = append(found, slices.DeleteFunc(entries, func(e *hdfs.FileInfo) bool { return hidden(e.Name()) })...)
		}
	}
	files := make([]input.File, len(infos))
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(32)
	for i, info := range infos {
		lookups.Go(func() (err error) {
			if files[i], err = s.locate(ctx, info); err != nil {
				return inputError(info.Path(), err)
			}
			return nil
		})
	}
	return files, lookups.Wait()
}

// find takes a name as a glob only if nothing has that very name.
func (s *Session) find(ctx context.Context, name string) ([]*hdfs.FileInfo, error) {
	info, err := s.Files.Stat(ctx, name)
	if err == nil {
		return []*hdfs.FileInfo{info}, nil
	}
	if !errors.Is(err, fs.ErrNotExist) || !strings.ContainsAny(name, globChars) {
		return nil, inputError(name, err)
	}
	patterns, err := glob.Alternatives(name)
	if err != nil {
		return nil, fmt.Errorf("the input %s does not exist, and is not a glob either: %w", name, err)
	}
	var found []*hdfs.FileInfo
	for _, pattern := range patterns {
		steps := strings.Split(pattern, "/")[1:]
		if slices.Contains(steps, "") {
			continue // An empty alternative does not stand for its folder.
		}
		matches, err := s.glob(ctx, "/", steps)
		if err != nil {
			return nil, inputError(name, err)
		}
		found = append(found, matches...)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the input %s matches no file%.0w", name, fs.ErrNotExist)
	}
	slices.SortFunc(found, func(a, b *hdfs.FileInfo) int { return strings.Compare(a.Path(), b.Path()) })
	return slices.CompactFunc(found, func(a, b *hdfs.FileInfo) bool { return a.Path() == b.Path() }), nil
}

// glob differs from fs.Glob in that a folder which cannot be read is an error.
func (s *Session) glob(ctx context.Context, dir string, steps []string) ([]*hdfs.FileInfo, error) {
	var candidates []*hdfs.FileInfo
	var err error
	if strings.ContainsAny(steps[0], globChars) {
		candidates, err = s.Files.ReadDir(ctx, dir)
	} else {
		var info *hdfs.FileInfo
		info, err = s.Files.Stat(ctx, path.Join(dir, steps[0]))
		candidates = []*hdfs.FileInfo{info}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var found []*hdfs.FileInfo
	for _, info := range candidates {
		match, err := path.Match(steps[0], info.Name())
		switch {
		case err != nil:
			return nil, err
		case !match || hidden(info.Name()) && info.Name() != steps[0]:
		case len(steps) == 1:
			found = append(found, info)
		case info.IsDir():
			below, err := s.glob(ctx, info.Path(), steps[1:])
			if err != nil {
				return nil, err
			}
			found = append(found, below...)
		}
	}
	return found, nil
}

func (s *Session) locate(ctx context.Context, info *hdfs.FileInfo) (input.File, error) {
	file := input.File{Path: info.Path(), ID: info.ID(), Size: info.Size(), BlockSize: info.BlockSize()}
	blocks, err := s.Files.Blocks(ctx, file.Path)
	if err != nil {
		return file, err
	}
	for _, b := range blocks {
		block := input.Block{Offset: b.Offset, Length: b.Length}
		for _, r := range b.Replicas {
			block.Places = append(block.Places, input.Place{Host: r.Host, Rack: r.Rack})
		}
		file.Blocks = append(file.Blocks, block)
	}
	// The size of a file that is still being written leaves out its last block,
	// and would cut a line in two.
	if n := len(blocks); n > 0 && (blocks[n-1].Offset >= file.Size || blocks[n-1].Offset+blocks[n-1].Length != file.Size) {
		f, err := s.Files.Open(ctx, file.Path)
		if err != nil {
			return file, err
		}
		defer f.Close()
		file.Size = f.Size()
	}
	return file, nil
}

// OpenInput opens a chunk's file, if it is still the one that Inputs found.
func (s *Session) OpenInput(ctx context.Context, c input.Chunk) (input.Source, error) {
	f, err := s.Files.Open(ctx, c.Path)
	if err != nil {
		return nil, err
	}
	info, err := s.Files.Stat(ctx, c.Path)
	if err == nil && info.ID() != c.FileID {
		err = input.ErrReplaced
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
