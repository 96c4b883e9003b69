package clitest

import (
	"strings"

	"github.com/shirou/gopsutil/v3/process"
)

// ProcessesIn returns the command lines of the processes that mention a folder.
// Every agent, daemon and container is started from a path in its host's dir.
func (o *Operator) ProcessesIn(dir string) []string {
	o.T.Helper()
	all, err := process.Processes()
	o.Check(err)
	var found []string
	for _, p := range all {
		line, _ := p.Cmdline() // it may have ended
		cwd, _ := p.Cwd()
		if strings.Contains(line, dir) || line != "" && strings.HasPrefix(cwd, dir) {
			found = append(found, line)
		}
	}
	return found
}
