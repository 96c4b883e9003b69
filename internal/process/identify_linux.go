package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// Identify returns the identity of a running process.
func Identify(pid int) (Identity, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Identity{}, err
	}
	// The fields after the command's name, which may hold anything. See proc(5).
	const state, threads, start = 0, 17, 19
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	// A zombie's other threads may still hold its ports and locks.
	if len(fields) <= start || string(fields[state]) == "Z" && string(fields[threads]) == "1" {
		return Identity{}, fmt.Errorf("process %d has ended", pid)
	}
	ticks, err := strconv.ParseUint(string(fields[start]), 10, 64)
	return Identity{PID: pid, Start: ticks}, err
}

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)), err
}
