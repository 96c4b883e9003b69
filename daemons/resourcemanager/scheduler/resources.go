package scheduler

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Resources is an amount of memory and cores.
type Resources struct{ MemoryMiB, Cores int64 }

// Add returns the sum.
func (r Resources) Add(o Resources) Resources {
	return Resources{r.MemoryMiB + o.MemoryMiB, r.Cores + o.Cores}
}

func (r Resources) sub(o Resources) Resources {
	return Resources{r.MemoryMiB - o.MemoryMiB, r.Cores - o.Cores}
}

func (r Resources) within(o Resources) bool { return r.MemoryMiB <= o.MemoryMiB && r.Cores <= o.Cores }

func (r Resources) percent(p int64) Resources {
	return Resources{r.MemoryMiB * p / 100, r.Cores * p / 100}
}

// share returns the larger of r's two fractions of total.
func (r Resources) share(total Resources) float64 {
	memory := float64(r.MemoryMiB) / float64(max(total.MemoryMiB, 1))
	if cores := float64(r.Cores) / float64(max(total.Cores, 1)); cores > memory {
		return cores
	}
	return memory
}

func (r Resources) String() string {
	memory := fmt.Sprintf("%d MiB", r.MemoryMiB)
	if r.MemoryMiB >= 10<<10 && r.MemoryMiB < 1<<40 {
		memory = humanize.IBytes(uint64(r.MemoryMiB) << 20)
	}
	return memory + " and " + english.Plural(int(r.Cores), "core", "")
}
