package spec

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/howdah-project/howdah/internal/api"
)

// DevCluster is the name of the cluster that `howdah dev` runs.
const DevCluster = "dev"

func (d *decoder) file(content hcl.Body) *File {
	top := d.open(&hcl.Block{Body: content}, `cluster ""{}`, `host ""{}`, "manager{}", "storage{}", "compute{}",
		"security{}", `alert ""{}`, `service ""{}`, `variable ""{}`, "locals{}")
	d.evaluate(top)
	defer d.explainReferences()

	cluster := d.open(top.one("cluster"), "dir", "port_base", "ssh{}")
	inherited, _ := cluster.inherit(defaults{portBase: defaultPortBase})
	file := &File{Spec: &api.Spec{Name: cluster.label}, SSH: map[string]SSH{}}
	hostBlocks := top.blocks.OfType("host")
	if d.options.Hosts != nil {
		file.Spec.Name = DevCluster
		for _, host := range d.options.Hosts {
			file.Spec.Hosts = append(file.Spec.Hosts, proto.CloneOf(host))
		}
		for _, block := range hostBlocks {
			d.fail(block.DefRange, "`howdah dev` makes its own hosts, host1 to host%d: remove this block", len(d.options.Hosts))
		}
	} else {
		if !cluster.present {
			d.fail(top.at, `the spec needs a cluster block, such as: cluster "analytics" {}`)
		} else if d.checkName(cluster.at, "cluster", cluster.label); cluster.label == DevCluster {
			d.fail(cluster.at, "the name %q is kept for `howdah dev`", DevCluster)
		}
		if len(hostBlocks) == 0 {
			d.fail(top.at, `the spec needs a host block, such as: host "m1" { address = "10.0.0.11" }`)
		}
		d.hosts(file, hostBlocks, inherited)
	}

	d.open(top.one("manager"), "hosts").place(file, api.Manager, "hosts")
	d.storage(file, top.one("storage"))
	d.compute(file, top.one("compute"))
	d.security(file.Spec, top.one("security"))
	for _, block := range top.named("alert") {
		d.alert(file.Spec, block)
	}
	for _, block := range top.named("service") {
		d.service(file, block)
	}
	return file
}

// place gives a role to the hosts that an attribute lists. By default masters
// go on the first three hosts, or the first if there are fewer, and workers on all.
func (b body) place(file *File, role, name string) (placed int, sure bool) {
	hosts, listed := b.pick(name, file.Spec)
	if !listed {
		hosts = file.Spec.Hosts
	}
	switch {
	case !api.IsMaster(role):
	case !listed && len(hosts) >= 3:
		hosts, file.unplaced = hosts[:3], append(file.unplaced, role)
	case !listed:
		hosts, file.unplaced = hosts[:min(len(hosts), 1)], append(file.unplaced, role)
	case len(hosts)%2 == 0:
		b.fail(b.where(name), "%d %ss are an even number, which survives no more failures than %d: list 1, 3 or 5 hosts", len(hosts), role, len(hosts)-1)
	case len(hosts) > 5:
		b.fail(b.where(name), "%d %ss are too many: list 1, 3 or 5 hosts", len(hosts), role)
	}
	for _, host := range hosts {
		host.Roles = append(host.Roles, role)
	}
	return len(hosts), len(hosts) > 0 && (listed || b.attrs[name] == nil)
}

func (d *decoder) storage(file *File, block *hcl.Block) {
	b := d.open(block, "namenodes", "datanodes", "replication", "block_size", "dead_after")
	b.place(file, api.NameNode, "namenodes")
	datanodes, sure := b.place(file, api.DataNode, "datanodes")
	s := &api.StorageSettings{
		Replication: b.number("replication", uint32(min(3, datanodes)), 1, 512),
		BlockSize:   b.size("block_size", 128<<20, 1<<20, 64<<30),
		DeadAfter:   durationpb.New(b.duration("dead_after", 5*time.Minute, time.Second)),
	}
	if sure && int(s.Replication) > datanodes {
		d.fail(b.where("replication"), "replication is %d, but the number of DataNodes is %d", s.Replication, datanodes)
	}
	if s.BlockSize%512 != 0 {
		d.fail(b.where("block_size"), "block_size must be a multiple of 512 bytes, which checksums cover")
	}
	file.Spec.Storage = s
}

func (d *decoder) compute(file *File, block *hcl.Block) {
	b := d.open(block, "resourcemanagers", "nodemanagers", "env", `queue ""{}`)
	b.place(file, api.ResourceManager, "resourcemanagers")
	b.place(file, api.NodeManager, "nodemanagers")
	var queues []*api.Queue
	var total uint32
	for _, block := range b.named("queue") {
		q := d.open(block, "capacity", "max_capacity")
		d.checkName(q.at, "queue", q.label)
		q.require("queue", "capacity")
		queue := &api.Queue{Name: q.label, Capacity: q.number("capacity", 0, 1, 100)}
		queue.MaxCapacity = q.number("max_capacity", 100, max(queue.Capacity, 1), 100)
		queues, total = append(queues, queue), total+queue.Capacity
	}
	// Jobs that name no queue go to the first: "default", which has what is left.
	switch i := slices.IndexFunc(queues, func(q *api.Queue) bool { return q.Name == "default" }); {
	case total > 100 || i >= 0 && total < 100:
		d.fail(b.at, "the queues' capacities add up to %d, not 100", total)
	case i >= 0:
		queues = slices.Concat(queues[i:i+1], queues[:i], queues[i+1:])
	case total < 100:
		queues = append([]*api.Queue{{Name: "default", Capacity: 100 - total, MaxCapacity: 100}}, queues...)
	}
	file.Spec.Compute = &api.ComputeSettings{Env: b.environment("env"), Queues: queues}
}

func (d *decoder) security(spec *api.Spec, block *hcl.Block) {
	b := d.open(block, "auth", "encrypt")
	kinds, _ := b.list("auth")
	for _, kind := range kinds {
		if known := []string{"token", "simple"}; !slices.Contains(known, kind) {
			d.fail(b.where("auth"), `auth takes "token" and "simple", not %q.%s`, kind, didYouMean(kind, known))
		}
	}
	remote := slices.ContainsFunc(spec.Hosts, func(h *api.Host) bool { return !isLoopback(h) })
	spec.Security = &api.SecuritySettings{SimpleAuth: slices.Contains(kinds, "simple"), Encrypt: b.flag("encrypt", remote)}
}

func (d *decoder) alert(spec *api.Spec, block *hcl.Block) {
	b := d.open(block, "warning", "critical")
	if b.label != api.DiskFull {
		d.fail(b.at, "only the alert %q has thresholds, not %q.%s", api.DiskFull, b.label, didYouMean(b.label, []string{api.DiskFull}))
	}
	rule := spec.Alert(b.label)
	critical := b.number("critical", 0, 1, 100)
	if critical != 0 {
		rule.Warning, rule.Critical = min(rule.Warning, critical), critical
	}
	rule.Warning = b.number("warning", rule.Warning, 1, 100)
	if critical != 0 && rule.Warning > critical {
		d.fail(b.where("warning"), "warning must not be above critical")
	}
	rule.Critical = max(rule.Critical, rule.Warning)
	spec.Alerts = append(spec.Alerts, rule)
}

func (d *decoder) service(file *File, block *hcl.Block) {
	b := d.open(block, "hosts", "command", "env")
	if d.checkName(b.at, "service", b.label); api.IsBuiltin(b.label) || slices.Contains([]string{api.Storage, api.Compute, api.All}, b.label) {
		d.fail(b.at, "%q is built in, so a service cannot have that name", b.label)
		return
	}
	b.require("service", "hosts")
	b.require("service", "command")
	b.place(file, b.label, "hosts")
	command, ok := b.list("command")
	if ok && command[0] == "" {
		d.fail(b.where("command"), "command must begin with a program")
	}
	file.Spec.Services = append(file.Spec.Services, &api.Service{Name: b.label, Command: command, Env: b.environment("env")})
}
