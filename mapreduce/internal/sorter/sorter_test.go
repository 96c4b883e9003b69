package sorter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

type pair struct{ key, value string }

func byLength(key []byte, n int) int { return len(key) % n }

func concat(_, acc, value []byte) []byte { return append(acc, value...) }

// randomKey makes keys that tie, hold zero bytes and share long prefixes.
func randomKey(rng *rand.Rand) string {
	key := strings.Repeat("p", []int{0, 0, 0, 6, 7, 14, 150, 300}[rng.IntN(8)])
	for range rng.IntN(4) {
		key += "\x00a\xff"[rng.IntN(3):][:1]
	}
	return key
}

func drain(g *Groups) ([]pair, error) {
	var got []pair
	for key, ok := g.NextKey(); ok; key, ok = g.NextKey() {
		for value, ok := g.NextValue(); ok; value, ok = g.NextValue() {
			got = append(got, pair{string(key), string(value)})
		}
	}
	return got, g.Close()
}

// fold joins the values of each key, as the combiner may or may not have done.
func fold(pairs []pair) []pair {
	var folded []pair
	for _, p := range pairs {
		if n := len(folded); n > 0 && folded[n-1].key == p.key {
			folded[n-1].value += p.value
		} else {
			folded = append(folded, p)
		}
	}
	return folded
}

func TestSortSpillAndMerge(t *testing.T) {
	var spills int64
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		scratch := Scratch{Dir: t.TempDir(), FanIn: 2 + rng.IntN(3)}
		job := Job{Partitions: 1 + rng.IntN(3), Partition: byLength, Scratch: scratch}
		if seed%2 == 0 {
			job.Combine = concat
		}
		s := New([]int{8 << 10, 32 << 10, 1 << 20}[rng.IntN(3)])
		want := make([][]pair, job.Partitions)
		segments := make([][]Segment, job.Partitions)
		for task := range 1 + rng.IntN(6) {
			s.Reset(job)
			for i := range rng.IntN(1200) {
				p := pair{randomKey(rng), fmt.Sprint(task, i, "; and some more text")[:[]int{0, 1, 4, 8, 17}[rng.IntN(5)]]}
				s.Add([]byte(p.key + strings.Repeat("x", rng.IntN(20)))[:len(p.key)], []byte(p.value))
				part := byLength([]byte(p.key), job.Partitions)
				want[part] = append(want[part], p)
			}
			out := run{path: filepath.Join(scratch.Dir, fmt.Sprint("out", task))}
			var err error
			if out.ends, err = s.Finish(out.path); err != nil {
				t.Fatal(err)
			}
			_, spilled := s.Counts()
			spills += spilled
			for part := range segments {
				segments[part] = append(segments[part], out.segment(part))
			}
		}
		if left, _ := filepath.Glob(filepath.Join(scratch.Dir, "run-*")); len(left) > 0 {
			t.Fatalf("seed %d: spills were left: %v", seed, left)
		}
		for part, want := range want {
			g, err := Merge(segments[part], job.Combine, scratch)
			if err != nil {
				t.Fatal(err)
			}
			got, err := drain(g)
			slices.SortStableFunc(want, func(a, b pair) int { return cmp.Compare(a.key, b.key) })
			if job.Combine != nil {
				got, want = fold(got), fold(want)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("seed %d, partition %d: got %d records, %v; want %d others", seed, part, len(got), err, len(want))
			}
		}
	}
	if spills == 0 {
		t.Error("nothing was spilled")
	}
}

// A combiner that collects its values must neither copy a hot key's collection
// for each of them, nor make it larger than a record may be.
func TestHotKeyWithAGrowingCombiner(t *testing.T) {
	for _, c := range []struct{ memory, values, size int }{{4 << 20, 20_000, 8}, {1 << 20, 3000, 1000}} {
		var handled int
		combine := func(key, acc, value []byte) []byte {
			handled += len(acc)
			return concat(key, acc, value)
		}
		scratch := Scratch{Dir: t.TempDir(), FanIn: 8}
		s := New(c.memory)
		s.Reset(Job{Partitions: 1, Combine: combine, Scratch: scratch})
		var want strings.Builder
		for i := range c.values {
			value := fmt.Appendf(nil, "%0*d", c.size, i)
			s.Add([]byte("hot"), value)
			want.Write(value)
		}
		out := run{path: scratch.Dir + "/out"}
		var err error
		if out.ends, err = s.Finish(out.path); err != nil {
			t.Fatal(err)
		}
		g, err := Merge([]Segment{out.segment(0)}, combine, scratch)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := drain(g); err != nil || !slices.Equal(fold(got), []pair{{"hot", want.String()}}) {
			t.Errorf("%+v: the values are not those that were added: %v", c, err)
		}
		if each := handled / c.values; each > 8<<10 {
			t.Errorf("%+v: the combiner was handed %d bytes for each value", c, each)
		}
	}
}

type closer struct {
	io.Reader
	close func()
}

func (c closer) Close() error { c.close(); return nil }

func TestMergeHoldsFewLongRecordsAtOnce(t *testing.T) {
	scratch := Scratch{Dir: t.TempDir()}
	s := New(4 << 20)
	s.Reset(Job{Partitions: 1, Scratch: scratch})
	s.Add([]byte("short"), nil)
	s.Add(make([]byte, 1<<20), nil)
	if _, err := s.Finish(scratch.Dir + "/out"); err != nil || s.Widest() < 1<<20 {
		t.Fatalf("a run with a record of 1 MiB is %d bytes wide: %v", s.Widest(), err)
	}

	var reading, excess atomic.Int64
	segments := make([]Segment, 9)
	for i := range segments {
		var data bytes.Buffer
		w := newSegmentWriter(&data)
		w.writePair([]byte("key"), fmt.Append(nil, i))
		w.endSegment()
		w.flush()
		segments[i] = Segment{Widest: mergeBytes / 3, Open: func() (io.ReadCloser, int64, error) {
			if reading.Add(1) > 3 {
				excess.Add(1)
			}
			return closer{&data, func() { reading.Add(-1) }}, int64(data.Len()), nil
		}}
	}
	g, err := Merge(segments, nil, scratch)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := drain(g); err != nil || !slices.Equal(fold(got), []pair{{"key", "012345678"}}) || excess.Load() > 0 {
		t.Errorf("got %v, %v, with %d segments too many open", got, err, excess.Load())
	}
}

func TestDamageIsNoticed(t *testing.T) {
	dir := t.TempDir()
	s := New(1 << 20)
	s.Reset(Job{Partitions: 1, Scratch: Scratch{Dir: dir}})
	for i := range 10 {
		s.Add(fmt.Append(nil, "key", i), bytes.Repeat([]byte("v"), 20*i))
	}
	if _, err := s.Finish(dir + "/out"); err != nil {
		t.Fatal(err)
	}
	good, _ := os.ReadFile(dir + "/out")
	read := func(data []byte) error {
		g, err := open([]Segment{{Open: func() (io.ReadCloser, int64, error) {
			return io.NopCloser(bytes.NewReader(data)), int64(len(good)), nil
		}}})
		if err == nil {
			_, err = drain(g)
		}
		return err
	}
	if err := read(good); err != nil {
		t.Fatal(err)
	}
	for i := range good {
		bad := bytes.Clone(good)
		bad[i] ^= 0x81
		if err := read(bad); !errors.Is(err, ErrDamaged) {
			t.Fatalf("a change of byte %d gave %v", i, err)
		}
		if err := read(good[:i]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("a cut at byte %d gave %v", i, err)
		}
	}
}

func TestFailuresReachFinish(t *testing.T) {
	full := func(int) error { return errors.New("the disk is full") }
	for want, job := range map[string]Job{
		"larger than the limit": {Partitions: 1},
		"chose 7 of 2":          {Partitions: 2, Partition: func([]byte, int) int { return 7 }},
		"disk is full":          {Partitions: 1, Scratch: Scratch{Admit: full}},
	} {
		job.Scratch.Dir = t.TempDir()
		s := New(1 << 10)
		s.Reset(job)
		s.Add([]byte("a"), nil)
		s.Add(make([]byte, 2<<10), nil)
		if _, err := s.Finish(job.Scratch.Dir + "/out"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func benchmark(b *testing.B, job Job, keys []byte, size int, value []byte) {
	job.Partitions, job.Scratch.Dir = 8, b.TempDir()
	job.Partition = func(key []byte, n int) int { return int(key[0]) % n }
	s := New(256 << 20)
	for b.Loop() {
		s.Reset(job)
		for key := range slices.Chunk(keys, size) {
			s.Add(key, value)
		}
		if _, err := s.Finish(job.Scratch.Dir + "/out"); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(keys)/size), "ns/record")
}

func BenchmarkSort(b *testing.B) {
	keys := make([]byte, 1_300_000*100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(keys)
	benchmark(b, Job{}, keys, 100, nil)
}

func BenchmarkCombine(b *testing.B) {
	var keys []byte
	for range 16_000_000 {
		keys = binary.LittleEndian.AppendUint64(keys, rand.Uint64N(500_000))
	}
	add := func(_, acc, value []byte) []byte { acc[0] += value[0]; return acc }
	benchmark(b, Job{Combine: add}, keys, 8, make([]byte, 8))
}
