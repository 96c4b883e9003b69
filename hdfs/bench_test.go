package hdfs_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
)

// BenchmarkClient has the client and all daemons in one process, which suits a profile.
func BenchmarkClient(b *testing.B) {
	for _, encrypt := range []bool{false, true} {
		b.Run(fmt.Sprint("encrypt=", encrypt), func(b *testing.B) {
			benchmark(b, start(b, 3, func(s *api.Spec) { s.Security.Encrypt = encrypt }))
		})
	}
}

func benchmark(b *testing.B, c *cluster) {
	large, small := content(256<<20), content(4<<10)
	options := hdfs.CreateOptions{Overwrite: true, BlockSize: 128 << 20}
	must(b, c.WriteFile(c.ctx, "/large", large, options))
	must(b, c.WriteFile(c.ctx, "/small", small, options))
	concurrently := func(name string, op func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(16)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := op(); err != nil {
						b.Error(err)
						return
					}
				}
			})
		})
	}
	b.Run("write", func(b *testing.B) {
		b.SetBytes(int64(len(large)))
		for b.Loop() {
			must(b, c.WriteFile(c.ctx, "/large", large, options))
		}
	})
	f, err := c.Open(c.ctx, "/large")
	must(b, err)
	defer f.Close()
	b.Run("read", func(b *testing.B) {
		b.SetBytes(f.Size())
		for b.Loop() {
			_, _ = f.Seek(0, io.SeekStart)
			must(b, errOf(f.WriteTo(io.Discard)))
		}
	})
	b.Run("scattered", func(b *testing.B) {
		buffer := make([]byte, len(small))
		for b.Loop() {
			must(b, errOf(f.ReadAt(buffer, rand.Int64N(f.Size()-int64(len(buffer))))))
		}
	})
	var files atomic.Int64
	concurrently("write-small", func() error { return c.WriteFile(c.ctx, fmt.Sprint("/many/", files.Add(1)), small, options) })
	concurrently("read-small", func() error { return errOf(c.ReadFile(c.ctx, "/small")) })
	concurrently("stat", func() error { return errOf(c.Stat(c.ctx, "/small")) })
}
