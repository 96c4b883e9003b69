package namespace

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// A tx gathers one command's changes, so that a refusal at any point leaves
// nothing behind. Its View shows the state before the command: only edit and
// counters see the command's own changes.
type tx struct {
	View
	ns    *Namespace
	actor *statepb.Actor
	now   int64

	edits   []edit
	edited  map[uint64]*statepb.Inode
	writes  []write
	header  *statepb.Header
	rings   *statepb.KeyRings
	effects Effects
}

// An edit is an inode before and after the command. Either may be nil.
type edit struct{ before, after *statepb.Inode }

// A write sets a key, deletes it, or deletes from it up to end.
type write struct {
	key, end []byte
	record   proto.Message
	remove   bool
}

// put sets a key to the record as it is when the command ends.
func (t *tx) put(k []byte, record proto.Message) {
	t.writes = append(t.writes, write{key: k, record: record})
}

func (t *tx) remove(k []byte) { t.writes = append(t.writes, write{key: k, remove: true}) }

func (t *tx) removeRange(k, end []byte) { t.writes = append(t.writes, write{key: k, end: end}) }

// counters returns the header, to be changed.
func (t *tx) counters() *statepb.Header {
	if t.header == nil {
		t.header = proto.CloneOf(t.ns.header)
		t.put([]byte{headerSpace}, t.header)
	}
	return t.header
}

// edit returns the command's own copy of an inode, to be changed.
func (t *tx) edit(in *statepb.Inode) *statepb.Inode {
	if own, ok := t.edited[in.Id]; ok {
		return own
	}
	return t.track(in, proto.CloneOf(in))
}

func (t *tx) track(before, after *statepb.Inode) *statepb.Inode {
	if t.edited == nil {
		t.edited = make(map[uint64]*statepb.Inode)
	}
	t.edited[after.Id] = after
	t.edits = append(t.edits, edit{before, after})
	return after
}

func (t *tx) editID(id uint64) (*statepb.Inode, error) {
	if own, ok := t.edited[id]; ok {
		return own, nil
	}
	in, err := t.inode(id)
	if err != nil {
		return nil, err
	}
	return t.edit(in), nil
}

// destroy deletes the record of an inode that the command has not edited.
func (t *tx) destroy(in *statepb.Inode) { t.edits = append(t.edits, edit{before: in}) }

func (t *tx) putBlock(b *statepb.Block) {
	t.put(key(blockSpace, b.Id), b)
	t.effects.Blocks = append(t.effects.Blocks, b)
}

func (t *tx) issueStamp() uint64 {
	t.counters().LastStamp++
	return t.header.LastStamp
}

// commit writes the changes to the batch and the cache. Entries and the index
// of leases follow from the inodes, and are written here alone.
func (t *tx) commit(batch *pebble.Batch) error {
	// Old names go first, since another inode may take one over.
	for _, e := range t.edits {
		if old := nameOf(e.before); old.parent != 0 && old != nameOf(e.after) {
			t.remove(entryKey(old.parent, old.name))
			t.cache.entries.Remove(old)
		}
	}
	for _, e := range t.edits {
		t.indexLease(e)
		if e.after == nil {
			t.remove(key(inodeSpace, e.before.Id))
			t.cache.inodes.Remove(e.before.Id)
			continue
		}
		t.put(key(inodeSpace, e.after.Id), e.after)
		t.cache.inodes.Add(e.after.Id, e.after)
		if name := nameOf(e.after); name.parent != 0 && name != nameOf(e.before) {
			t.put(entryKey(name.parent, name.name), &statepb.Entry{Inode: e.after.Id, Directory: e.after.Directory != nil})
			t.cache.entries.Add(name, e.after.Id)
		}
	}
	if t.header != nil {
		t.ns.header = t.header
	}
	if t.rings != nil {
		t.ns.rings = t.rings
	}
	value := make([]byte, 0, 256)
	for _, w := range t.writes {
		var err error
		switch {
		case w.remove:
			err = batch.Delete(w.key, nil)
		case w.end != nil:
			err = batch.DeleteRange(w.key, w.end, nil)
		default:
			if value, err = (proto.MarshalOptions{}).MarshalAppend(value[:0], w.record); err == nil {
				err = batch.Set(w.key, value, nil)
			}
		}
		if err != nil {
			return fmt.Errorf("write key %x: %w", w.key, err)
		}
	}
	return nil
}

func nameOf(in *statepb.Inode) entryID { return entryID{in.GetParent(), in.GetName()} }

func (t *tx) indexLease(e edit) {
	before, after := e.before.GetFile().GetWriter(), e.after.GetFile().GetWriter()
	switch {
	case after != nil && (before == nil || before.Holder != after.Holder):
		t.put(key(leaseSpace, e.after.Id), nil)
		t.effects.Leases = append(t.effects.Leases, Lease{e.after.Id, after.Holder})
	case after == nil && before != nil:
		t.remove(key(leaseSpace, e.before.Id))
		t.effects.Closed = append(t.effects.Closed, e.before.Id)
	}
}

// pathOf returns the path of an inode, or "" if it has been deleted.
func (v View) pathOf(in *statepb.Inode) (string, error) {
	var names []string
	for in.Id != rootID {
		names = append(names, in.Name)
		var err error
		if in, err = v.findInode(in.Parent); err != nil || in == nil {
			return "", err
		}
	}
	slices.Reverse(names)
	return trail{names: names}.path(len(names)), nil
}
