package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/howdah-project/howdah/internal/clock"
)

// output runs a command with extra environment variables.
func (b *bench) output(env []string, command ...string) string {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(b.ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		b.fail(fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, &stderr))
	}
	return strings.TrimSpace(string(out))
}

// cleanUp runs a command even after a failure.
func (b *bench) cleanUp(env []string, command ...string) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	b.check(cmd.Run())
}

// time records how long a step takes. What earlier steps left to write is
// written first.
func (b *bench) time(at cell, step func()) {
	syscall.Sync()
	began := time.Now()
	step()
	b.record(at, "s", time.Since(began).Seconds())
}

func (b *bench) record(at cell, unit string, value float64) {
	if b.ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, "%s, %s: %.3f %s\n", at.column, at.row, value, unit)
		b.results.add(at, unit, value)
	}
}

// figure is a line that the peers' drivers print.
type figure struct {
	Name      string  `json:"figure"`
	Value     float64 `json:"value"`
	Unit      string  `json:"unit"`
	ServerCPU float64 `json:"server_cpu_s"`
}

func (b *bench) figures(env []string, args ...string) []figure {
	var figures []figure
	for line := range strings.Lines(b.output(env, append([]string{b.peers, "bench"}, args...)...)) {
		var f figure
		b.check(json.Unmarshal([]byte(line), &f))
		figures = append(figures, f)
	}
	return figures
}

// idleMemory records the proportional set size of processes, once they have settled.
func (b *bench) idleMemory(column string, pids []string) {
	if !clock.Sleep(b.ctx, 15*time.Second) {
		return
	}
	var total float64
	for _, pid := range pids {
		rollup, err := os.ReadFile("/proc/" + pid + "/smaps_rollup")
		b.check(err)
		_, rest, _ := strings.Cut(string(rollup), "\nPss:")
		var kib float64
		_, err = fmt.Sscan(rest, &kib)
		b.check(err)
		total += kib
	}
	b.record(cell{sizeTable, "Idle memory", column}, "MiB", total/1024)
}
