package blockmap

import (
	"cmp"
	"iter"
	"slices"
)

// pageBits sets how many consecutive ids share a page.
const pageBits = 12

// An entry is a committed block.
type entry struct {
	stamp      uint64
	lengthLow  uint32
	lengthHigh uint8
	flags      uint8
	// place is the id's place in its page.
	place uint16
	// want is the file's replication.
	want uint16
	// holders are the first good replicas; zero ends the list.
	holders [3]holder
}

const (
	// unsealed marks a block whose replicas may still change.
	unsealed = 1 << iota
	// spilled marks a block that has replicas in Map.spill.
	spilled
	// queued marks a block that is in a repair queue. It is shifted by the
	// queue's level.
	queued
)

func (e *entry) length() uint64 { return uint64(e.lengthHigh)<<32 | uint64(e.lengthLow) }

func (e *entry) setLength(n uint64) { e.lengthHigh, e.lengthLow = uint8(n>>32), uint32(n) }

func (e *entry) set(flag uint8, on bool) {
	e.flags &^= flag
	if on {
		e.flags |= flag
	}
}

// A table holds entries in id order. Ids are issued in order, so nearly every
// insertion is an append, and an entry need not store most of its id. A Go map
// would take twice the memory, never shrink, and offer no order to sweep in.
type table struct {
	pages []page
	len   uint64
}

type page struct {
	number  uint64
	entries []entry
}

func (t *table) seek(id uint64) (p, e int, found bool) {
	p, found = slices.BinarySearchFunc(t.pages, id>>pageBits, func(p page, n uint64) int { return cmp.Compare(p.number, n) })
	if found {
		e, found = slices.BinarySearchFunc(t.pages[p].entries, place(id), func(e entry, n uint16) int { return cmp.Compare(e.place, n) })
	}
	return p, e, found
}

func place(id uint64) uint16 { return uint16(id % (1 << pageBits)) }

// get returns nil if there is no such entry. The pointer is good until the
// next insertion or removal.
func (t *table) get(id uint64) *entry {
	if p, e, found := t.seek(id); found {
		return &t.pages[p].entries[e]
	}
	return nil
}

// insert adds an entry that is not in the table.
func (t *table) insert(id uint64) *entry {
	p, e, _ := t.seek(id)
	if p == len(t.pages) || t.pages[p].number != id>>pageBits {
		t.pages = slices.Insert(t.pages, p, page{number: id >> pageBits})
		if p > 0 {
			// The page before will not grow again: give back its spare room.
			t.pages[p-1].entries = slices.Clone(t.pages[p-1].entries)
		}
	}
	t.pages[p].entries = slices.Insert(t.pages[p].entries, e, entry{place: place(id)})
	t.len++
	return &t.pages[p].entries[e]
}

func (t *table) remove(id uint64) {
	p, e, found := t.seek(id)
	if !found {
		return
	}
	t.len--
	switch entries := slices.Delete(t.pages[p].entries, e, e+1); {
	case len(entries) == 0:
		t.pages = slices.Delete(t.pages, p, p+1)
	case len(entries) < cap(entries)/4:
		t.pages[p].entries = slices.Clone(entries)
	default:
		t.pages[p].entries = entries
	}
}

// from yields the entries from an id on. They may be changed meanwhile, but
// none inserted or removed.
func (t *table) from(id uint64) iter.Seq2[uint64, *entry] {
	return func(yield func(uint64, *entry) bool) {
		for p, e, _ := t.seek(id); p < len(t.pages); p, e = p+1, 0 {
			for page := t.pages[p]; e < len(page.entries); e++ {
				if !yield(page.number<<pageBits|uint64(page.entries[e].place), &page.entries[e]) {
					return
				}
			}
		}
	}
}
