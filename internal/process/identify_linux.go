package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// startTime fails for a process that has ended.
func startTime(pid int) (uint64, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return 0, err
	}
	// The fields after the command's name, which may hold anything. See proc(5).
	const state, threads, start = 0, 17, 19
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	// A zombie's other threads may still hold its ports and locks.
	if len(fields) <= start || string(fields[state]) == "Z" && string(fields[threads]) == "1" {
		return 0, fmt.Errorf("process %d has ended", pid)
	}
	return strconv.ParseUint(string(fields[start]), 10, 64)
}

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)), err
}
