package nodemanager

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

const (
	cacheLimit      = 10 << 30
	smallCacheLimit = 512 << 20
	// unfinished begins the name of an entry that is being made or removed.
	unfinished = "part-"
)

// cache keeps localized resources. An entry is a folder that appears whole and
// never changes. Its time is that of its last use.
type cache struct {
	scratch scratch
	dir     string

	mu   sync.Mutex
	busy map[string]chan struct{} // by name in dir; closed when it is free again
}

func newCache(s scratch) *cache {
	return &cache{scratch: s, dir: s.first(cacheDir), busy: map[string]chan struct{}{}}
}

// cacheKey includes the user, so that nobody gets a file which they could not read.
func cacheKey(user string, r *yarnpb.LocalResourceProto) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d %d %q",
		user, r.GetResource().GetFile(), r.GetSize(), r.GetTimestamp(), r.GetType(), r.GetPattern()))
	return hex.EncodeToString(sum[:16])
}

// claim waits until nobody else works on an entry.
func (c *cache) claim(ctx context.Context, name string) (release func(), err error) {
	for {
		c.mu.Lock()
		other := c.busy[name]
		if other == nil {
			own := make(chan struct{})
			c.busy[name] = own
			c.mu.Unlock()
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.busy, name)
				close(own)
			}, nil
		}
		c.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// get returns the path of a resource, which it fetches unless the cache has it.
func (c *cache) get(ctx context.Context, source *storage, r *yarnpb.LocalResourceProto) (string, error) {
	key, name := cacheKey(source.order.user, r), path.Base(r.GetResource().GetFile())
	if !filepath.IsLocal(name) || name == "." {
		return "", errors.New("it is not a file")
	}
	release, err := c.claim(ctx, key)
	if err != nil {
		return "", err
	}
	defer release()
	entry := filepath.Join(c.dir, key)
	if now := time.Now(); os.Chtimes(entry, now, now) == nil {
		return filepath.Join(entry, name), nil
	}

	draft := filepath.Join(c.dir, unfinished+key)
	defer os.RemoveAll(draft)
	if err := errors.Join(os.RemoveAll(draft), makeDir(draft, readableDir)); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(draft)
	if err != nil {
		return "", err
	}
	defer root.Close()
	file, err := source.open(ctx, r)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := (unpacker{root, c.scratch}).localize(name, file, r); err != nil {
		return "", err
	}
	return filepath.Join(entry, name), os.Rename(draft, entry)
}

// trim removes the entries used least recently, down to the cache's limit.
func (c *cache) trim(ctx context.Context, inUse func(key string) bool) error {
	entries, err := os.ReadDir(c.dir)
	if err != nil {
		return err
	}
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	left := int64(cacheLimit)
	if c.scratch.small {
		left = smallCacheLimit
	}
	for _, info := range infos {
		key, isDraft := strings.CutPrefix(info.Name(), unfinished)
		if left -= treeSize(filepath.Join(c.dir, info.Name())); left >= 0 && !isDraft || inUse(key) {
			continue
		}
		release, err := c.claim(ctx, key)
		if err != nil {
			return err
		}
		draft := filepath.Join(c.dir, unfinished+key)
		if err = os.RemoveAll(draft); err == nil && !isDraft && !inUse(key) {
			err = errors.Join(os.Rename(filepath.Join(c.dir, key), draft), os.RemoveAll(draft))
		}
		if release(); err != nil {
			return err
		}
	}
	return nil
}

// treeSize counts what it can see.
func treeSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
