package namespace

import (
	"fmt"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

const (
	sealed  = statepb.BlockState_BLOCK_STATE_SEALED
	open    = statepb.BlockState_BLOCK_STATE_OPEN
	cutting = statepb.BlockState_BLOCK_STATE_CUTTING
)

func (t *tx) newWriter(holder string) (*statepb.Writer, error) {
	if holder == "" {
		return nil, Refuse(InvalidArgument, "A writer needs a client name")
	}
	return &statepb.Writer{Holder: holder, User: t.actor.GetUser()}, nil
}

func (t *tx) create(op *statepb.Create) (*statepb.Result, error) {
	if err := checkReplication(op.Replication); err != nil {
		return nil, err
	}
	if err := checkBlockSize(op.BlockSize); err != nil {
		return nil, err
	}
	writer, err := t.newWriter(op.Holder)
	if err != nil {
		return nil, err
	}
	at, err := t.walk(t.actor, op.Path)
	if err != nil {
		return nil, err
	}
	var dir *statepb.Inode
	switch {
	case at.exists():
		dir, err = t.overwrite(at, op)
	case op.Create:
		dir, err = t.parentFor(at, op.Parents, inheritedMode(at.last()))
	default:
		err = Refuse(NotFound, "Can't overwrite non-existent %s", op.Path)
	}
	if err != nil {
		return nil, err
	}
	file := &statepb.File{Replication: op.Replication, BlockSize: op.BlockSize, Writer: writer}
	in, err := t.add(dir, at.names[len(at.names)-1], op.Mode, &statepb.Inode{Accessed: t.now, File: file})
	return &statepb.Result{Inode: in}, err
}

// inheritedMode is the mode of the directories that a create makes on its way.
// As in HDFS it is their parent's. But what a sticky parent such as /tmp lets
// others write to, they could not delete from, so that right is not passed on.
func inheritedMode(parent *statepb.Inode) uint32 {
	if parent.Mode&stickyBit != 0 {
		return parent.Mode & 0o755
	}
	return parent.Mode
}

// overwrite deletes the file that is in a new one's way, even if it is open,
// and returns its directory.
func (t *tx) overwrite(at trail, op *statepb.Create) (*statepb.Inode, error) {
	old := at.last()
	if old.File == nil {
		return nil, Refuse(Exists, "%s already exists as a directory", op.Path)
	}
	if err := at.require(at.depth()-1, Write); err != nil {
		return nil, err
	}
	if !op.Overwrite {
		if err := requireClosed(old, op.Path); err != nil {
			return nil, err
		}
		return nil, Refuse(Exists, "%s already exists", op.Path)
	}
	if err := at.require(at.depth(), Write); err != nil {
		return nil, err
	}
	return at.inodes[at.depth()-1], t.erase(at)
}

func requireClosed(file *statepb.Inode, path string) error {
	switch w := file.File.Writer; {
	case w == nil:
		return nil
	case w.Holder == "":
		return &Refusal{Recovering, fmt.Sprintf("Failed to open %s because lease recovery is in progress. Try again later.", path), file}
	default:
		return &Refusal{Busy, fmt.Sprintf("Failed to open %s because this file lease is currently owned by %s", path, w.Holder), file}
	}
}

// Reopens reports whether an append goes on in the file's last block.
func Reopens(file *statepb.Inode, last *statepb.Block, newBlock bool) bool {
	return last != nil && last.Length < file.File.BlockSize && !newBlock
}

func (t *tx) append(op *statepb.Append) (*statepb.Result, error) {
	writer, err := t.newWriter(op.Holder)
	if err != nil {
		return nil, err
	}
	file, err := t.StatFile(t.actor, op.Path, Write)
	if err != nil {
		return nil, err
	}
	if err := requireClosed(file, op.Path); err != nil {
		return nil, err
	}
	last, err := t.LastBlock(file)
	if err != nil {
		return nil, err
	}
	result := &statepb.Result{Inode: t.edit(file)}
	if Reopens(file, last, op.NewBlock) {
		if !matches(last, op.Last) || len(op.Pipeline) == 0 {
			return nil, Refuse(Outdated, "The last block of %s has changed", op.Path)
		}
		last.State, last.Pipeline, last.ClosedLength, writer.Filling = open, op.Pipeline, last.Length, true
		t.putBlock(last)
		result.Block = last
	}
	return result, t.changeFile(file, func(own *statepb.Inode) error {
		own.File.Writer = writer
		return nil
	})
}

func matches(b *statepb.Block, ref *statepb.BlockRef) bool {
	return b.GetId() == ref.GetId() && b.GetStamp() == ref.GetStamp() && b.GetLength() == ref.GetLength()
}

// truncate is not done if the file stays open until its last block is cut.
func (t *tx) truncate(op *statepb.Truncate) (*statepb.Result, error) {
	file, err := t.StatFile(t.actor, op.Path, Write)
	if err != nil {
		return nil, err
	}
	last, err := t.LastBlock(file)
	if err != nil {
		return nil, err
	}
	if last.GetState() == cutting && op.Length == file.File.Length {
		return &statepb.Result{Inode: file}, nil
	}
	if err := requireClosed(file, op.Path); err != nil {
		return nil, err
	}
	if op.Length > file.File.Length {
		return nil, Refuse(InvalidArgument, "Cannot truncate to a larger file size. Current size: %d, truncate size: %d.", file.File.Length, op.Length)
	}
	if op.Length == file.File.Length {
		return &statepb.Result{Done: true}, nil
	}
	err = t.changeFile(file, func(own *statepb.Inode) error {
		own.Modified = t.now
		for last != nil && last.Offset >= op.Length {
			if last, err = t.dropLast(own, last); err != nil {
				return err
			}
		}
		if own.File.Length > op.Length {
			// A lease without a holder: recovery cuts the replicas.
			own.File.Writer, last.State = new(statepb.Writer), cutting
			t.setLength(own, last, op.Length-last.Offset)
		}
		return nil
	})
	return &statepb.Result{Done: last.GetState() != cutting, Inode: t.edit(file)}, err
}

func (t *tx) beginRecovery(op *statepb.BeginRecovery) (*statepb.Result, error) {
	file, err := t.liveFile(op.File, "")
	if err != nil {
		return nil, err
	}
	if file.File.Writer == nil {
		return &statepb.Result{Done: true}, nil
	}
	if holder := file.File.Writer.Holder; holder != "" && holder != op.Holder {
		return nil, Refuse(Outdated, "The lease on inode %d has passed to %s", op.File, holder)
	}
	last, err := t.LastBlock(file)
	if err != nil {
		return nil, err
	}
	own := t.edit(file)
	if last.GetState() == sealed {
		t.close(own)
		return &statepb.Result{Done: true}, nil
	}
	own.File.Writer.Holder = ""
	last.RecoveryStamp = t.issueStamp()
	t.putBlock(last)
	return &statepb.Result{Block: last}, nil
}

func (t *tx) endRecovery(op *statepb.EndRecovery) error {
	file, last, err := t.ownerOf(op.Block.GetId())
	if err != nil {
		return err
	}
	if last.State == sealed || last.RecoveryStamp != op.RecoveryStamp {
		return Refuse(Outdated, "Recovery %d of block %d has been superseded", op.RecoveryStamp, last.Id)
	}
	if op.Block.Length > file.File.BlockSize {
		return Refuse(Conflict, "The replicas of block %d are larger than the file's block size", last.Id)
	}
	return t.changeFile(file, func(own *statepb.Inode) error {
		last.Stamp = op.Block.Stamp
		_, err := t.seal(own, last, op.Block.Length)
		t.close(own)
		return err
	})
}

func (t *tx) close(own *statepb.Inode) { own.File.Writer, own.Modified = nil, t.now }
