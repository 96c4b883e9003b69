package namespace

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// Stat returns the inode at a path, if the actor has the access to it.
func (v View) Stat(actor *statepb.Actor, path string, access Access) (*statepb.Inode, error) {
	t, err := v.find(actor, path, access)
	if err != nil {
		return nil, err
	}
	return t.last(), nil
}

// StatFile is Stat for a path that must be a file.
func (v View) StatFile(actor *statepb.Actor, path string, access Access) (*statepb.Inode, error) {
	in, err := v.Stat(actor, path, access)
	if err == nil && in.File == nil {
		return nil, Refuse(NotFound, "Path is not a file: %s", path)
	}
	return in, err
}

// StatListable is Stat for one who wants to see what is in a directory.
func (v View) StatListable(actor *statepb.Actor, path string) (*statepb.Inode, error) {
	t, err := v.find(actor, path, 0)
	if err == nil && t.last().Directory != nil {
		err = t.require(t.depth(), Read|Execute)
	}
	if err != nil {
		return nil, err
	}
	return t.last(), nil
}

// Children visits the inodes in a directory whose names follow the given one,
// in byte order, while visit returns true.
func (v View) Children(dir *statepb.Inode, after string, visit func(*statepb.Inode) (bool, error)) error {
	return v.entries(dir.Id, after, func(_ string, e *statepb.Entry) (bool, error) {
		child, err := v.inode(e.Inode)
		if err != nil {
			return false, err
		}
		return visit(child)
	})
}

// Blocks returns the blocks of a file that hold bytes from the offset up to
// end, and the file's last block. An open block may hold any byte past its start.
func (v View) Blocks(file *statepb.Inode, offset, end uint64) (blocks []*statepb.Block, last *statepb.Block, err error) {
	if last, err = v.LastBlock(file); err != nil || last == nil || offset >= end {
		return nil, last, err
	}
	if offset < last.Offset {
		if blocks, err = v.extents(file.Id, offset, end); err != nil {
			return nil, nil, err
		}
	}
	if last.Offset < end && (offset < last.Offset+last.Length || last.State == statepb.BlockState_BLOCK_STATE_OPEN) {
		blocks = append(blocks, last)
	}
	return blocks, last, nil
}

func (v View) extents(file, offset, end uint64) (blocks []*statepb.Block, err error) {
	it, err := v.store.NewIter(&pebble.IterOptions{LowerBound: extentKey(file, 0), UpperBound: extentKey(file, end)})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, it.Close()) }()
	for more := it.SeekLT(extentKey(file, offset+1)); more; more = it.Next() {
		var extent statepb.Extent
		if err := decode(it.Key(), it.Value(), &extent); err != nil {
			return nil, err
		}
		b, err := v.block(extent.Block)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// CheckDelete checks that the actor may empty the directory at a path, however
// large it is. It returns what to put into the Delete command.
func (v View) CheckDelete(actor *statepb.Actor, path string) (checked uint64, err error) {
	t, err := v.walk(actor, path)
	if err != nil || !t.exists() {
		return 0, err
	}
	return t.last().Id, v.checkSubtree(actor, t.last(), t.path(t.depth()))
}

// Usage returns what the whole tree holds.
func (v View) Usage() (Usage, error) {
	root, err := v.inode(rootID)
	if err != nil {
		return Usage{}, err
	}
	return UsageOf(root), nil
}

// AllBlocks visits the blocks from an id on, in order, while visit returns
// true. The block is valid during the visit only.
func (v View) AllBlocks(from uint64, visit func(*statepb.Block) bool) error {
	var b statepb.Block
	return v.scan(key(blockSpace, from), []byte{blockSpace + 1}, func(k, value []byte) (bool, error) {
		if err := decode(k, value, &b); err != nil {
			return false, err
		}
		return visit(&b), nil
	})
}

// Leases returns the lease on every open file.
func (v View) Leases() (leases []Lease, err error) {
	err = v.scan([]byte{leaseSpace}, []byte{leaseSpace + 1}, func(k, _ []byte) (bool, error) {
		file, err := v.inode(keyNumber(k))
		if err != nil {
			return false, err
		}
		leases = append(leases, Lease{file.Id, file.File.Writer.Holder})
		return true, nil
	})
	return leases, err
}

// DataNodes returns the roster.
func (v View) DataNodes() (nodes []*statepb.DataNode, err error) {
	err = v.scan([]byte{dataNodeSpace}, []byte{dataNodeSpace + 1}, func(k, value []byte) (bool, error) {
		node := new(statepb.DataNode)
		nodes = append(nodes, node)
		return true, decode(k, value, node)
	})
	return nodes, err
}

// Cancelled reports whether a token that has not run out was cancelled.
func (v View) Cancelled(identifier []byte, expires int64) (bool, error) {
	return v.get(cancelledKey(identifier, expires), new(statepb.Result))
}
