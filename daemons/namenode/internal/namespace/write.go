package namespace

import (
	"fmt"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// liveFile returns the file with an id, unless it or an ancestor was deleted.
func (v View) liveFile(id uint64, path string) (*statepb.Inode, error) {
	file, err := v.findInode(id)
	for in := file; err == nil && in != nil && file.File != nil; in, err = v.findInode(in.Parent) {
		if in.Id == rootID {
			return file, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, notFound(fmt.Sprintf("%s (inode %d)", path, id))
}

func (v View) fileOf(actor *statepb.Actor, h *statepb.Handle) (*statepb.Inode, error) {
	if h.GetFile() == 0 {
		return v.StatFile(actor, h.GetPath(), 0)
	}
	return v.liveFile(h.File, h.Path)
}

// Leased returns the file of a handle, if the actor holds the lease on it.
func (v View) Leased(actor *statepb.Actor, h *statepb.Handle) (*statepb.Inode, error) {
	file, err := v.fileOf(actor, h)
	if err != nil {
		return nil, err
	}
	return file, requireLease(actor, file, h.GetHolder())
}

// requireLease also checks the user, because a client's name is no secret.
func requireLease(actor *statepb.Actor, file *statepb.Inode, holder string) error {
	if w := file.File.Writer; holder == "" || w.GetHolder() != holder || w.GetUser() != actor.GetUser() {
		return Refuse(NoLease, "No lease on inode %d: the file is not open for writing by %s", file.Id, holder)
	}
	return nil
}

// ownerOf returns a block and its file.
func (v View) ownerOf(block uint64) (*statepb.Inode, *statepb.Block, error) {
	b := new(statepb.Block)
	if found, err := v.get(key(blockSpace, block), b); err != nil {
		return nil, nil, err
	} else if !found {
		return nil, nil, Refuse(NotFound, "Block %d does not exist", block)
	}
	file, err := v.liveFile(b.File, fmt.Sprintf("the file of block %d", block))
	return file, b, err
}

// OpenBlock returns a block that is being written, and its file, if the actor
// holds the lease.
func (v View) OpenBlock(actor *statepb.Actor, holder string, block uint64) (*statepb.Inode, *statepb.Block, error) {
	file, b, err := v.ownerOf(block)
	if err != nil {
		return nil, nil, err
	}
	if err := requireLease(actor, file, holder); err != nil {
		return nil, nil, err
	}
	if b.State != open {
		return nil, nil, Refuse(Conflict, "Block %d is not under construction", block)
	}
	return file, b, nil
}

// writeTo lets change edit the file of a handle, given its last block.
func (t *tx) writeTo(h *statepb.Handle, change func(own *statepb.Inode, last *statepb.Block) error) error {
	file, err := t.Leased(t.actor, h)
	if err != nil {
		return err
	}
	last, err := t.LastBlock(file)
	if err != nil {
		return err
	}
	return t.changeFile(file, func(own *statepb.Inode) error { return change(own, last) })
}

func (t *tx) setLength(own *statepb.Inode, last *statepb.Block, length uint64) {
	last.Length, own.File.Length = length, last.Offset+length
	t.putBlock(last)
}

// checkGrowth refuses a writer's claim about the length of the last block.
func checkGrowth(file *statepb.Inode, last *statepb.Block, length uint64) error {
	if length < last.Length || length > file.File.BlockSize {
		return Refuse(Conflict, "Block %d cannot have %d bytes: it has %d already, and room for %d",
			last.Id, length, last.Length, file.File.BlockSize)
	}
	return nil
}

// seal fixes the last block's length, or drops the block if it is empty. It
// returns the block that is then the last.
func (t *tx) seal(own *statepb.Inode, last *statepb.Block, length uint64) (*statepb.Block, error) {
	own.File.Writer.Filling = false
	if length == 0 {
		return t.dropLast(own, last)
	}
	last.State, last.Pipeline, last.RecoveryStamp, last.ClosedLength = sealed, nil, 0, 0
	t.setLength(own, last, length)
	return last, nil
}

// dropLast frees the last block and returns the one before it, or nil.
func (t *tx) dropLast(own *statepb.Inode, last *statepb.Block) (before *statepb.Block, err error) {
	t.freeBlock(last)
	if last.Previous != 0 {
		if before, err = t.block(last.Previous); err != nil {
			return nil, err
		}
		t.remove(extentKey(own.Id, before.Offset))
	}
	f := own.File
	f.Blocks--
	f.Length, f.LastBlock, f.LastOffset = last.Offset, before.GetId(), before.GetOffset()
	return before, nil
}

// finish seals the last block as the writer describes it. The writer need not
// name one that is sealed already. It returns the block that is then the last.
func (t *tx) finish(own *statepb.Inode, last *statepb.Block, ref *statepb.BlockRef) (*statepb.Block, error) {
	if last.GetState() == sealed && (ref == nil || matches(last, ref)) {
		return last, nil
	}
	if last.GetState() != open || last.Id != ref.GetId() || last.Stamp != ref.GetStamp() {
		return nil, Refuse(Conflict, "The last block of inode %d is blk_%d_%d with %d bytes, not blk_%d_%d with %d", own.Id,
			last.GetId(), last.GetStamp(), last.GetLength(), ref.GetId(), ref.GetStamp(), ref.GetLength())
	}
	if err := checkGrowth(own, last, ref.Length); err != nil {
		return nil, err
	}
	return t.seal(own, last, ref.Length)
}

func (t *tx) addBlock(op *statepb.AddBlock) (*statepb.Result, error) {
	result := new(statepb.Result)
	return result, t.writeTo(op.Handle, func(own *statepb.Inode, last *statepb.Block) error {
		f := own.File
		if last.GetState() == open && last.Length == 0 && op.Previous.GetId() == f.Writer.AddedAfter {
			result.Block = last
			return nil
		}
		last, err := t.finish(own, last, op.Previous)
		if err != nil {
			return err
		}
		if f.Blocks == MaxFileBlocks {
			return Refuse(Conflict, "File %s has reached the limit of %d blocks; use a larger block size", op.Handle.Path, MaxFileBlocks)
		}
		if last != nil {
			t.put(extentKey(own.Id, last.Offset), &statepb.Extent{Block: last.Id})
		}
		t.counters().LastBlock++
		result.Block = &statepb.Block{
			Id: t.header.LastBlock, Stamp: t.issueStamp(), File: own.Id, Offset: f.Length, Previous: last.GetId(),
			Replication: f.Replication, State: open, Pipeline: op.Pipeline,
		}
		t.putBlock(result.Block)
		f.Blocks++
		f.LastBlock, f.LastOffset = result.Block.Id, f.Length
		f.Writer.Filling, f.Writer.AddedAfter = true, op.Previous.GetId()
		return nil
	})
}

func (t *tx) complete(op *statepb.Complete) error {
	file, err := t.fileOf(t.actor, op.Handle)
	if err != nil {
		return err
	}
	if file.File.Writer == nil {
		// A repeat, if the file ends as the writer left it.
		last, err := t.LastBlock(file)
		if err != nil || op.Last.GetLength() == 0 || matches(last, op.Last) {
			return err
		}
	}
	return t.writeTo(op.Handle, func(own *statepb.Inode, last *statepb.Block) error {
		_, err := t.finish(own, last, op.Last)
		t.close(own)
		return err
	})
}

func (t *tx) sync(op *statepb.Sync) error {
	return t.writeTo(op.Handle, func(own *statepb.Inode, last *statepb.Block) error {
		if last.GetState() != open || op.Length <= int64(last.Length) {
			return nil
		}
		if err := checkGrowth(own, last, uint64(op.Length)); err != nil {
			return err
		}
		t.setLength(own, last, uint64(op.Length))
		return nil
	})
}

func (t *tx) abandonBlock(op *statepb.AbandonBlock) error {
	return t.writeTo(op.Handle, func(own *statepb.Inode, last *statepb.Block) error {
		if last == nil || last.Id != op.Block {
			return nil
		}
		if last.Length > 0 {
			return Refuse(Conflict, "Block %d holds data and cannot be abandoned", last.Id)
		}
		_, err := t.seal(own, last, 0)
		return err
	})
}

func (t *tx) newStamp(op *statepb.NewStamp) (*statepb.Result, error) {
	_, b, err := t.OpenBlock(t.actor, op.Holder, op.Block)
	if err != nil {
		return nil, err
	}
	return &statepb.Result{Block: b, Stamp: t.issueStamp()}, nil
}

func (t *tx) updatePipeline(op *statepb.UpdatePipeline) error {
	file, b, err := t.OpenBlock(t.actor, op.Holder, op.Block.GetId())
	if err != nil {
		return err
	}
	if op.Block.Stamp <= b.Stamp || op.Block.Stamp > t.ns.header.LastStamp {
		return Refuse(Conflict, "Block %d has the generation stamp %d, and %d is not one issued since", b.Id, b.Stamp, op.Block.Stamp)
	}
	if len(op.Pipeline) == 0 {
		return Refuse(InvalidArgument, "The pipeline of block %d cannot be empty", b.Id)
	}
	if err := checkGrowth(file, b, op.Block.Length); err != nil {
		return err
	}
	return t.changeFile(file, func(own *statepb.Inode) error {
		b.Stamp, b.Pipeline = op.Block.Stamp, op.Pipeline
		t.setLength(own, b, op.Block.Length)
		return nil
	})
}
