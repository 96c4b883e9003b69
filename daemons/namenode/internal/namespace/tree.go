package namespace

import (
	"slices"
	"strings"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// checkedInline is the most names that Delete checks permissions on by itself.
const checkedInline = 1000

// link puts an inode that the command owns into a directory.
func (t *tx) link(dir, own *statepb.Inode, name string) error {
	if err := checkNewName(name); err != nil {
		return err
	}
	own.Parent, own.Name = dir.Id, strings.Clone(name)
	dir = t.edit(dir)
	dir.Directory.Children++
	dir.Modified = t.now
	return t.charge(dir.Id, UsageOf(own))
}

// unlink takes the trail's last inode off its ancestors' counts. The caller
// moves the inode or discards it.
func (t *tx) unlink(at trail) error {
	dir := t.edit(at.inodes[at.depth()-1])
	dir.Directory.Children--
	dir.Modified = t.now
	return t.charge(dir.Id, Usage{}.minus(UsageOf(at.last())))
}

// add gives a new inode its id and its place. As in BSD and HDFS, it takes the
// directory's group.
func (t *tx) add(dir *statepb.Inode, name string, mode uint32, in *statepb.Inode) (*statepb.Inode, error) {
	t.counters().LastInode++
	in.Id = t.header.LastInode
	in.Owner, in.Group, in.Mode, in.Modified = t.actor.GetUser(), dir.Group, mode&modeBits, t.now
	return in, t.link(dir, t.track(nil, in), name)
}

func newDirectory() *statepb.Inode {
	return &statepb.Inode{Directory: &statepb.Directory{Directories: 1}}
}

// parentFor returns the directory that is to hold a path that does not exist.
// Missing directories are made if asked for, with a mode that lets the actor go on.
func (t *tx) parentFor(at trail, makeMissing bool, mode uint32) (dir *statepb.Inode, err error) {
	dir = at.last()
	if dir.Directory == nil {
		return nil, Refuse(NotDirectory, "Parent path is not a directory: %s", at.path(at.depth()))
	}
	if err := at.require(at.depth(), Write); err != nil {
		return nil, err
	}
	missing := at.names[at.depth() : len(at.names)-1]
	if len(missing) > 0 && !makeMissing {
		return nil, Refuse(NotFound, "Parent directory doesn't exist: %s", at.path(len(at.names)-1))
	}
	for _, name := range missing {
		if dir, err = t.add(dir, name, mode|0o300, newDirectory()); err != nil {
			return nil, err
		}
	}
	return dir, nil
}

func (t *tx) mkdirs(op *statepb.Mkdirs) error {
	at, err := t.walk(t.actor, op.Path)
	if err != nil {
		return err
	}
	if at.exists() {
		if at.last().Directory == nil {
			return Refuse(Exists, "Path is not a directory: %s", op.Path)
		}
		return nil
	}
	dir, err := t.parentFor(at, op.Parents, op.Mode)
	if err != nil {
		return err
	}
	_, err = t.add(dir, at.names[len(at.names)-1], op.Mode, newDirectory())
	return err
}

func (t *tx) delete(op *statepb.Delete) (bool, error) {
	at, err := t.walk(t.actor, op.Path)
	if err != nil || !at.exists() {
		return false, err
	}
	in := at.last()
	if !op.Recursive && in.Directory.GetChildren() > 0 {
		return false, Refuse(NotEmpty, "`%s is non empty': Directory is not empty", op.Path)
	}
	if in.Id == rootID {
		return false, nil
	}
	if err := at.requireUnlink(); err != nil {
		return false, err
	}
	if !t.actor.GetSuperuser() && op.Checked != in.Id {
		if UsageOf(in).Names() > checkedInline {
			return false, Refuse(Outdated, "The permissions below %s have not been checked", op.Path)
		}
		if err := t.checkSubtree(t.actor, in, at.path(at.depth())); err != nil {
			return false, err
		}
	}
	return true, t.erase(at)
}

// erase deletes the trail's last inode.
func (t *tx) erase(at trail) error {
	if err := t.unlink(at); err != nil {
		return err
	}
	return t.discard(at.last())
}

func (t *tx) rename(op *statepb.Rename) (bool, error) {
	err := t.move(op)
	switch ReasonOf(err) {
	case NotFound, Exists, NotDirectory, Conflict:
		// These are all found before anything is changed.
		if op.Style == statepb.RenameStyle_RENAME_STYLE_MOVE {
			return false, nil
		}
	}
	return true, err
}

func (t *tx) move(op *statepb.Rename) error {
	from, err := t.walk(t.actor, op.Source)
	if err != nil {
		return err
	}
	to, err := t.walk(t.actor, op.Target)
	if err != nil {
		return err
	}
	if !from.exists() {
		return Refuse(NotFound, "rename source %s is not found.", op.Source)
	}
	source := from.last()
	if source.Id == rootID {
		return Refuse(Conflict, "rename source cannot be the root")
	}
	if err := from.requireUnlink(); err != nil {
		return err
	}
	intoDirectory := op.Style == statepb.RenameStyle_RENAME_STYLE_MOVE
	if intoDirectory && to.exists() && to.last().Directory != nil {
		if to, err = t.walk(t.actor, strings.TrimSuffix(op.Target, "/")+"/"+source.Name); err != nil {
			return err
		}
	}
	if slices.Equal(from.names, to.names) {
		if intoDirectory {
			return nil
		}
		return Refuse(Exists, "The source %s and destination %s are the same", op.Source, op.Target)
	}
	if len(to.names) > len(from.names) && slices.Equal(from.names, to.names[:len(from.names)]) {
		return Refuse(Conflict, "Rename destination %s is a directory or file under source %s", op.Target, op.Source)
	}
	dir, err := t.vacate(to, source, op)
	if err != nil {
		return err
	}
	if err := t.unlink(from); err != nil {
		return err
	}
	return t.link(dir, t.edit(source), to.names[len(to.names)-1])
}

// vacate makes room at a rename's target, and returns the target's directory.
func (t *tx) vacate(to trail, source *statepb.Inode, op *statepb.Rename) (*statepb.Inode, error) {
	if !to.exists() {
		return t.parentFor(to, false, 0)
	}
	old := to.last()
	switch {
	case old.Id == rootID:
		return nil, Refuse(Conflict, "rename destination cannot be the root")
	case (old.File == nil) != (source.File == nil):
		return nil, Refuse(Conflict, "Source %s and destination %s must both be directories, or both files", op.Source, op.Target)
	case op.Style != statepb.RenameStyle_RENAME_STYLE_REPLACE:
		return nil, Refuse(Exists, "rename destination %s already exists", op.Target)
	case old.Directory.GetChildren() > 0:
		return nil, Refuse(Conflict, "rename destination directory is not empty: %s", op.Target)
	}
	if err := to.requireUnlink(); err != nil {
		return nil, err
	}
	return to.inodes[to.depth()-1], t.erase(to)
}
