package disk

import (
	"fmt"
	"syscall"
)

// Space is the part of a file system that blocks, scratch files and logs may use.
type Space struct {
	Capacity, Available uint64
}

// Room measures the file system that holds dir, less a reserve. The reserve
// keeps the masters able to write their logs, so that deleting always works.
// A small cluster has small log segments and needs less.
func Room(dir string, small bool) (Space, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return Space{}, fmt.Errorf("measure %s: %w", dir, err)
	}
	return lessReserve(stat.Blocks*uint64(stat.Bsize), stat.Bavail*uint64(stat.Bsize), small), nil
}

func lessReserve(size, free uint64, small bool) Space {
	reserve := min(max(size/20, 512<<20), 8<<30)
	if small {
		reserve = 128 << 20
	}
	return Space{Capacity: size - min(size, reserve), Available: free - min(free, reserve)}
}
