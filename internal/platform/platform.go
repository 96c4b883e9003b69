// Package platform tells whether an executable can run on a host, before it is
// copied there.
package platform

import (
	"debug/elf"
	"debug/macho"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Host is what an executable depends on. OS and Arch use Go's names.
type Host struct {
	OS, Arch string
	// Glibc is a version such as "2.36", or empty if the host has another libc.
	Glibc string
}

// Local describes this machine.
func Local() Host { return Host{OS: runtime.GOOS, Arch: runtime.GOARCH, Glibc: localGlibc()} }

var localGlibc = sync.OnceValue(func() string {
	out, _ := exec.Command("getconf", "GNU_LIBC_VERSION").Output() // fails where there is no glibc
	return glibcVersion(string(out))
})

func glibcVersion(getconf string) string {
	return strings.TrimPrefix(strings.TrimSpace(getconf), "glibc ")
}

// Describe takes what `uname -s`, `uname -m` and `getconf GNU_LIBC_VERSION` print.
func Describe(system, machine, getconf string) Host {
	switch machine {
	case "x86_64":
		machine = "amd64"
	case "aarch64":
		machine = "arm64"
	}
	return Host{OS: strings.ToLower(system), Arch: machine, Glibc: glibcVersion(getconf)}
}

// Binary is what an executable needs.
type Binary struct {
	OS, Arch string
	// Dynamic is set for a Linux executable that loads a libc.
	Dynamic bool
	// Glibc is the oldest version that will do, if that libc is glibc.
	Glibc string
}

// Inspect reads the headers of an executable.
func Inspect(path string) (Binary, error) {
	f, err := os.Open(path)
	if err != nil {
		return Binary{}, err
	}
	defer f.Close()
	if file, err := elf.NewFile(f); err == nil {
		return inspectELF(file)
	}
	if file, err := macho.NewFile(f); err == nil {
		return Binary{OS: "darwin", Arch: strings.ToLower(strings.TrimPrefix(file.Cpu.String(), "Cpu"))}, nil
	}
	return Binary{}, fmt.Errorf("%s is not an executable for Linux or macOS", path)
}

func inspectELF(file *elf.File) (Binary, error) {
	machine := strings.ToLower(strings.TrimPrefix(file.Machine.String(), "EM_"))
	b := Binary{OS: "linux", Arch: Describe("", machine, "").Arch}
	b.Dynamic = slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if !b.Dynamic {
		return b, nil
	}
	symbols, err := file.ImportedSymbols()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return b, fmt.Errorf("read the executable's imports: %w", err)
	}
	for _, symbol := range symbols {
		if version, ok := strings.CutPrefix(symbol.Version, "GLIBC_"); ok && older(b.Glibc, version) {
			b.Glibc = version
		}
	}
	return b, nil
}

// RunsOn says why the executable cannot run on the host, and how to build one that can.
func (b Binary) RunsOn(h Host) error {
	var problem string
	switch {
	case b.OS != h.OS || b.Arch != h.Arch:
		problem = fmt.Sprintf("is built for %s/%s and the host is %s/%s", b.OS, b.Arch, h.OS, h.Arch)
	case b.Dynamic && b.Glibc == "" && h.Glibc != "":
		problem = "needs a libc other than the host's glibc"
	case b.Glibc != "" && h.Glibc == "":
		problem = fmt.Sprintf("needs glibc %s and the host has no glibc", b.Glibc)
	case older(h.Glibc, b.Glibc):
		problem = fmt.Sprintf("needs glibc %s and the host has %s", b.Glibc, h.Glibc)
	default:
		return nil
	}
	return fmt.Errorf("the executable %s: build one with `CGO_ENABLED=0 GOOS=%s GOARCH=%s go build` and give it with --binary",
		problem, h.OS, h.Arch)
}

func older(a, b string) bool { return slices.Compare(numbers(a), numbers(b)) < 0 }

func numbers(version string) []int {
	var parts []int
	for part := range strings.SplitSeq(version, ".") {
		if n, err := strconv.Atoi(part); err == nil {
			parts = append(parts, n)
		}
	}
	return parts
}
