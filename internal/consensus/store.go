package consensus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/hashicorp/raft"

	"github.com/howdah-project/howdah/internal/disk"
)

// Machine is the replicated state. R is the result of a command.
type Machine[R any] interface {
	// Load is called when the store is opened and after a snapshot has replaced
	// it. The machine drops what it cached.
	Load(r pebble.Reader) error
	// Apply carries out a command in a batch that sees the earlier ones. It
	// must be deterministic, and leave alone the keys that begin with a zero
	// byte. Refusing a command is a result; an error halts the replica.
	Apply(b *pebble.Batch, index uint64, command []byte) (R, error)
}

// A log entry is a kind, a format as a uvarint, and for a command its bytes.
const (
	entryCommand  = 1
	entryFinalize = 2
)

func newEntry(kind byte, format uint32, command []byte) []byte {
	entry := append(make([]byte, 0, 1+binary.MaxVarintLen32+len(command)), kind)
	return append(binary.AppendUvarint(entry, uint64(format)), command...)
}

// position is how far a store has come, and in which format it is.
type position struct {
	applied uint64
	format  uint32
}

const positionKey = "\x00position"

func (p position) encode() []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, p.applied), p.format)
}

func decodePosition(data []byte) (position, error) {
	if len(data) != 12 {
		return position{}, fmt.Errorf("%w: the position has %d bytes", errDamaged, len(data))
	}
	return position{binary.BigEndian.Uint64(data), binary.BigEndian.Uint32(data[8:])}, nil
}

// outcome is what the store hands back to the proposer.
type outcome[R any] struct {
	result R
	err    error
}

// store applies the log to Pebble. It is Raft's FSM.
type store[R any] struct {
	dir     string
	known   uint32 // the newest format that the machine understands
	small   bool
	log     *slog.Logger
	machine Machine[R]
	halt    func(error)

	format atomic.Uint32 // at.format, for proposers, who must not wait for Apply

	scans sync.RWMutex // shared by long reads; taken before mu to replace db
	mu    sync.RWMutex
	db    *pebble.DB
	at    position
	err   error // why the store no longer works
}

func (s *store[R]) path() string { return filepath.Join(s.dir, "store") }

// open is called with the locks held, or before the store is shared.
func (s *store[R]) open() error {
	options := &pebble.Options{
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatValueSeparation,
		CacheSize:          64 << 20,
		MemTableSize:       16 << 20,
		Logger:             pebbleLog{s.log},
	}
	if s.small {
		options.CacheSize, options.MemTableSize = 32<<20, 4<<20
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	db, err := pebble.Open(s.path(), options)
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	s.db, s.at = db, position{}
	data, closer, err := db.Get([]byte(positionKey))
	if err == nil {
		s.at, err = decodePosition(data)
		closer.Close()
	}
	if err != nil && !errors.Is(err, pebble.ErrNotFound) {
		return fmt.Errorf("read the store's position: %w", err)
	}
	if err := s.understands(uint64(s.at.format)); err != nil {
		return err
	}
	s.format.Store(s.at.format)
	return s.machine.Load(db)
}

func (s *store[R]) understands(format uint64) error {
	if format > uint64(s.known) {
		return fmt.Errorf("the data is in format %d and this binary knows only up to %d: run the newer version", format, s.known)
	}
	return nil
}

// close flushes, which spares the next start a replay.
func (s *store[R]) close() error {
	s.scans.Lock()
	defer s.scans.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		return nil
	}
	err := errors.Join(s.db.Flush(), s.db.Close())
	s.db, s.err = nil, &NotLeaderError{}
	return err
}

func (s *store[R]) position() position {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.at
}

func (s *store[R]) view(read func(pebble.Reader) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.err != nil {
		return s.err
	}
	return read(s.db)
}

func (s *store[R]) scan(read func(pebble.Reader) error) error {
	s.scans.RLock()
	defer s.scans.RUnlock()
	var snapshot *pebble.Snapshot
	if err := s.view(func(pebble.Reader) error { snapshot = s.db.NewSnapshot(); return nil }); err != nil {
		return err
	}
	defer snapshot.Close()
	return read(snapshot)
}

// fail stops the store for good. It is called under the write lock.
func (s *store[R]) fail(err error) {
	s.err = &NotLeaderError{}
	s.halt(err)
}

// Apply implements raft.FSM.
func (s *store[R]) Apply(entry *raft.Log) any { return s.ApplyBatch([]*raft.Log{entry})[0] }

// ApplyBatch implements raft.BatchingFSM.
func (s *store[R]) ApplyBatch(entries []*raft.Log) []any {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcomes := make([]outcome[R], len(entries))
	if s.err == nil {
		if err := s.apply(entries, outcomes); err != nil {
			s.fail(err)
		}
	}
	responses := make([]any, len(entries))
	for i := range outcomes {
		outcomes[i].err = s.err
		responses[i] = &outcomes[i]
	}
	return responses
}

func (s *store[R]) apply(entries []*raft.Log, outcomes []outcome[R]) error {
	batch := s.db.NewIndexedBatch()
	defer batch.Close()
	at := s.at
	for i, entry := range entries {
		if entry.Type != raft.LogCommand || entry.Index <= at.applied {
			continue
		}
		var err error
		if outcomes[i].result, err = s.applyEntry(batch, &at, entry); err != nil {
			return fmt.Errorf("apply entry %d: %w", entry.Index, err)
		}
		at.applied = entry.Index
	}
	if at == s.at {
		return nil
	}
	if err := errors.Join(batch.Set([]byte(positionKey), at.encode(), nil), batch.Commit(pebble.NoSync)); err != nil {
		return fmt.Errorf("commit up to entry %d: %w", at.applied, err)
	}
	s.at = at
	s.format.Store(at.format)
	return nil
}

func (s *store[R]) applyEntry(batch *pebble.Batch, at *position, entry *raft.Log) (result R, err error) {
	format, n := binary.Uvarint(entry.Data[min(1, len(entry.Data)):])
	if n <= 0 {
		return result, errors.New("it has no format")
	}
	if err := s.understands(format); err != nil {
		return result, err
	}
	switch kind := entry.Data[0]; kind {
	case entryCommand:
		return s.machine.Apply(batch, entry.Index, entry.Data[1+n:])
	case entryFinalize:
		at.format = max(at.format, uint32(format))
		return result, nil
	default:
		return result, fmt.Errorf("its kind %d is unknown", kind)
	}
}

// Snapshot implements raft.FSM. Raft applies nothing while it runs.
func (s *store[R]) Snapshot() (raft.FSMSnapshot, error) {
	c := checkpoint(filepath.Join(s.dir, "checkpoint"))
	return c, s.view(func(pebble.Reader) error {
		if err := errors.Join(os.RemoveAll(string(c)), s.db.Flush()); err != nil {
			return err
		}
		if err := s.db.Checkpoint(string(c)); err != nil {
			return err
		}
		return disk.WriteFile(filepath.Join(string(c), positionFile), s.at.encode(), 0o600)
	})
}

// Restore implements raft.FSM.
func (s *store[R]) Restore(snapshot io.ReadCloser) error {
	incoming, outgoing := s.path()+".new", s.path()+".old"
	if err := errors.Join(os.RemoveAll(incoming), os.RemoveAll(outgoing)); err != nil {
		return err
	}
	if err := unpack(snapshot, incoming); err != nil {
		return err
	}
	s.scans.Lock()
	defer s.scans.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	// A crash between the renames leaves no store. The next start then finds
	// an empty one behind the snapshot, and restores again.
	err := s.db.Close()
	s.db = nil
	if err == nil {
		err = os.Rename(s.path(), outgoing)
	}
	if err == nil {
		err = disk.Rename(incoming, s.path())
	}
	if err == nil {
		err = s.open()
	}
	if err != nil {
		s.fail(fmt.Errorf("restore a snapshot: %w", err))
		return err
	}
	return os.RemoveAll(outgoing)
}
