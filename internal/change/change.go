// Package change compares the spec that a cluster runs with the one that is
// wanted. `plan` shows the result and the manager enforces it.
package change

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/howdah-project/howdah/internal/api"
)

// Describe lists the differences, one to a line. With no live spec, all is new
// and the list is empty.
func Describe(live, wanted *api.Spec) []string {
	if live == nil {
		return nil
	}
	var lines []string
	before := settings(live)
	after := settings(wanted)
	for _, s := range after {
		if old, ok := find(before, s.name); !ok {
			lines = append(lines, fmt.Sprintf("+ %s = %s", s.name, shown(s.value)))
		} else if old != s.value {
			lines = append(lines, fmt.Sprintf("~ %s: %s -> %s", s.name, shown(old), shown(s.value)))
		}
	}
	for _, s := range before {
		if _, ok := find(after, s.name); !ok {
			lines = append(lines, "- "+s.name)
		}
	}
	for _, host := range wanted.Hosts {
		old := live.Host(host.Name)
		if old == nil {
			lines = append(lines, fmt.Sprintf("+ host %s: %s", host.Name, strings.Join(host.Roles, ", ")))
			continue
		}
		before := hostSettings(old)
		for i, s := range hostSettings(host) {
			if s.value != before[i].value {
				lines = append(lines, fmt.Sprintf("~ host %s %s: %s -> %s", host.Name, s.name, before[i].value, s.value))
			}
		}
	}
	return lines
}

type setting struct{ name, value string }

// secret marks a value that is compared and never printed.
const secret = "\x00"

func shown(value string) string {
	if strings.HasPrefix(value, secret) {
		return "(hidden)"
	}
	return value
}

// size is exact, since settings are compared as they are shown.
func size(n uint64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for n > 0 && n%1024 == 0 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprint(n, " ", units[0])
}

func find(settings []setting, name string) (string, bool) {
	for _, s := range settings {
		if s.name == name {
			return s.value, true
		}
	}
	return "", false
}

func settings(spec *api.Spec) []setting {
	list := []setting{
		{"storage.replication", fmt.Sprint(spec.Storage.GetReplication())},
		{"storage.block_size", size(spec.Storage.GetBlockSize())},
		{"storage.dead_after", spec.Storage.GetDeadAfter().AsDuration().String()},
		{"security.encrypt", fmt.Sprint(spec.Security.GetEncrypt())},
		{"security.auth has simple", fmt.Sprint(spec.Security.GetSimpleAuth())},
	}
	for i, q := range spec.Compute.GetQueues() {
		if i == 0 {
			list = append(list, setting{"default queue", q.Name})
		}
		list = append(list, setting{"queue " + q.Name, fmt.Sprintf("%d%% up to %d%%", q.Capacity, q.MaxCapacity)})
	}
	for _, a := range spec.Alerts {
		list = append(list, setting{"alert " + a.Code, fmt.Sprintf("warning at %d%%, critical at %d%%", a.Warning, a.Critical)})
	}
	list = append(list, environment("compute.env.", spec.Compute.GetEnv())...)
	for _, s := range spec.Services {
		list = append(list, setting{"service " + s.Name, fmt.Sprintf("%q", s.Command)})
		list = append(list, environment("service "+s.Name+" env.", s.Env)...)
	}
	return list
}

func environment(prefix string, vars []*api.EnvVar) []setting {
	var list []setting
	for _, v := range vars {
		list = append(list, setting{prefix + v.Name, secret + v.Value})
	}
	return list
}

func hostSettings(h *api.Host) []setting {
	orAuto := func(value string, zero bool) string {
		if zero {
			return "automatic"
		}
		return value
	}
	return []setting{
		{"id", h.Id},
		{"binary", h.Binary[:min(12, len(h.Binary))]},
		{"roles", fmt.Sprint(h.Roles)},
		{"rack", h.Rack},
		{"data_dirs", fmt.Sprintf("%q", h.DataDirs)},
		{"scratch_dirs", fmt.Sprintf("%q", h.ScratchDirs)},
		{"memory", orAuto(size(h.MemoryBytes), h.MemoryBytes == 0)},
		{"cores", orAuto(fmt.Sprint(h.Cores), h.Cores == 0)},
	}
}

// Check refuses every difference that would orphan data or lose a quorum, and
// names them all.
func Check(live, wanted *api.Spec) error {
	if live == nil {
		return nil
	}
	var problems []error
	refuse := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	if live.Name != wanted.Name {
		refuse("the cluster is called %s and cannot be renamed", live.Name)
	}
	for _, old := range live.Hosts {
		host := wanted.Host(old.Name)
		if host == nil {
			refuse("host %s is in the cluster but not in the spec: hosts cannot be removed or renamed", old.Name)
			continue
		}
		fixed := func(h *api.Host) []setting {
			return []setting{{"address", h.Address}, {"dir", h.Dir}, {"port_base", fmt.Sprint(h.PortBase)}, {"sudo", fmt.Sprint(h.Sudo)}}
		}
		for i, was := range fixed(old) {
			if now := fixed(host)[i]; now != was {
				refuse("host %s: %s is %s and cannot change to %s", old.Name, was.name, was.value, now.value)
			}
		}
		if !old.Has(api.DataNode) {
			continue
		}
		if !host.Has(api.DataNode) {
			refuse("host %s: its DataNode holds blocks and cannot be removed", old.Name)
		}
		for _, dir := range old.DataDirs {
			if !slices.Contains(host.DataDirs, dir) {
				refuse("host %s: %s holds blocks and cannot be dropped from data_dirs", old.Name, dir)
			}
		}
	}
	for _, role := range api.BuiltinRoles() {
		if was, now := live.HostNames(role), wanted.HostNames(role); api.IsMaster(role) && !sameSet(was, now) {
			refuse("the %ss are on %s and cannot move to %s", role, strings.Join(was, ", "), strings.Join(now, ", "))
		}
	}
	return errors.Join(problems...)
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
