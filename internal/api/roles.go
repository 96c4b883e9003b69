package api

import (
	"net"
	"slices"
	"strconv"
)

// The built-in roles. Any other role is the name of a service from the spec.
const (
	Agent           = "agent"
	Manager         = "manager"
	NameNode        = "namenode"
	DataNode        = "datanode"
	ResourceManager = "resourcemanager"
	NodeManager     = "nodemanager"
)

// The built-in services, and the target that names every service.
const (
	Storage = "storage"
	Compute = "compute"
	All     = "all"
)

// Ports is how many ports a host reserves from its base, counting spare ones.
const Ports = 10

// BuiltinRoles lists the built-in roles in start order. A role's position is
// the offset of its port from the host's base.
func BuiltinRoles() []string {
	return []string{Agent, Manager, NameNode, DataNode, ResourceManager, NodeManager}
}

// IsBuiltin reports whether the role is part of Howdah.
func IsBuiltin(role string) bool { return slices.Contains(BuiltinRoles(), role) }

// IsMaster reports whether the role's instances form a Raft group.
func IsMaster(role string) bool {
	return role == Manager || role == NameNode || role == ResourceManager
}

// Port returns the one port on which a built-in role listens.
func (h *Host) Port(role string) int {
	return int(h.GetPortBase()) + slices.Index(BuiltinRoles(), role)
}

// Endpoint returns the host:port of a built-in role.
func (h *Host) Endpoint(role string) string {
	return net.JoinHostPort(h.GetAddress(), strconv.Itoa(h.Port(role)))
}

// Has reports whether the role is placed on the host.
func (h *Host) Has(role string) bool { return slices.Contains(h.GetRoles(), role) }

// Host returns the host of that name, or nil.
func (s *Spec) Host(name string) *Host {
	for _, h := range s.GetHosts() {
		if h.Name == name {
			return h
		}
	}
	return nil
}

// HostsOf returns the hosts on which the role is placed, in the spec's order.
func (s *Spec) HostsOf(role string) []*Host {
	var hosts []*Host
	for _, h := range s.GetHosts() {
		if h.Has(role) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// Endpoints returns the host:port of every instance of a built-in role.
func (s *Spec) Endpoints(role string) []string {
	var endpoints []string
	for _, h := range s.HostsOf(role) {
		endpoints = append(endpoints, h.Endpoint(role))
	}
	return endpoints
}

// Masters returns the endpoints of a master role's replicas.
func (c *DaemonConfig) Masters(role string) []string {
	switch role {
	case Manager:
		return c.GetManagers()
	case NameNode:
		return c.GetNamenodes()
	case ResourceManager:
		return c.GetResourcemanagers()
	}
	return nil
}

// HostNames returns the names of the hosts on which the role is placed.
func (s *Spec) HostNames(role string) []string {
	var names []string
	for _, h := range s.HostsOf(role) {
		names = append(names, h.Name)
	}
	return names
}

// ServiceRoles lists the cluster's services and their roles, in start order.
func (s *Spec) ServiceRoles() []*ServiceRoles {
	services := []*ServiceRoles{
		{Name: Manager, Roles: []string{Manager}},
		{Name: Storage, Roles: []string{NameNode, DataNode}},
		{Name: Compute, Roles: []string{ResourceManager, NodeManager}},
	}
	for _, service := range s.GetServices() {
		services = append(services, &ServiceRoles{Name: service.Name, Roles: []string{service.Name}})
	}
	return services
}

// DiskFull is the code of the alert on a host's disks.
const DiskFull = "disk_full"

// Alert returns the thresholds of an alert, as tuned or by default.
func (s *Spec) Alert(code string) *AlertRule {
	for _, rule := range s.GetAlerts() {
		if rule.Code == code {
			return rule
		}
	}
	return &AlertRule{Code: code, Warning: 85, Critical: 95}
}
