package process

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// startTime fails for a process that has ended.
func startTime(pid int) (uint64, error) {
	const zombie = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, err
	}
	if info.Proc.P_stat == zombie {
		return 0, fmt.Errorf("process %d has ended", pid)
	}
	return uint64(info.Proc.P_starttime.Nano()), nil
}

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
