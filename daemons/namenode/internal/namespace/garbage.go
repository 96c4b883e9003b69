package namespace

import "github.com/howdah-project/howdah/daemons/namenode/internal/statepb"

// discard frees an inode that no directory counts any more. A directory that
// is not empty is only cut off and queued, however much it holds.
func (t *tx) discard(in *statepb.Inode) error {
	if in.Directory.GetChildren() > 0 {
		t.edit(in).Parent = 0
		t.put(key(garbageSpace, t.counters().GarbageTail), &statepb.Garbage{Directory: in.Id})
		t.header.GarbageTail++
		t.effects.Garbage = true
		return nil
	}
	t.destroy(in)
	for id := in.File.GetLastBlock(); id != 0; {
		b, err := t.block(id)
		if err != nil {
			return err
		}
		t.freeBlock(b)
		id = b.Previous
		if b.Id != in.File.LastBlock {
			t.remove(extentKey(in.Id, b.Offset))
		}
	}
	return nil
}

func (t *tx) freeBlock(b *statepb.Block) {
	t.remove(key(blockSpace, b.Id))
	t.effects.Freed = append(t.effects.Freed, b.Id)
}

// reap works through the queue of deleted directories, and reports whether it
// is empty. Directories that it finds in them go to the queue's end.
func (t *tx) reap(op *statepb.Reap) (bool, error) {
	h := t.counters()
	spent := func() bool { return len(t.writes)+len(t.edits) > int(op.Records) }
	for queued := h.GarbageTail; h.GarbageHead < queued && !spent(); h.GarbageHead++ {
		place, garbage := key(garbageSpace, h.GarbageHead), new(statepb.Garbage)
		if err := t.need(place, garbage); err != nil {
			return false, err
		}
		err := t.entries(garbage.Directory, garbage.After, func(name string, e *statepb.Entry) (bool, error) {
			child, err := t.inode(e.Inode)
			if err != nil {
				return false, err
			}
			garbage.After = name
			err = t.discard(child)
			return !spent(), err
		})
		if err != nil {
			return false, err
		}
		if spent() {
			t.put(place, garbage)
			break
		}
		dir, err := t.inode(garbage.Directory)
		if err != nil {
			return false, err
		}
		t.destroy(dir)
		t.remove(place)
	}
	return h.GarbageHead == h.GarbageTail, nil
}
