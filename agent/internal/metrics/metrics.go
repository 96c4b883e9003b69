// Package metrics samples a host's load for its heartbeats.
package metrics

import (
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/net"

	"github.com/howdah-project/howdah/internal/api"
)

// Sampler turns counters into rates since its last sample. The zero Sampler is
// ready to use.
type Sampler struct {
	at             time.Time
	received, sent uint64
}

// Sample measures the host and the file systems that hold the folders. What
// cannot be read stays zero: a heartbeat is worth sending without it.
func (s *Sampler) Sample(dirs []string) *api.HostMetrics {
	m := &api.HostMetrics{Cores: uint32(runtime.NumCPU()), Disks: disks(dirs)}
	if busy, err := cpu.Percent(0, false); err == nil && len(busy) == 1 {
		m.CpuPercent = busy[0]
	}
	if average, err := load.Avg(); err == nil {
		m.Load1 = average.Load1
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		m.MemoryBytes, m.MemoryUsedBytes = memory.Total, memory.Total-memory.Available
	}
	now := Sampler{at: time.Now()}
	links, _ := net.IOCounters(true)
	for _, link := range links {
		if !strings.HasPrefix(link.Name, "lo") {
			now.received += link.BytesRecv
			now.sent += link.BytesSent
		}
	}
	if !s.at.IsZero() && now.received >= s.received && now.sent >= s.sent {
		seconds := now.at.Sub(s.at).Seconds()
		m.ReceivedBytesPerSecond = float64(now.received-s.received) / seconds
		m.SentBytesPerSecond = float64(now.sent-s.sent) / seconds
	}
	*s = now
	return m
}

func disks(dirs []string) []*api.Disk {
	var found []*api.Disk
	var seen []syscall.Stat_t
	for _, dir := range dirs {
		var stat syscall.Stat_t
		if syscall.Stat(dir, &stat) != nil || slices.ContainsFunc(seen, func(s syscall.Stat_t) bool { return s.Dev == stat.Dev }) {
			continue
		}
		seen = append(seen, stat)
		if usage, err := disk.Usage(dir); err == nil {
			found = append(found, &api.Disk{Path: dir, SizeBytes: usage.Used + usage.Free, UsedBytes: usage.Used})
		}
	}
	return found
}
