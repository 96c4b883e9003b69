package spec

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"

	"github.com/howdah-project/howdah/internal/api"
)

const (
	defaultPortBase = 19000
	defaultRack     = "/default-rack"
	// maxFolders bounds a host's data_dirs, and its scratch_dirs.
	maxFolders = 256
)

// defaults are the settings that a host inherits from the cluster block.
type defaults struct {
	dir      string
	portBase uint32
	sudo     bool
	ssh      SSH
}

func (b body) inherit(from defaults, sshNames ...string) (defaults, body) {
	ssh := b.open(b.one("ssh"), append(sshNames, "user", "port", "identity_file", "config_file", "sudo")...)
	if dir := b.text("dir", ""); dir != "" {
		from.dir = b.hostPath("dir", dir)
	}
	from.portBase = b.number("port_base", from.portBase, 1024, 65536-api.Ports)
	from.sudo = ssh.flag("sudo", from.sudo)
	from.ssh.User, from.ssh.Port = ssh.text("user", from.ssh.User), ssh.number("port", from.ssh.Port, 1, 65535)
	if file := ssh.text("identity_file", ""); file != "" {
		from.ssh.IdentityFile = b.localPath(file)
	}
	if file := ssh.text("config_file", ""); file != "" {
		from.ssh.ConfigFile = b.localPath(file)
	}
	return from, ssh
}

func (b body) hostPath(name, p string) string {
	clean := path.Clean(p)
	if !path.IsAbs(clean) && !strings.HasPrefix(clean, "~/") || clean == "/" || strings.ContainsFunc(p, unicode.IsControl) {
		b.fail(b.where(name), "%s must be a folder that begins with / or ~/, not %q", name, p)
	} else if strings.ContainsAny(rangePattern().ReplaceAllString(p, ""), "[]*") {
		b.fail(b.where(name), "%s takes ranges of numbers, such as [1-4], and no other pattern: %q would be one folder of that name", name, p)
	}
	return clean
}

func (b body) folders(name string) []string {
	patterns, _ := b.list(name)
	var folders []string
	for _, pattern := range patterns {
		expanded, err := expand(b.hostPath(name, pattern))
		if err != nil {
			b.fail(b.where(name), "%s", err)
		}
		if len(folders)+len(expanded) > maxFolders {
			b.fail(b.where(name), "%s lists more than %d folders", name, maxFolders)
			return nil
		}
		for _, folder := range expanded {
			if slices.Contains(folders, folder) {
				b.fail(b.where(name), "%s lists %q twice", name, folder)
			}
			folders = append(folders, folder)
		}
	}
	return folders
}

// each returns a value for each of n hosts: the same one, or those of its range.
func (b body) each(name, pattern string, n int) []string {
	values, err := expand(pattern)
	switch {
	case err != nil:
		b.fail(b.where(name), "%s", err)
	case len(values) == 1:
		return slices.Repeat(values, n)
	case len(values) == n:
		return values
	default:
		b.fail(b.where(name), "%s stands for %d values, but the block declares %d hosts", name, len(values), n)
	}
	return make([]string, n)
}

// hosts adds the hosts of every host block to the file.
func (d *decoder) hosts(file *File, blocks hcl.Blocks, cluster defaults) {
	declared := map[string]body{}
	for _, block := range blocks {
		b := d.open(block, "address", "rack", "dir", "port_base", "data_dirs", "scratch_dirs", "memory", "cores", "ssh{}")
		names, err := expand(b.label)
		if err != nil {
			d.fail(b.at, "%s", err)
			continue
		}
		if len(declared)+len(names) > maxHosts {
			d.fail(b.at, "a cluster has at most %d hosts", maxHosts)
			break
		}
		own, ssh := b.inherit(cluster, "host")
		n := len(names)
		addresses, racks := b.each("address", b.text("address", b.label), n), b.each("rack", b.text("rack", defaultRack), n)
		dirs, targets := b.each("dir", own.dir, n), ssh.each("host", ssh.text("host", ""), n)
		dataDirs, scratchDirs := b.folders("data_dirs"), b.folders("scratch_dirs")
		memory, cores := b.size("memory", 0, 256<<20, 1<<50), b.number("cores", 0, 1, 65536)
		faults := len(d.diags)
		for i, name := range names {
			if len(d.diags) > faults+3 { // one mistake in a range need not be told a thousand times
				d.diags = d.diags[:faults+3]
			}
			if first, repeated := declared[name]; repeated {
				d.fail(b.at, "host %q is already declared on line %d", name, first.at.Start.Line)
				continue
			}
			declared[name] = b
			if d.checkName(b.at, "host", name) {
				addresses[i] = b.address(addresses[i])
			}
			if racks[i] != "" && (!strings.HasPrefix(racks[i], "/") || path.Clean(racks[i]) != racks[i] || racks[i] == "/") {
				d.fail(b.where("rack"), `rack must be a path such as "/r1", not %q`, racks[i])
			}
			file.Spec.Hosts = append(file.Spec.Hosts, &api.Host{
				Name: name, Address: addresses[i], Rack: racks[i], Dir: dirs[i], PortBase: own.portBase, Sudo: own.sudo,
				DataDirs: slices.Clone(dataDirs), ScratchDirs: slices.Clone(scratchDirs), MemoryBytes: memory, Cores: cores,
			})
			route := own.ssh
			route.Host = targets[i]
			file.SSH[name] = route
		}
	}
	d.checkNeighbours(file.Spec.Hosts, declared)
}

// address returns the address in its usual spelling.
func (b body) address(s string) string {
	ip, err := netip.ParseAddr(s)
	switch {
	case s == "": // reported by each
	case err == nil && (ip.IsUnspecified() || ip.IsMulticast()):
		b.fail(b.where("address"), "%s is not the address of one host: other hosts must be able to connect to it", s)
	case err == nil:
		return ip.Unmap().String()
	case strings.Trim(s, "0123456789.") == "" || strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789._-") != "":
		b.fail(b.where("address"), "%q is neither an IP address nor a host name", s)
	}
	return strings.ToLower(s)
}

func isLoopback(host *api.Host) bool {
	ip, _ := netip.ParseAddr(host.Address)
	return ip.IsLoopback() || host.Address == "localhost"
}

// checkNeighbours finds hosts that would get in each other's way.
func (d *decoder) checkNeighbours(hosts []*api.Host, declared map[string]body) {
	byAddress, told := map[string][]*api.Host{}, map[hcl.Range]bool{}
	for _, host := range hosts {
		if host.Address == "" {
			continue
		}
		b, address := declared[host.Name], strings.Replace(host.Address, "localhost", "127.0.0.1", 1)
		var problem string
		if isLoopback(host) != isLoopback(hosts[0]) && hosts[0].Address != "" {
			problem = fmt.Sprintf("hosts %q and %q cannot reach each other: only one has a loopback address", hosts[0].Name, host.Name)
		}
		for _, other := range byAddress[address] {
			if max(host.PortBase, other.PortBase)-min(host.PortBase, other.PortBase) < api.Ports {
				problem = fmt.Sprintf("the ports of host %q clash with those of %q: both are on %s, and each takes %d ports from its port_base (%d and %d)",
					host.Name, other.Name, host.Address, api.Ports, host.PortBase, other.PortBase)
				break
			}
			if host.Dir == other.Dir {
				problem = fmt.Sprintf("hosts %q and %q are both on %s, so each needs a dir of its own", other.Name, host.Name, host.Address)
			}
		}
		if problem != "" && !told[b.at] {
			told[b.at] = true
			d.fail(b.at, "%s", problem)
		}
		byAddress[address] = append(byAddress[address], host)
	}
}

// pick returns the hosts that a list of names, ranges and globs stands for. It
// is not ok if the list is absent or faulty.
func (b body) pick(name string, spec *api.Spec) (hosts []*api.Host, ok bool) {
	patterns, ok := b.list(name)
	names := make([]string, len(spec.Hosts))
	for i, host := range spec.Hosts {
		names[i] = host.Name
	}
	slices.Sort(names)
	faults, spelled, chosen := len(b.diags), map[string]bool{}, map[string]bool{}
	for _, pattern := range patterns {
		expanded, err := expand(pattern)
		if err != nil {
			b.fail(b.where(name), "%s", err)
		}
		for _, word := range expanded {
			matches := matching(word, names)
			if len(matches) == 0 {
				b.fail(b.where(name), "%s: no host matches %q.%s", name, word, didYouMean(word, names))
				break
			}
			if spelled[word] {
				b.fail(b.where(name), "%s lists %q twice", name, word)
				break
			}
			spelled[word] = true
			for _, host := range matches {
				chosen[host] = true
			}
		}
	}
	hosts = slices.DeleteFunc(slices.Clone(spec.Hosts), func(h *api.Host) bool { return !chosen[h.Name] })
	return hosts, ok && len(b.diags) == faults
}

// matching returns those of the sorted names that a name or a glob stands for.
// It tries only the names that begin as the glob does, since a range can stand
// for thousands of globs.
func matching(glob string, sorted []string) (matches []string) {
	prefix := glob
	if i := strings.IndexAny(glob, `*?[\`); i >= 0 {
		prefix = glob[:i]
	}
	first, _ := slices.BinarySearch(sorted, prefix)
	for _, name := range sorted[first:] {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		if match, _ := path.Match(glob, name); match { // a malformed glob matches nothing
			matches = append(matches, name)
		}
	}
	return matches
}
