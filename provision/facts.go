package provision

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/hostdir"
	"github.com/howdah-project/howdah/internal/platform"
)

// factsScript prints NAME=VALUE lines and changes nothing. It takes the dir,
// the binary's checksum, and the names that must be free in a new dir.
const factsScript = `dir=$1; sum=$2; shift 2; ` +
	`case $dir in "") if [ "$(id -u)" = 0 ]; then dir=/var/lib/howdah; else dir=$HOME/.howdah; fi;; "~/"*) dir=$HOME/${dir#??};; esac; ` +
	`say() { printf '%s=%s\n' "$1" "$2"; }; ` +
	`say system "$(uname -s)"; say machine "$(uname -m)"; say libc "$(getconf GNU_LIBC_VERSION 2>/dev/null)"; ` +
	`say mounts "$(cat /proc/sys/kernel/random/boot_id 2>/dev/null) $(readlink /proc/self/ns/mnt)"; say home "$HOME"; say dir "$dir"; ` +
	`p=$dir; until [ -e "$p" ]; do p=$(dirname "$p"); done; [ -d "$p" ] && [ -w "$p" ] || say unwritable "$p"; ` +
	`[ -x "$dir/versions/$sum" ] && say uploaded yes; ` +
	`if [ -e "$dir/host.json" ]; then say enrolment "$(tr -d '\n' <"$dir/host.json")"; ` +
	`[ -x "$dir/howdah" ] && say installation "$("$dir/howdah" host inspect "$dir" </dev/null)"; ` +
	`else for name; do [ -e "$dir/$name" ] && say taken "$name"; done; fi; ` +
	`cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep ' 0A ' | while read -r _ at _; do say listening "$at"; done`

// facts are what is found on a host.
type facts struct {
	platform   platform.Host
	mounts     string // the same for hosts that see the same files
	home, dir  string
	unwritable string // the nearest existing part of dir, if nothing can be made in it
	uploaded   bool
	taken      []string // names in a dir that is not enrolled
	listening  []netip.AddrPort
	// enrolment is nil for a new host, and installation if no binary is installed.
	enrolment    *api.Enrolment
	installation *api.Installation
}

func gather(ctx context.Context, shell Shell, dir, sha256 string) (facts, error) {
	output, err := runScript(ctx, shell, nil, factsScript, append([]string{dir, sha256}, hostdir.Claimed()...)...)
	if err != nil {
		return facts{}, err
	}
	return parseFacts(string(output))
}

func parseFacts(output string) (f facts, err error) {
	var system, machine, libc string
	// A newer binary on the host may say more than this one understands.
	decode := protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		switch name {
		case "system":
			system = value
		case "machine":
			machine = value
		case "libc":
			libc = value
		case "mounts":
			f.mounts = value
		case "home":
			f.home = value
		case "dir":
			f.dir = path.Clean(value)
		case "unwritable":
			f.unwritable = value
		case "uploaded":
			f.uploaded = true
		case "taken":
			f.taken = append(f.taken, value)
		case "listening":
			f.listening = append(f.listening, parseSocket(value))
		case "enrolment":
			f.enrolment = &api.Enrolment{}
			if err := decode([]byte(value), f.enrolment); err != nil {
				return f, fmt.Errorf("cannot read %s: %w", hostdir.Dir(f.dir).Enrolment(), err)
			}
		case "installation":
			f.installation = &api.Installation{}
			if decode([]byte(value), f.installation) != nil {
				f.installation = nil // the installed binary does not run, and will be replaced
			}
		}
	}
	f.platform = platform.Describe(system, machine, libc)
	return f, nil
}

// parseSocket reads an address from /proc/net/tcp, in which each 32-bit word is
// in the byte order of amd64 and arm64.
func parseSocket(s string) netip.AddrPort {
	address, port, _ := strings.Cut(s, ":")
	raw, _ := hex.DecodeString(address) // what does not parse matches no host
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	ip, _ := netip.AddrFromSlice(raw)
	n, _ := strconv.ParseUint(port, 16, 16)
	return netip.AddrPortFrom(ip.Unmap(), uint16(n))
}

// checkPorts names the ports that the host's roles need and another program holds.
func (f facts) checkPorts(host *api.Host) error {
	ip, notIP := netip.ParseAddr(host.Address)
	var busy []string
	for _, role := range append([]string{api.Agent}, host.Roles...) {
		if api.IsBuiltin(role) && !slices.Contains(f.installation.GetRunning(), role) && slices.ContainsFunc(f.listening, func(l netip.AddrPort) bool {
			return int(l.Port()) == host.Port(role) && (l.Addr() == ip || l.Addr().IsUnspecified() || notIP != nil && !l.Addr().IsLoopback())
		}) {
			busy = append(busy, fmt.Sprintf("port %d (for the %s)", host.Port(role), role))
		}
	}
	if len(busy) == 0 {
		return nil
	}
	return errors.New("another program already listens on " + strings.Join(busy, " and ") + " at " + host.Address + ": stop it, or set another port_base")
}
