package worker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/mapreduce/internal/sorter"
)

// roomStep is how much is written between two looks at the disk's free space.
const roomStep = 16 << 20

// scratch is the application's local folders on this node.
type scratch struct {
	dirs  []string
	small bool
}

func scratchFromEnvironment() scratch {
	// The paths are absolute, and may hold commas of their own.
	dirs := strings.Split(strings.ReplaceAll(os.Getenv("LOCAL_DIRS"), ",/", "\x00/"), "\x00")
	return scratch{dirs: dirs, small: os.Getenv(yarn.EnvSmall) != ""}
}

// pick returns a folder, at random in proportion to its room.
func (s scratch) pick() string {
	picked := s.dirs[0]
	var total uint64
	for _, dir := range s.dirs {
		if room, err := disk.Room(dir, s.small); err == nil && room.Available > 0 {
			if total += room.Available; rand.Uint64N(total) < room.Available {
				picked = dir
			}
		}
	}
	return picked
}

// spills makes a folder for an attempt's runs, which the caller removes.
func (s scratch) spills(local string, t *Task) (sorter.Scratch, error) {
	dir := filepath.Join(local, t.Assignment.Name)
	var allowance int
	admit := func(n int) error {
		t.Touch()
		if allowance -= n; allowance >= 0 {
			return nil
		}
		room, err := disk.Room(dir, s.small)
		if err == nil && room.Available < uint64(n+roomStep) {
			err = errors.New("it is full, apart from its reserve")
		}
		if err != nil {
			return fmt.Errorf("the disk of %s: %w", local, err)
		}
		allowance = roomStep
		return nil
	}
	return sorter.Scratch{Dir: dir, Admit: admit}, os.Mkdir(dir, 0o770)
}
