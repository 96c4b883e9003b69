package nodemanager

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"

	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/yarn"
)

// usage is what is remembered between two measurements of a container.
type usage struct {
	session int // of all its processes; 0 until it is known
	sample
	wasOver bool
}

type sample struct {
	at         time.Time
	memory     uint64
	cpuSeconds float64
}

// measure updates the containers' usage, and stops those over their memory.
func (m *manager) measure() {
	samples := map[int]*sample{}
	m.mu.Lock()
	for _, c := range m.containers {
		if c.usage.session != 0 && c.record.Status.Exit == nil {
			samples[c.usage.session] = &sample{at: time.Now()}
		}
	}
	m.mu.Unlock()
	if len(samples) == 0 {
		return
	}
	if err := sampleSessions(samples); err != nil {
		m.env.Log.Warn("cannot measure the containers", "error", err)
		return
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.containers {
		now, status := samples[c.usage.session], c.record.Status
		if now == nil {
			continue
		}
		if last := c.usage.sample; !last.at.IsZero() {
			status.UsedCores = max(now.cpuSeconds-last.cpuSeconds, 0) / now.at.Sub(last.at).Seconds()
		}
		status.UsedMemoryBytes = now.memory
		limit := uint64(status.Resource.GetMemory()) << 20
		// Between fork and exec a process counts twice, so one reading is not enough.
		if now.memory > 2*limit || now.memory > limit && c.usage.wasOver {
			m.stop(c, &computepb.ContainerExit{
				Status:      yarn.ExitOverMemory,
				Diagnostics: fmt.Sprintf("it used %s of memory, and was granted %s", humanize.IBytes(now.memory), humanize.IBytes(limit)),
			})
		}
		c.usage.sample, c.usage.wasOver = *now, now.memory > limit
	}
}

// sampleSessions adds each process to its session's sample. Processes may end meanwhile.
func sampleSessions(samples map[int]*sample) error {
	pids, err := process.Pids()
	for _, pid := range pids {
		session, err := unix.Getsid(int(pid))
		s, p := samples[session], process.Process{Pid: pid}
		if err != nil || s == nil {
			continue
		}
		if memory, err := p.MemoryInfo(); err == nil {
			s.memory += memory.RSS
		}
		if times, err := p.Times(); err == nil {
			s.cpuSeconds += times.User + times.System
		}
	}
	return err
}
