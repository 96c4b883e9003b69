package lease

import (
	"slices"
	"time"
)

// The limits on a holder's silence, as in HDFS.
const (
	// SoftLimit is when another writer may take its files.
	SoftLimit = time.Minute
	// HardLimit is when the NameNode closes them unasked.
	HardLimit = 20 * time.Minute
)

// Table holds the leases.
type Table struct {
	// files maps an inode to its holder, who is "" during recovery.
	files   map[uint64]string
	holders map[string]*holder
}

type holder struct {
	renewed time.Time
	files   int
}

// NewTable returns an empty table.
func NewTable() *Table { return &Table{files: map[uint64]string{}, holders: map[string]*holder{}} }

// Grant records who holds a file, and renews their lease.
func (t *Table) Grant(file uint64, name string, now time.Time) {
	t.Release(file)
	if t.holders[name] == nil {
		t.holders[name] = new(holder)
	}
	t.files[file] = name
	t.holders[name].files++
	t.Renew(name, now)
}

// Release records that a file is not open.
func (t *Table) Release(file uint64) {
	if name, ok := t.files[file]; ok {
		delete(t.files, file)
		if t.holders[name].files--; t.holders[name].files == 0 {
			delete(t.holders, name)
		}
	}
}

// Renew restarts a holder's timer. One without open files leaves no trace.
func (t *Table) Renew(name string, now time.Time) {
	if h := t.holders[name]; h != nil {
		h.renewed = now
	}
}

// RenewAll restarts every timer.
func (t *Table) RenewAll(now time.Time) {
	for _, h := range t.holders {
		h.renewed = now
	}
}

// Holder returns who holds a file, and whether it is open.
func (t *Table) Holder(file uint64) (name string, open bool) {
	name, open = t.files[file]
	return name, open
}

// Lapsed reports whether a holder has been silent beyond the soft limit.
func (t *Table) Lapsed(name string, now time.Time) bool {
	h := t.holders[name]
	return h != nil && now.Sub(h.renewed) >= SoftLimit
}

// Due returns the files to recover, in order: those that have no holder, and
// those whose holder has been silent beyond the hard limit.
func (t *Table) Due(now time.Time) []uint64 {
	var due []uint64
	for file, name := range t.files {
		if name == "" || now.Sub(t.holders[name].renewed) >= HardLimit {
			due = append(due, file)
		}
	}
	slices.Sort(due)
	return due
}
