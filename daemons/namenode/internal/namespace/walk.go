package namespace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// Access is a set of permission bits, numbered as in a mode.
type Access uint32

// The kinds of access.
const (
	Execute Access = 1 << iota
	Write
	Read
)

const (
	stickyBit = 0o1000
	modeBits  = 0o1777
)

// String returns the name of Hadoop's FsAction.
func (a Access) String() string {
	return [...]string{"NONE", "EXECUTE", "WRITE", "WRITE_EXECUTE", "READ", "READ_EXECUTE", "READ_WRITE", "ALL"}[a&7]
}

// A trail is a path, resolved as far as it exists.
type trail struct {
	actor *statepb.Actor
	names []string
	// inodes[n] is what the first n names lead to, so inodes[0] is the root.
	inodes []*statepb.Inode
}

// walk resolves a path, and checks that the actor may pass each directory.
func (v View) walk(actor *statepb.Actor, path string) (trail, error) {
	names, err := split(path)
	if err != nil {
		return trail{}, err
	}
	root, err := v.inode(rootID)
	if err != nil {
		return trail{}, err
	}
	t := trail{actor, names, append(make([]*statepb.Inode, 0, len(names)+1), root)}
	for depth, name := range names {
		if t.last().Directory == nil {
			break
		}
		if err := t.require(depth, Execute); err != nil {
			return trail{}, err
		}
		child, err := v.child(t.last(), name)
		if err != nil {
			return trail{}, err
		}
		if child == nil {
			break
		}
		t.inodes = append(t.inodes, child)
	}
	return t, nil
}

// find is walk for a path that must exist, and grant the access.
func (v View) find(actor *statepb.Actor, path string, access Access) (trail, error) {
	t, err := v.walk(actor, path)
	if err != nil {
		return trail{}, err
	}
	if !t.exists() {
		return trail{}, notFound(path)
	}
	return t, t.require(t.depth(), access)
}

func (t trail) exists() bool { return len(t.inodes) > len(t.names) }

// last returns the deepest inode that exists, and depth its place.
func (t trail) last() *statepb.Inode { return t.inodes[t.depth()] }
func (t trail) depth() int           { return len(t.inodes) - 1 }

func (t trail) path(depth int) string { return "/" + strings.Join(t.names[:depth], "/") }

func (t trail) require(depth int, access Access) error {
	if allows(t.actor, t.inodes[depth], access) {
		return nil
	}
	return denied(t.actor, t.inodes[depth], t.path(depth), access)
}

func (t trail) requireOwner() error {
	if owns(t.actor, t.last()) {
		return nil
	}
	return Refuse(Denied, "Permission denied. user=%s is not the owner of inode=%s", t.actor.GetUser(), t.path(t.depth()))
}

// requireUnlink checks that the actor may take the last inode, which is not
// the root, out of its directory.
func (t trail) requireUnlink() error {
	if err := t.require(t.depth()-1, Write); err != nil {
		return err
	}
	return checkSticky(t.actor, t.inodes[t.depth()-1], t.last(), t.path(t.depth()))
}

func owns(actor *statepb.Actor, in *statepb.Inode) bool {
	return actor.GetSuperuser() || actor.GetUser() == in.Owner
}

func allows(actor *statepb.Actor, in *statepb.Inode, access Access) bool {
	granted := Access(in.Mode)
	switch {
	case actor.GetSuperuser():
		return true
	case actor.GetUser() == in.Owner:
		granted >>= 6
	case slices.Contains(actor.GetGroups(), in.Group):
		granted >>= 3
	}
	return granted&access == access
}

func checkSticky(actor *statepb.Actor, dir, child *statepb.Inode, path string) error {
	if dir.Mode&stickyBit == 0 || owns(actor, dir) || owns(actor, child) {
		return nil
	}
	return Refuse(Denied, "Permission denied by sticky bit: user=%s, path=%s", actor.GetUser(), describe(child, path))
}

func denied(actor *statepb.Actor, in *statepb.Inode, path string, access Access) error {
	return Refuse(Denied, "Permission denied: user=%s, access=%s, inode=%s", actor.GetUser(), access, describe(in, path))
}

// describe prints an inode as HDFS does in a denial.
func describe(in *statepb.Inode, path string) string {
	mode := []byte("-rwxrwxrwx")
	for bit := range 9 {
		if in.Mode&(1<<bit) == 0 {
			mode[9-bit] = '-'
		}
	}
	if in.Directory != nil {
		mode[0] = 'd'
	}
	if in.Mode&stickyBit != 0 {
		mode[9] = "Tt"[in.Mode&1]
	}
	return fmt.Sprintf(`"%s":%s:%s:%s`, path, in.Owner, in.Group, mode)
}

// checkSubtree checks that the actor may empty a directory and all below it.
func (v View) checkSubtree(actor *statepb.Actor, dir *statepb.Inode, path string) error {
	if dir.Directory.GetChildren() == 0 {
		return nil
	}
	if !allows(actor, dir, Read|Write|Execute) {
		return denied(actor, dir, path, Read|Write|Execute)
	}
	guarded := dir.Mode&stickyBit != 0 && !owns(actor, dir)
	if !guarded && dir.Directory.Directories == 1 {
		return nil
	}
	return v.entries(dir.Id, "", func(name string, e *statepb.Entry) (bool, error) {
		if !guarded && !e.Directory {
			return true, nil
		}
		child, err := v.inode(e.Inode)
		if err != nil {
			return false, err
		}
		if err := checkSticky(actor, dir, child, path+"/"+name); err != nil {
			return false, err
		}
		return true, v.checkSubtree(actor, child, path+"/"+name)
	})
}
