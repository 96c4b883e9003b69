package process

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identify returns the identity of a running process.
func Identify(pid int) (Identity, error) {
	const zombie = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Identity{}, err
	}
	if info.Proc.P_stat == zombie {
		return Identity{}, fmt.Errorf("process %d has ended", pid)
	}
	return Identity{PID: pid, Start: uint64(info.Proc.P_starttime.Nano())}, nil
}

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
