package store

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

const (
	block = 1 << 30

	gone    = storagepb.ReplicaState_REPLICA_STATE_GONE
	good    = storagepb.ReplicaState_REPLICA_STATE_FINALIZED
	partial = storagepb.ReplicaState_REPLICA_STATE_WRITING
	corrupt = storagepb.ReplicaState_REPLICA_STATE_CORRUPT
)

var (
	sum   = transfer.DefaultChecksum()
	owner = Owner{"cluster", "host"}
	text  = bytes.Repeat([]byte("0123456789"), 200)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, fsys FS, dirs ...string) *Store {
	s, err := (&Disks{dirs: dirs, owner: owner, small: true}).Open("pool", fsys, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func packet(offset int, data []byte) *transfer.Packet {
	p := transfer.NewPacket(sum, int64(offset), len(data))
	p.Data = append(p.Data, data...)
	p.Seal(sum)
	return p
}

func contentOf(t *testing.T, f *Reader) (data []byte) {
	t.Helper()
	defer f.Close()
	must(t, f.Each(func(p *transfer.Packet) error {
		data = append(data, p.Data...)
		p.Release()
		return nil
	}))
	return data
}

func readAll(t *testing.T, s *Store) []byte {
	t.Helper()
	f, err := s.Read(block, 0)
	must(t, err)
	return contentOf(t, f)
}

// begin writes the start of text under stamp 5. The writer closes when it is stopped.
func begin(t *testing.T, s *Store, length int) (w *Writer) {
	w, err := s.Create(block, 5, sum, func() { w.Close() })
	must(t, err)
	t.Cleanup(w.Close)
	must(t, w.Write(packet(0, text[:length]), sum))
	return w
}

func row(stamp, length uint64, state storagepb.ReplicaState) storagepb.Replica {
	return storagepb.Replica{Block: block, Stamp: stamp, Length: length, State: state}
}

func wantNews(t *testing.T, f *Feed, want ...storagepb.Replica) {
	t.Helper()
	var got []storagepb.Replica
	for _, page := range f.News() {
		rows, err := page.Rows()
		must(t, err)
		got = slices.AppendSeq(got, rows)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the news is %v, want %v", got, want)
	}
}

func files(t *testing.T, dir string) (names []string) {
	must(t, filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			names = append(names, e.Name())
		}
		return err
	}))
	return names
}

// Later releases must read this.
func TestFormat(t *testing.T) {
	dir := t.TempDir()
	disks, err := Claim([]string{dir}, owner, true)
	must(t, err)
	defer disks.Close()
	s := open(t, OS{}, dir)
	must(t, errors.Join(begin(t, s, 10).Finish(), s.Fence(3, func() {})))
	for path, want := range map[string]string{
		"howdah-data.json":                       "{\n  \"format\": 1,\n  \"cluster\": \"cluster\",\n  \"host\": \"host\"\n}\n",
		"cluster/pool/term":                      "3\n",
		"cluster/pool/000/blk_1073741824":        "0123456789",
		"cluster/pool/000/blk_1073741824_5.meta": "\x00\x01\x02\x00\x00\x02\x00\x28\x0c\x06\x9e",
	} {
		if got, err := os.ReadFile(filepath.Join(dir, path)); string(got) != want {
			t.Errorf("%s holds %q: %v", path, got, err)
		}
	}
}

func TestForeignFoldersAreRefusedUntouched(t *testing.T) {
	taken, fresh, newer := t.TempDir(), t.TempDir(), t.TempDir()
	disks, err := Claim([]string{taken}, owner, true)
	must(t, err)
	if _, err := Claim([]string{taken}, owner, true); !errors.Is(err, disk.ErrLocked) {
		t.Errorf("a second claim: %v", err)
	}
	disks.Close()
	must(t, os.WriteFile(filepath.Join(newer, labelName), []byte(`{"format": 2}`), 0o600))
	for _, tc := range []struct {
		dir   string
		owner Owner
		want  string
	}{
		{taken, Owner{"other", "host"}, "another cluster"},
		{taken, Owner{"cluster", "other"}, "another host"},
		{newer, owner, "format 2"},
		{fresh + "/.", owner, "one and the same"},
		{fresh + "/none", owner, "/none is missing: mount its disk, or make the folder if the disk was replaced"},
	} {
		if _, err := Claim([]string{fresh, tc.dir}, tc.owner, true); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
	if len(files(t, fresh)) != 0 || len(files(t, newer)) != 1 {
		t.Errorf("files were added: %v, %v", files(t, fresh), files(t, newer))
	}
	if _, err := disks.Open("../escape", OS{}, slog.Default()); err == nil {
		t.Error("a block pool left its folder")
	}
}

func TestAReaderSeesOneMoment(t *testing.T) {
	s := open(t, OS{}, t.TempDir())
	w := begin(t, s, 700)
	s.Acknowledge(block, 5, 600)
	s.Acknowledge(block, 4, 700) // from a pipeline that is no more
	if n, err := s.Visible(block, 5); n != 600 {
		t.Errorf("%d bytes are visible: %v", n, err)
	}
	f, err := s.Read(block, 5)
	must(t, err)
	must(t, w.Write(packet(512, text[512:]), sum))
	if !bytes.Equal(contentOf(t, f), text[:700]) {
		t.Error("the reader saw later bytes")
	}
	if _, err := s.Read(block, 6); !errors.Is(err, ErrNotFound) {
		t.Errorf("a stale replica: %v", err)
	}
}

func TestBadPacketsAreNotStored(t *testing.T) {
	s := open(t, OS{}, t.TempDir())
	w := begin(t, s, 512)
	damaged := packet(512, text[512:])
	damaged.Data[1000] ^= 1
	if !errors.Is(w.Write(damaged, sum), transfer.ErrChecksum) || w.Write(packet(1024, text), sum) == nil || len(readAll(t, s)) != 512 {
		t.Error("a damaged packet, or one beyond the end, was taken")
	}
}

func TestOnlyARightfulWriterStopsAnother(t *testing.T) {
	s := open(t, OS{}, t.TempDir())
	old := begin(t, s, 700)
	if _, err := s.Create(block, 5, sum, nil); !errors.Is(err, ErrExists) {
		t.Errorf("a second creation: %v", err)
	}
	for _, at := range []Resumption{{6, 7, 0, 700}, {4, 4, 0, 700}, {5, 5, 0, 700}, {5, 6, 701, 800}, {5, 6, 0, 699}} {
		if _, err := s.Resume(block, at, nil); err == nil || old.closed {
			t.Fatalf("%+v: %v", at, err)
		}
	}
	w, err := s.Resume(block, Resumption{5, 6, 512, 2000}, nil)
	must(t, err)
	must(t, errors.Join(w.Write(packet(512, text[512:]), sum), w.Finish()))
	if !old.closed || !bytes.Equal(readAll(t, s), text) {
		t.Error("the write did not go on")
	}
}

func TestRecovery(t *testing.T) {
	s := open(t, OS{}, t.TempDir())
	feed := s.Subscribe()
	old := begin(t, s, 700)
	if got, err := s.Freeze(block, 8); got != row(5, 700, partial) || !old.closed {
		t.Fatalf("froze %v: %v", got, err)
	}
	_, resumed := s.Resume(block, Resumption{5, 7, 0, 700}, nil)
	_, older := s.Freeze(block, 7)
	_, _ = s.Freeze(block+1, 8)
	_, late := s.Create(block+1, 5, sum, nil)
	if i := slices.Index([]error{resumed, older, late, s.Seal(block, 7, 10), s.Seal(block, 8, 701)}, nil); i >= 0 {
		t.Errorf("step %d was allowed", i)
	}
	must(t, s.Seal(block, 8, 600))
	wantNews(t, feed, row(8, 600, good))
	if !bytes.Equal(readAll(t, s), text[:600]) {
		t.Error("the content changed")
	}
}

func TestRotIsNeverBlessed(t *testing.T) {
	for name, touch := range map[string]func(*Store){
		"append": func(s *Store) {
			w, err := s.Resume(block, Resumption{5, 6, 700, 700}, nil)
			must(t, err)
			must(t, errors.Join(w.Write(packet(512, text[512:]), sum), w.Finish()))
		},
		"truncate": func(s *Store) {
			_, _ = s.Freeze(block, 6)
			_ = s.Seal(block, 6, 650)
		},
	} {
		s := open(t, OS{}, t.TempDir())
		must(t, begin(t, s, 700).Finish())
		must(t, os.WriteFile(s.volumes[0].dataPath(block), slices.Concat(text[:600], []byte("x"), text[601:700]), 0o600))
		touch(s)
		if must(t, s.Verify(t.Context(), block)); !s.get(block).corrupt {
			t.Errorf("the damage is hidden after the %s", name)
		}
	}
}

func TestDeleteNeedsAnExactMatch(t *testing.T) {
	dir := t.TempDir()
	s := open(t, OS{}, dir)
	must(t, begin(t, s, 700).Finish())
	feed := s.Subscribe()
	must(t, s.Verify(t.Context(), block))
	wantNews(t, feed)
	for _, other := range []storagepb.Replica{row(4, 700, good), row(5, 699, good), row(5, 700, corrupt)} {
		s.Delete(slices.Values([]storagepb.Replica{other}))
		wantNews(t, feed, row(5, 700, good))
	}
	s.Delete(slices.Values([]storagepb.Replica{row(5, 700, good)}))
	wantNews(t, feed, row(0, 0, gone))

	w := begin(t, s, 700) // It waits for the old files to go.
	s.Purge([]uint64{block, block + 1})
	wantNews(t, feed, row(0, 0, gone))
	if s.Close(); !w.closed || len(files(t, dir)) > 0 || s.Used() != 0 {
		t.Errorf("%v are left, and %d bytes used", files(t, dir), s.Used())
	}
}

func TestACopyReplacesOnlyWhatIsWorse(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	s := open(t, OS{}, dirs...)
	must(t, begin(t, s, 700).Finish())
	feed := s.Subscribe()
	if _, err := s.Receive(block, 5, sum, true); !errors.Is(err, ErrExists) {
		t.Errorf("a copy with the same stamp: %v", err)
	}
	for _, finish := range []bool{false, true} {
		w, err := s.Receive(block, 6, sum, true)
		must(t, err)
		must(t, w.Write(packet(0, text), sum))
		if wantNews(t, feed); len(readAll(t, s)) != 700 {
			t.Error("an unfinished copy shows")
		}
		if finish {
			must(t, w.Finish())
		}
		w.Close()
	}
	wantNews(t, feed, row(6, 2000, good))
	if left := append(files(t, dirs[0]), files(t, dirs[1])...); len(left) != 2 || !bytes.Equal(readAll(t, open(t, OS{}, dirs...)), text) {
		t.Errorf("the disks hold %v", left)
	}
}

func TestDataWithoutCRCsIsKept(t *testing.T) {
	dir := t.TempDir()
	s := open(t, OS{}, dir)
	must(t, begin(t, s, 700).Finish())
	must(t, os.Remove(s.volumes[0].metaPath(block, s.get(block))))
	if got := open(t, OS{}, dir).get(block).row(block); got != row(0, 700, corrupt) || len(files(t, dir)) != 1 {
		t.Errorf("found %v in %v", got, files(t, dir))
	}
}

func TestOfTwoReplicasOnlyAStaleOneIsRemoved(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	var s *Store
	for _, dir := range dirs {
		s = open(t, OS{}, dir)
		must(t, begin(t, s, 700).Finish())
	}
	if open(t, OS{}, dirs...); len(files(t, dirs[0])) != 2 || len(files(t, dirs[1])) != 2 {
		t.Error("one of two equal replicas was removed")
	}
	_, _ = s.Freeze(block, 6)
	must(t, s.Seal(block, 6, 600))
	if got := open(t, OS{}, dirs...).get(block).row(block); got != row(6, 600, good) || len(files(t, dirs[0])) != 0 {
		t.Errorf("found %v, and left %v", got, files(t, dirs[0]))
	}
}

type failingSync struct{ FS }

type unsyncable struct{ File }

func (f failingSync) Open(path string, flag int) (File, error) {
	file, err := f.FS.Open(path, flag)
	return unsyncable{file}, err
}

func (unsyncable) Sync() error { return syscall.EIO }

func TestAFailedSyncCondemnsTheReplica(t *testing.T) {
	s := open(t, failingSync{OS{}}, t.TempDir())
	feed := s.Subscribe()
	if err := begin(t, s, 700).Finish(); !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v", err)
	}
	wantNews(t, feed, row(5, 700, corrupt))
}

func TestTheTermOutlivesARestart(t *testing.T) {
	dir := t.TempDir()
	must(t, open(t, OS{}, dir).Fence(7, func() {}))
	s, ran := open(t, OS{}, t.TempDir(), dir), 0
	if s.Fence(6, func() { ran += 10 }) == nil || s.Fence(7, func() { ran++ }) != nil || ran != 1 {
		t.Errorf("the orders that ran add up to %d", ran)
	}
}

func TestADiskThatCannotStoreTheTermIsStillEmptied(t *testing.T) {
	dir := t.TempDir()
	s := open(t, OS{}, dir)
	obstacle := filepath.Join(dir, "cluster/pool/term")
	must(t, errors.Join(begin(t, s, 10).Finish(), os.Mkdir(obstacle, 0o700)))
	must(t, s.Fence(7, func() { s.Purge([]uint64{block}) }))
	if s.Used() != 0 || s.Term() != 0 {
		t.Errorf("%d bytes are in use, and term %d is promised", s.Used(), s.Term())
	}
	must(t, errors.Join(os.Remove(obstacle), s.Fence(7, func() {})))
	if s.Term() != 7 {
		t.Errorf("with room again, the term is %d", s.Term())
	}
}

func TestInventoryComesInPages(t *testing.T) {
	s := open(t, OS{}, t.TempDir())
	for i := range uint64(storagepb.MaxRows + 1) {
		s.adopt(i, replica{phase: finalized})
	}
	feed := s.Subscribe()
	first, firstEnds := feed.Inventory()
	second, secondEnds := feed.Inventory()
	if first.Len() != storagepb.MaxRows || firstEnds || second.Len() != 1 || !secondEnds || slices.Contains(first.Blocks, second.Blocks[0]) {
		t.Errorf("pages of %d and %d", first.Len(), second.Len())
	}
}
