package namespace

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// cache holds decoded records. Apply writes through it, and replaces a record
// instead of changing it.
type cache struct {
	inodes  *lru.Cache[uint64, *statepb.Inode]
	entries *lru.Cache[entryID, uint64]
}

type entryID struct {
	parent uint64
	name   string
}

// A View reads the namespace as of one moment.
type View struct {
	store pebble.Reader
	cache *cache // nil for a snapshot, which the cache may be ahead of
}

// Uncached returns a view of a snapshot of the store, for long reads.
func Uncached(snapshot pebble.Reader) View { return View{store: snapshot} }

// get decodes the key's record into m, and reports whether there is one.
func (v View) get(k []byte, m proto.Message) (bool, error) {
	value, closer, err := v.store.Get(k)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read key %x: %w", k, err)
	}
	defer closer.Close()
	return true, decode(k, value, m)
}

// need is get for a record that another refers to.
func (v View) need(k []byte, m proto.Message) error {
	found, err := v.get(k, m)
	if err == nil && !found {
		return fmt.Errorf("the store is damaged: key %x is missing", k)
	}
	return err
}

func decode(k, value []byte, m proto.Message) error {
	if err := proto.Unmarshal(value, m); err != nil {
		return fmt.Errorf("decode key %x: %w", k, err)
	}
	return nil
}

// scan visits the keys from lower up to upper, while visit returns true.
func (v View) scan(lower, upper []byte, visit func(k, value []byte) (bool, error)) error {
	it, err := v.store.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	for more := it.First(); more; more = more && it.Next() {
		if more, err = visit(it.Key(), it.Value()); err != nil {
			break
		}
	}
	return errors.Join(err, it.Close())
}

// findInode returns nil if there is no such inode.
func (v View) findInode(id uint64) (*statepb.Inode, error) {
	if v.cache != nil {
		if in, ok := v.cache.inodes.Get(id); ok {
			return in, nil
		}
	}
	in := new(statepb.Inode)
	if found, err := v.get(key(inodeSpace, id), in); err != nil || !found {
		return nil, err
	}
	if v.cache != nil {
		v.cache.inodes.Add(id, in)
	}
	return in, nil
}

func (v View) inode(id uint64) (*statepb.Inode, error) {
	in, err := v.findInode(id)
	if err == nil && in == nil {
		return nil, fmt.Errorf("the store is damaged: inode %d is missing", id)
	}
	return in, err
}

// child returns nil if the directory has no such name.
func (v View) child(dir *statepb.Inode, name string) (*statepb.Inode, error) {
	if dir.Directory.Children == 0 {
		return nil, nil
	}
	if v.cache != nil {
		if id, ok := v.cache.entries.Get(entryID{dir.Id, name}); ok {
			return v.inode(id)
		}
	}
	var entry statepb.Entry
	if found, err := v.get(entryKey(dir.Id, name), &entry); err != nil || !found {
		return nil, err
	}
	if v.cache != nil {
		// The name is part of a path, which the cache must not keep alive.
		v.cache.entries.Add(entryID{dir.Id, strings.Clone(name)}, entry.Inode)
	}
	return v.inode(entry.Inode)
}

// entries visits a directory's names after the given one, in byte order, while
// visit returns true. The entry is valid during the visit only.
func (v View) entries(dir uint64, after string, visit func(name string, e *statepb.Entry) (bool, error)) error {
	var entry statepb.Entry
	return v.scan(entryKey(dir, after+"\x00"), key(entrySpace, dir+1), func(k, value []byte) (bool, error) {
		if err := decode(k, value, &entry); err != nil {
			return false, err
		}
		return visit(entryName(k), &entry)
	})
}

func (v View) block(id uint64) (*statepb.Block, error) {
	b := new(statepb.Block)
	return b, v.need(key(blockSpace, id), b)
}

// LastBlock returns a file's last block, or nil if it has none.
func (v View) LastBlock(file *statepb.Inode) (*statepb.Block, error) {
	if file.File.GetLastBlock() == 0 {
		return nil, nil
	}
	return v.block(file.File.LastBlock)
}
