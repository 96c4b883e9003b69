package namespace

import (
	"cmp"
	"slices"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

func (t *tx) setMode(op *statepb.SetMode) error {
	at, err := t.find(t.actor, op.Path, 0)
	if err != nil {
		return err
	}
	t.edit(at.last()).Mode = op.Mode & modeBits
	return at.requireOwner()
}

func (t *tx) setOwner(op *statepb.SetOwner) error {
	at, err := t.find(t.actor, op.Path, 0)
	if err != nil {
		return err
	}
	if err := at.requireOwner(); err != nil {
		return err
	}
	if !t.actor.GetSuperuser() {
		if op.Owner != "" && op.Owner != t.actor.GetUser() {
			return Refuse(Denied, "User %s is not a super user (non-super user cannot change owner).", t.actor.GetUser())
		}
		if op.Group != "" && !slices.Contains(t.actor.GetGroups(), op.Group) {
			return Refuse(Denied, "User %s does not belong to %s", t.actor.GetUser(), op.Group)
		}
	}
	own := t.edit(at.last())
	own.Owner, own.Group = cmp.Or(op.Owner, own.Owner), cmp.Or(op.Group, own.Group)
	return nil
}

func (t *tx) setTimes(op *statepb.SetTimes) error {
	at, err := t.find(t.actor, op.Path, Write)
	if err != nil {
		return err
	}
	own := t.edit(at.last())
	if op.Modified != -1 {
		own.Modified = op.Modified
	}
	if op.Accessed != -1 {
		own.Accessed = op.Accessed
	}
	return nil
}

// setReplication answers false for a path that is not a file.
func (t *tx) setReplication(op *statepb.SetReplication) (bool, error) {
	if err := checkReplication(op.Replication); err != nil {
		return false, err
	}
	file, err := t.StatFile(t.actor, op.Path, Write)
	if ReasonOf(err) == NotFound {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, t.changeFile(file, func(own *statepb.Inode) error {
		own.File.Replication = op.Replication
		for id := own.File.LastBlock; id != 0; {
			b, err := t.block(id)
			if err != nil {
				return err
			}
			b.Replication = op.Replication
			t.putBlock(b)
			id = b.Previous
		}
		return nil
	})
}

func (t *tx) setQuota(op *statepb.SetQuota) error {
	if !t.actor.GetSuperuser() {
		return Refuse(Denied, "Access denied for user %s. Superuser privilege is required", t.actor.GetUser())
	}
	if op.GetNames() < -1 || op.GetSpace() < -1 || op.Names != nil && *op.Names == 0 {
		return Refuse(InvalidArgument, "A name quota must be positive, and a space quota must not be negative")
	}
	in, err := t.Stat(t.actor, op.Path, 0)
	if err != nil {
		return err
	}
	if in.Directory == nil {
		return Refuse(NotDirectory, "Cannot set a quota on a file: %s", op.Path)
	}
	d := t.edit(in).Directory
	d.NameQuota, d.SpaceQuota = nextQuota(d.NameQuota, op.Names), nextQuota(d.SpaceQuota, op.Space)
	return nil
}

func nextQuota(old, asked *int64) *int64 {
	if asked != nil && *asked == -1 {
		return nil
	}
	return cmp.Or(asked, old)
}
