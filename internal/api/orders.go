package api

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"google.golang.org/protobuf/proto"
)

// OrdersFormat is the version of Orders that this binary writes.
const OrdersFormat = 1

// Config returns what a role on a host is started with.
func (d *Deployment) Config(host *Host, role string) *DaemonConfig {
	spec := d.Spec
	// Moving a host within the spec must not change a config.
	sorted := func(role string) []string { return slices.Sorted(slices.Values(spec.Endpoints(role))) }
	config := &DaemonConfig{
		Role:        role,
		ClusterId:   d.ClusterId,
		ClusterName: spec.Name,
		Admin:       d.Admin,
		Small:       d.Small,
		Host: &Host{
			Id: host.Id, Name: host.Name, Address: host.Address, Dir: host.Dir,
			PortBase: host.PortBase, Sudo: host.Sudo,
		},
	}
	switch role {
	case Agent:
		config.Managers = sorted(Manager)
		config.Host.DataDirs, config.Host.ScratchDirs = host.DataDirs, host.ScratchDirs
	case Manager:
		config.Managers = sorted(Manager)
	case NameNode, DataNode:
		config.Namenodes = sorted(NameNode)
		config.Storage, config.Security = spec.Storage, spec.Security
		if role == DataNode {
			config.Host.Rack, config.Host.DataDirs = host.Rack, host.DataDirs
		}
	case ResourceManager, NodeManager:
		config.Namenodes, config.Resourcemanagers = sorted(NameNode), sorted(ResourceManager)
		config.Storage, config.Compute, config.Security = spec.Storage, spec.Compute, spec.Security
		if role == NodeManager {
			config.Host.Rack, config.Host.ScratchDirs = host.Rack, host.ScratchDirs
			config.Host.MemoryBytes, config.Host.Cores = host.MemoryBytes, host.Cores
		}
	default:
		for _, service := range spec.Services {
			if service.Name == role {
				config.Service = service
			}
		}
	}
	return config
}

// FirstOrders returns the orders that a host starts with, before it has heard
// from a manager: to run the manager, if it is to be one.
func (d *Deployment) FirstOrders(host *Host) *Orders {
	orders := &Orders{Format: OrdersFormat, Agent: d.Config(host, Agent), Provisional: true}
	if host.Has(Manager) {
		orders.Roles = []*RoleOrder{{Config: d.Config(host, Manager), Run: true}}
	}
	return orders
}

// Digest tells configs apart.
func (c *DaemonConfig) Digest() string {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(c) // it came off the wire or will fail there
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
