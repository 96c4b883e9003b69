package store

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A forgetful file system knows what is durable, and can show what a loss of
// power might leave. It syncs nothing for real.
type forgetful struct {
	rng *rand.Rand
	// step is called before each change.
	step func()
	// names holds the files as they are. history holds, for each folder, its
	// states since the last sync, any of which a crash may leave.
	names   map[string]*inode
	history map[string][]map[string]*inode
}

type inode struct{ now, durable []byte }

type forgetfulFile struct {
	File
	fs *forgetful
	*inode
}

func (f *forgetful) changed(path string) {
	dir := filepath.Dir(path)
	if f.history[dir] == nil {
		f.history[dir] = append(f.history[dir], nil)
	}
	state := maps.Clone(f.names)
	maps.DeleteFunc(state, func(path string, _ *inode) bool { return filepath.Dir(path) != dir })
	f.history[dir] = append(f.history[dir], state)
}

func (f *forgetful) Open(path string, flag int) (File, error) {
	f.step()
	file, err := OS{}.Open(path, flag)
	if err == nil && f.names[path] == nil {
		f.names[path] = new(inode)
		f.changed(path)
	}
	return forgetfulFile{file, f, f.names[path]}, err
}

func (f *forgetful) Rename(from, to string) error {
	f.step()
	f.names[to] = f.names[from]
	delete(f.names, from)
	f.changed(from)
	f.changed(to)
	return os.Rename(from, to)
}

func (f *forgetful) Remove(path string) error {
	f.step()
	delete(f.names, path)
	f.changed(path)
	return os.Remove(path)
}

func (f *forgetful) SyncDir(path string) error {
	f.step()
	if states := f.history[path]; states != nil {
		f.history[path] = states[len(states)-1:]
	}
	return nil
}

func resized(b []byte, size int) []byte { return append(b, make([]byte, size)...)[:size] }

func (f forgetfulFile) WriteAt(p []byte, offset int64) (int, error) {
	f.fs.step()
	f.now = resized(f.now, max(len(f.now), int(offset)+len(p)))
	copy(f.now[offset:], p)
	return f.File.WriteAt(p, offset)
}

func (f forgetfulFile) Truncate(size int64) error {
	f.fs.step()
	f.now = resized(f.now, int(size))
	return f.File.Truncate(size)
}

func (f forgetfulFile) Sync() error {
	f.fs.step()
	f.durable = slices.Clone(f.now)
	return nil
}

func (forgetfulFile) WriteBack() {}

// crash writes into another folder what might be left of the one at root. A
// file has its old or its new size, and each sector its old or its new content.
func (f *forgetful) crash(t *testing.T, root, into string) {
	for _, dir := range slices.Sorted(maps.Keys(f.history)) {
		state := f.history[dir][f.rng.IntN(len(f.history[dir]))]
		for _, path := range slices.Sorted(maps.Keys(state)) {
			versions := [][]byte{state[path].durable, state[path].now}
			content := make([]byte, len(versions[f.rng.IntN(2)]))
			for at := 0; at < len(content); at += 512 {
				if v := versions[f.rng.IntN(2)]; at < len(v) {
					copy(content[at:min(at+512, len(content))], v[at:])
				}
			}
			target := into + path[len(root):]
			must(t, os.MkdirAll(filepath.Dir(target), 0o700))
			must(t, os.WriteFile(target, content, 0o600))
		}
	}
}

// A life is a random history of one replica, with what has been promised of it.
type life struct {
	t     *testing.T
	rng   *rand.Rand
	s     *Store
	w     *Writer
	stamp uint64
	data  []byte
	// The first promised bytes are durable. If final, so is being finalized.
	promised int
	final    bool
}

func (l *life) next() {
	var err error
	switch n := l.rng.IntN(10); {
	case l.w == nil && l.stamp == 0:
		l.stamp = 1
		if n < 8 {
			l.w, err = l.s.Create(block, l.stamp, sum, nil)
			break
		}
		l.w, err = l.s.Receive(block, l.stamp, sum, true)
		must(l.t, err)
		l.grow()
		l.finish()
	case l.w == nil && n < 6:
		l.stamp, l.final = l.stamp+1, false
		l.w, err = l.s.Resume(block, Resumption{l.stamp - 1, l.stamp, int64(len(l.data)), int64(len(l.data))}, nil)
	case l.w == nil:
		length := len(l.data) - l.rng.IntN(len(l.data)+1)*l.rng.IntN(2)
		l.stamp, l.final, l.promised = l.stamp+1, false, min(l.promised, length)
		_, err = l.s.Freeze(block, l.stamp)
		must(l.t, err)
		err = l.s.Seal(block, l.stamp, int64(length))
		l.data, l.promised, l.final = l.data[:length], length, true
	case n < 5:
		l.grow()
	case n < 8:
		err = l.w.Sync()
		l.promised = len(l.data)
	case n < 9:
		l.finish()
	default:
		l.w.Close()
		l.w = nil
	}
	must(l.t, err)
}

// grow sends the partly filled chunk again, as Java does, or goes on within it.
func (l *life) grow() {
	offset := len(l.data)
	for range 1 + l.rng.IntN(1<<l.rng.IntN(12)) {
		l.data = append(l.data, byte(l.rng.Uint32()))
	}
	offset -= offset % 512 * l.rng.IntN(2)
	must(l.t, l.w.Write(packet(offset, l.data[offset:]), sum))
}

func (l *life) finish() {
	must(l.t, l.w.Finish())
	l.w, l.promised, l.final = nil, len(l.data), true
}

// check opens what a crash has left.
func (l *life) check(dir string) {
	s := open(l.t, OS{}, dir)
	r := s.get(block)
	if l.promised == 0 && !l.final && (!r.exists() || r.corrupt) {
		return
	}
	if !r.exists() || r.corrupt || l.final && (r.phase != finalized || r.stamp != l.stamp || int(r.length) != l.promised) {
		l.t.Fatalf("promised %d bytes, final %t; found %+v", l.promised, l.final, r)
	}
	got := readAll(l.t, s)
	if len(got) < l.promised || !bytes.HasPrefix(l.data, got) {
		l.t.Fatalf("promised %d of %d bytes; found %d, or other ones", l.promised, len(l.data), len(got))
	}
}

func TestACrashAtAnyStepKeepsWhatWasPromised(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			root, wreck, rng := t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(seed, 0))
			fsys := &forgetful{rng: rng, names: map[string]*inode{}, history: map[string][]map[string]*inode{}}
			l := &life{t: t, rng: rng, s: open(t, fsys, root)}
			fsys.step = func() {
				must(t, os.RemoveAll(wreck+l.s.volumes[0].folder(block)[len(root):]))
				fsys.crash(t, root, wreck)
				l.check(wreck)
			}
			for range 20 {
				l.next()
				fsys.step()
			}
			if l.w != nil {
				l.w.Close()
			}
		})
	}
}
