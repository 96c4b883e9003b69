package hdfs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
)

func TestRoundTrips(t *testing.T) {
	c := start(t, 3)
	for _, size := range []int{0, 1, 511, 512, 513, 64 << 10, 512<<10 + 1, blockSize, blockSize + 1, 3*blockSize + 700} {
		name, want := fmt.Sprint("/sizes/", size), content(size)
		w := c.create(name, smallBlocks)
		if n, err := w.ReadFrom(iotest.HalfReader(bytes.NewReader(want))); n != int64(size) || err != nil {
			t.Fatal(n, err)
		}
		must(t, w.Close())
		if got := len(c.blocks(name)); got != (size+blockSize-1)/blockSize {
			t.Errorf("%s has %d blocks", name, got)
		}
		c.awaitReplicas(name, want, 3)

		f, err := c.Open(c.ctx, name)
		must(t, err)
		var got bytes.Buffer
		if _, err := f.WriteTo(&got); err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Errorf("%s: copied %d bytes, %v", name, got.Len(), err)
		}
		if size <= 513 { // It reads byte by byte.
			_, _ = f.Seek(0, io.SeekStart)
			must(t, iotest.TestReader(f, want))
		}
		must(t, f.Close())
	}

	must(t, c.RemoveAll(c.ctx, "/sizes"))
	daemontest.Eventually(t, "the space to be freed", func() bool {
		status, err := c.Status(c.ctx)
		return err == nil && status.Used == 0 && status.Capacity > 0
	})
}

func TestScatteredReads(t *testing.T) {
	c := start(t, 1)
	want := content(2*blockSize + 777)
	must(t, c.WriteFile(c.ctx, "/f", want, smallBlocks))
	f, err := c.Open(c.ctx, "/f")
	must(t, err)
	defer f.Close()

	var readers errgroup.Group
	for seed := range uint64(4) {
		readers.Go(func() error {
			rng := rand.New(rand.NewPCG(seed, 0))
			for range 100 {
				// Near the edges of blocks and of the file.
				offset := max(0, rng.IntN(3)*blockSize+rng.IntN(3000)-1500)
				got := make([]byte, 1+rng.IntN(1<<rng.IntN(21)))
				part := want[min(offset, len(want)):min(offset+len(got), len(want))]
				n, err := f.ReadAt(got, int64(offset))
				if seed == 0 {
					_, _ = f.Seek(int64(offset), io.SeekStart)
					clear(got)
					n, err = io.ReadFull(f, got)
				}
				if !bytes.Equal(got[:n], part) || (err == nil) != (n == len(got)) {
					return fmt.Errorf("%d bytes at %d: got %d, %w", len(got), offset, n, err)
				}
			}
			return nil
		})
	}
	must(t, readers.Wait())
}

func TestFlushAppendAndTruncate(t *testing.T) {
	c := start(t, 3)
	want := content(3 * blockSize)
	w := c.create("/log", smallBlocks)
	at := 0
	for i, end := range []int{0, 10, 20, 600, 1024, 1024, blockSize - 1, blockSize, blockSize + 300} {
		c.write(w, want[at:end])
		if at = end; i%2 == 0 {
			must(t, w.Flush())
		} else {
			must(t, w.Sync())
			if info, err := c.Stat(c.ctx, "/log"); err != nil || info.Size() != int64(end) {
				t.Fatalf("after a sync at %d, the size is %d: %v", end, info.Size(), err)
			}
		}
		c.wantContent("/log", want[:end])
	}
	if _, err := c.Append(c.ctx, "/log"); err == nil {
		t.Fatal("a second writer was let in")
	}
	must(t, w.Close())
	if _, err := w.Write(want); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("write after close: %v", err)
	}

	appendUpTo := func(end int) {
		t.Helper()
		w, err := c.Append(c.ctx, "/log")
		must(t, err)
		c.wantContent("/log", want[:at])
		c.write(w, want[at:end])
		must(t, w.Close())
		at = end
		c.wantContent("/log", want[:end])
	}
	for _, end := range []int{at, at + 1, at + 5000, 2 * blockSize, 2 * blockSize, 2*blockSize + 9} {
		appendUpTo(end)
	}
	for _, at = range []int{2 * blockSize, blockSize + 700, 100} {
		must(t, c.Truncate(c.ctx, "/log", int64(at)))
		c.wantContent("/log", want[:at])
	}
	appendUpTo(len(want))
	c.awaitReplicas("/log", want, 3)

	must(t, c.WriteFile(c.ctx, "/same", want, smallBlocks))
	must(t, c.WriteFile(c.ctx, "/other", want[1:], smallBlocks))
	var sums []string
	for _, name := range []string{"/log", "/same", "/other"} {
		sum, err := c.Checksum(c.ctx, name)
		must(t, err)
		sums = append(sums, fmt.Sprintf("%s %x", sum.Algorithm, sum.Bytes))
	}
	if sums[0] != sums[1] || sums[1] == sums[2] || !strings.HasPrefix(sums[0], "MD5-of-2048MD5-of-512CRC32C ") {
		t.Errorf("checksums: %q", sums)
	}
}

func TestAReaderNeverMixesTwoFiles(t *testing.T) {
	c := start(t, 1)
	must(t, c.WriteFile(c.ctx, "/f", content(2*blockSize), smallBlocks))
	old := c.blocks("/f")
	f, err := c.Open(c.ctx, "/f")
	must(t, err)
	defer f.Close()
	must(t, c.WriteFile(c.ctx, "/f", content(2*blockSize+1), hdfs.CreateOptions{Overwrite: true, BlockSize: blockSize}))
	daemontest.Eventually(t, "the old blocks to go", func() bool { return len(c.dataFiles(old[0])) == 0 })
	if n, err := f.Read(make([]byte, 10)); !errors.Is(err, hdfs.ErrChanged) {
		t.Errorf("read %d bytes, %v", n, err)
	}
}

func TestAReaderNeverMixesInWhatFollowedATruncation(t *testing.T) {
	c := start(t, 1)
	must(t, c.WriteFile(c.ctx, "/f", content(2*blockSize), smallBlocks))
	old := c.blocks("/f")
	f, err := c.Open(c.ctx, "/f")
	must(t, err)
	defer f.Close()
	must(t, c.Truncate(c.ctx, "/f", blockSize))
	w, err := c.Append(c.ctx, "/f")
	must(t, err)
	c.write(w, content(blockSize))
	must(t, w.Close())
	daemontest.Eventually(t, "the old block to go", func() bool { return len(c.dataFiles(old[1])) == 0 })
	if n, err := f.ReadAt(make([]byte, 10), blockSize); !errors.Is(err, hdfs.ErrChanged) {
		t.Errorf("read %d bytes, %v", n, err)
	}
}

func TestStreamsEndWithTheirContext(t *testing.T) {
	c := start(t, 1)
	must(t, c.WriteFile(c.ctx, "/f", content(10), smallBlocks))
	ctx, cancel := context.WithCancel(c.ctx)
	f, err := c.Open(ctx, "/f")
	must(t, err)
	defer f.Close()
	w, err := c.Create(ctx, "/g", smallBlocks)
	must(t, err)
	c.write(w, content(10))
	must(t, w.Flush())
	cancel()
	if _, err := io.ReadAll(f); !errors.Is(err, context.Canceled) {
		t.Errorf("read: %v", err)
	}
	if err := w.Close(); !errors.Is(err, context.Canceled) {
		t.Errorf("close: %v", err)
	}
}

func TestEncryption(t *testing.T) {
	c := start(t, 3, encrypted)
	hadoopWay := c.config(daemontest.Admin)
	hadoopWay.CA = nil
	unaware := hadoopWay
	unaware.Encrypt = false
	want := content(blockSize + 5)
	for name, client := range map[string]*hdfs.Client{"/tls": c.Client, "/sasl": c.connect(hadoopWay), "/unaware": c.connect(unaware)} {
		c.Client = client
		w := c.create(name, smallBlocks)
		c.write(w, want)
		must(t, w.Flush())
		c.wantContent(name, want)
		must(t, w.Close())
		c.awaitReplicas(name, want, 3)
	}
}
