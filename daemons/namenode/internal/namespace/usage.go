package namespace

import "github.com/howdah-project/howdah/daemons/namenode/internal/statepb"

// Usage is what a file or a subtree holds.
type Usage struct {
	Files, Directories, Bytes int64
	// Space is bytes times replication. A block that is being filled counts in full.
	Space int64
}

// UsageOf returns what an inode and all below it hold.
func UsageOf(in *statepb.Inode) Usage {
	if d := in.Directory; d != nil {
		return Usage{d.Files, d.Directories, d.Bytes, d.Space}
	}
	f := in.File
	charged := f.Length
	if f.Writer.GetFilling() {
		charged = f.LastOffset + f.BlockSize
	}
	// One file stays below 2^56 bytes, but times its replication it could wrap.
	space := min(charged, 1<<53) * uint64(f.Replication)
	return Usage{Files: 1, Bytes: int64(f.Length), Space: int64(space)}
}

// Names is what a name quota limits.
func (u Usage) Names() int64 { return u.Files + u.Directories }

func (u Usage) minus(v Usage) Usage {
	return Usage{u.Files - v.Files, u.Directories - v.Directories, u.Bytes - v.Bytes, u.Space - v.Space}
}

// charge adds to the counts of a directory and its ancestors.
func (t *tx) charge(dir uint64, u Usage) error {
	for dir != 0 && u != (Usage{}) {
		in, err := t.editID(dir)
		if err != nil {
			return err
		}
		d := in.Directory
		d.Files += u.Files
		d.Directories += u.Directories
		d.Bytes += u.Bytes
		d.Space += u.Space
		dir = in.Parent
	}
	return nil
}

// changeFile lets change edit a file, and charges the difference that it makes.
func (t *tx) changeFile(in *statepb.Inode, change func(own *statepb.Inode) error) error {
	own := t.edit(in)
	before := UsageOf(own)
	if err := change(own); err != nil {
		return err
	}
	return t.charge(own.Parent, UsageOf(own).minus(before))
}

// checkQuotas refuses a command that makes a directory grow beyond a quota.
// One that is over its quota already may stay as it is, or shrink.
func (t *tx) checkQuotas() error {
	for _, e := range t.edits {
		d := e.after.GetDirectory()
		if d == nil || e.before == nil {
			continue
		}
		before, after := UsageOf(e.before), UsageOf(e.after)
		names := d.NameQuota != nil && after.Names() > max(*d.NameQuota, before.Names())
		space := d.SpaceQuota != nil && after.Space > max(*d.SpaceQuota, before.Space)
		if !names && !space {
			continue
		}
		path, err := t.pathOf(e.before)
		if err != nil {
			return err
		}
		if names {
			return Refuse(NameQuota, "The NameSpace quota (directories and files) of directory %s is exceeded: quota=%d file count=%d",
				path, *d.NameQuota, after.Names())
		}
		return Refuse(SpaceQuota, "The DiskSpace quota of %s is exceeded: quota = %d B but diskspace consumed = %d B",
			path, *d.SpaceQuota, after.Space)
	}
	return nil
}
