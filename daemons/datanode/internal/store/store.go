package store

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/howdah-project/howdah/internal/api/storagepb"
)

// ErrNotFound means that there is no replica of the block, or only an older one.
var ErrNotFound = errors.New("no such replica")

// ErrExists means that a new replica would replace one that is as good.
var ErrExists = errors.New("the replica exists")

type phase uint8

const (
	finalized phase = iota + 1
	writing
	// interrupted was found unfinished at the start, and may lack acknowledged bytes.
	interrupted
)

// A replica has no pointers, so that millions cost the garbage collector nothing.
// The zero value stands for none.
type replica struct {
	stamp  uint64
	length int64
	// visible is the length that the whole pipeline has acknowledged.
	visible int64
	// tail is the CRC of the last chunk if that is partly filled. It is not
	// kept for a finalized replica.
	tail    uint32
	volume  uint16
	phase   phase
	corrupt bool
}

func (r replica) exists() bool { return r.phase != 0 }

// size is about what the two files take.
func (r replica) size() int64 { return r.length + r.length/128 }

func (r replica) row(block uint64) storagepb.Replica {
	state := [...]storagepb.ReplicaState{
		0:           storagepb.ReplicaState_REPLICA_STATE_GONE,
		finalized:   storagepb.ReplicaState_REPLICA_STATE_FINALIZED,
		writing:     storagepb.ReplicaState_REPLICA_STATE_WRITING,
		interrupted: storagepb.ReplicaState_REPLICA_STATE_INTERRUPTED,
	}[r.phase]
	if r.corrupt {
		state = storagepb.ReplicaState_REPLICA_STATE_CORRUPT
	}
	return storagepb.Replica{Block: block, Stamp: r.stamp, Length: uint64(r.length), State: state}
}

// A Store holds the replicas of one block pool.
type Store struct {
	fs      FS
	log     *slog.Logger
	volumes []*volume
	// turn picks the next volume, and names incoming copies.
	turn     atomic.Uint64
	used     atomic.Int64
	removals sync.WaitGroup

	fence sync.Mutex
	term  atomic.Uint64

	names [256]sync.RWMutex

	mu       sync.Mutex
	replicas map[uint64]replica
	claims   map[uint64]*claim
	// frozen has the stamps of recoveries that have begun.
	frozen map[uint64]uint64
	feeds  []*Feed
}

// Close waits for the files of removed replicas to go. Close writers first.
func (s *Store) Close() { s.removals.Wait() }

// Used returns about how many bytes the replicas take.
func (s *Store) Used() uint64 { return uint64(s.used.Load()) }

func (s *Store) name(block uint64) *sync.RWMutex { return &s.names[block%uint64(len(s.names))] }

func (s *Store) get(block uint64) replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replicas[block]
}

// setLocked changes a replica, or forgets it if r is the zero value.
func (s *Store) setLocked(block uint64, r replica) {
	s.used.Add(r.size() - s.replicas[block].size())
	if r.exists() {
		s.replicas[block] = r
	} else {
		delete(s.replicas, block)
	}
}

// Visible returns how much of a replica with at least the stamp a new reader may see.
func (s *Store) Visible(block, stamp uint64) (int64, error) {
	r := s.get(block)
	switch {
	case !r.exists() || r.stamp < stamp:
		return 0, ErrNotFound
	case r.phase == interrupted || r.corrupt:
		return 0, errors.New("the replica may lack acknowledged bytes, and waits for recovery")
	case r.phase == finalized:
		return r.length, nil
	}
	return r.visible, nil
}

// A claim is the right to change one replica's files.
type claim struct {
	block uint64
	// stop asks the holder to give up, without waiting. It may be nil.
	stop func()
	done chan struct{}
}

// acquire takes a block's claim from whoever has it, and returns the replica as
// it then is. allow, which runs under mu, may refuse; it is asked before a
// holder is disturbed, and again after.
func (s *Store) acquire(block uint64, stop func(), allow func(replica) error) (*claim, replica, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		r := s.replicas[block]
		if err := allow(r); err != nil {
			return nil, r, err
		}
		holder := s.claims[block]
		if holder == nil {
			c := &claim{block, stop, make(chan struct{})}
			s.claims[block] = c
			return c, r, nil
		}
		s.mu.Unlock()
		if holder.stop != nil {
			holder.stop()
		}
		<-holder.done
		s.mu.Lock()
	}
}

func (s *Store) release(c *claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.claims, c.block)
	close(c.done)
}

// Term returns the highest Raft term that is stored. What was done in any lower
// term is in the feeds by then.
func (s *Store) Term() uint64 { return s.term.Load() }

// Fence runs act, one at a time, unless a higher term has been seen. It stores
// a new term first. If no disk takes that, act runs all the same, since it may
// be what makes room; [Store.Term] then promises nothing new.
func (s *Store) Fence(term uint64, act func()) error {
	s.fence.Lock()
	defer s.fence.Unlock()
	if term < s.Term() {
		return fmt.Errorf("the order is from term %d, and the DataNode has seen term %d", term, s.Term())
	}
	if term > s.Term() {
		s.storeTerm(term)
	}
	act()
	return nil
}

func (s *Store) storeTerm(term uint64) {
	for _, v := range s.volumes {
		if err := v.writeTerm(term); err != nil {
			s.log.Error("cannot store the leader's term", "term", term, "error", err)
		} else {
			s.term.Store(term)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.feeds {
		f.wake()
	}
}

// A Feed collects the blocks of which one NameNode has yet to hear. It gives
// each one's state as it is when asked, so what it says is never older than
// what it said before, and a slow NameNode costs one id for each block.
type Feed struct {
	// Changed is signalled when there is news, or a new term.
	Changed chan struct{}

	store     *Store
	inventory []uint64
	news      map[uint64]struct{} // guarded by store.mu
}

// Subscribe returns a feed of all replicas, and of their changes from now on.
func (s *Store) Subscribe() *Feed {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &Feed{Changed: make(chan struct{}, 1), store: s, news: map[uint64]struct{}{}}
	f.inventory = slices.AppendSeq(make([]uint64, 0, len(s.replicas)), maps.Keys(s.replicas))
	s.feeds = append(s.feeds, f)
	return f
}

func (f *Feed) wake() {
	select {
	case f.Changed <- struct{}{}:
	default:
	}
}

func (s *Store) reportLocked(block uint64) {
	for _, f := range s.feeds {
		f.news[block] = struct{}{}
		f.wake()
	}
}

// Inventory returns the next page of the replicas that existed at the start.
func (f *Feed) Inventory() (page *storagepb.Replicas, last bool) {
	n := min(len(f.inventory), storagepb.MaxRows)
	page = f.describe(f.inventory[:n])
	if f.inventory = f.inventory[n:]; len(f.inventory) == 0 {
		f.inventory = nil
	}
	return page, f.inventory == nil
}

// News returns, in pages, every replica that has changed since the last call.
func (f *Feed) News() (pages []*storagepb.Replicas) {
	f.store.mu.Lock()
	blocks := slices.Collect(maps.Keys(f.news))
	if len(blocks) > 0 {
		f.news = map[uint64]struct{}{}
	}
	f.store.mu.Unlock()
	for page := range slices.Chunk(blocks, storagepb.MaxRows) {
		pages = append(pages, f.describe(page))
	}
	return pages
}

func (f *Feed) describe(blocks []uint64) *storagepb.Replicas {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	page := new(storagepb.Replicas)
	for _, block := range blocks {
		page.Add(f.store.replicas[block].row(block))
	}
	return page
}

// Close ends the feed.
func (f *Feed) Close() {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.store.feeds = slices.DeleteFunc(f.store.feeds, func(other *Feed) bool { return other == f })
}
