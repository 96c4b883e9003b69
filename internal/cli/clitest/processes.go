package clitest

import (
	"strings"

	"github.com/shirou/gopsutil/v3/process"
)

// Process is a running process.
type Process struct {
	PID, UID     int
	Command, Dir string
}

// ProcessesIn returns the processes that name a folder or work in it. Every
// agent, daemon and container does one or the other with its host's dir.
func (o *Operator) ProcessesIn(dir string) []Process {
	o.T.Helper()
	all, err := process.Processes()
	o.Check(err)
	var found []Process
	for _, p := range all {
		// These are empty for a process that has ended.
		command, _ := p.Cmdline()
		cwd, _ := p.Cwd()
		uids, _ := p.Uids()
		if command != "" && len(uids) > 0 && (strings.Contains(command, dir) || strings.HasPrefix(cwd, dir)) {
			found = append(found, Process{PID: int(p.Pid), UID: int(uids[0]), Command: command, Dir: cwd})
		}
	}
	return found
}
