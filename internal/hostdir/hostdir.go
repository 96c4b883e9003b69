// Package hostdir names the files in a host's dir.
//
//	host.json          the ids of the cluster and the host
//	orders.json        what the agent was last told to run
//	versions/SHA256    binaries, by checksum
//	howdah             a link to the binary that the agent runs
//	keys/              each role's key and certificate
//	run/               the agent's socket and lock, and records of processes
//	logs/ROLE/         one log for each run
//	state/ROLE/        a daemon's own state
//	data/, scratch/    the default folders for blocks and for containers
package hostdir

import "path/filepath"

// Dir is a host's dir.
type Dir string

func (d Dir) join(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// Claimed lists the names in a dir that an enrolled host takes over, and that a
// purge deletes.
func Claimed() []string {
	return []string{"orders.json", "howdah", "keys", "run", "logs", "state", "data", "scratch"}
}

// Enrolment holds the ids of the cluster and the host.
func (d Dir) Enrolment() string { return d.join("host.json") }

// Orders holds the agent's last orders.
func (d Dir) Orders() string { return d.join("orders.json") }

// Versions holds the binaries.
func (d Dir) Versions() string { return d.join("versions") }

// Version is the binary with this checksum.
func (d Dir) Version(sha256 string) string { return d.join("versions", sha256) }

// Binary links to the version that the agent runs.
func (d Dir) Binary() string { return d.join("howdah") }

// Keys holds each role's key and certificate.
func (d Dir) Keys() string { return d.join("keys") }

// Run holds what describes running processes.
func (d Dir) Run() string { return d.join("run") }

// Socket is the agent's Unix socket. A socket's path may have about 100 bytes,
// so the agent and the daemons work in the dir and use Dir(".").Socket().
func (d Dir) Socket() string { return d.join("run", "agent.sock") }

// AgentLock is held by the running agent.
func (d Dir) AgentLock() string { return d.join("run", "agent.lock") }

// AgentRecord names the agent's process, once it serves.
func (d Dir) AgentRecord() string { return d.join("run", "agent.json") }

// Daemons holds a folder of records for each supervised role.
func (d Dir) Daemons() string { return d.join("run", "daemons") }

// Containers holds a record for each container.
func (d Dir) Containers() string { return d.join("run", "containers") }

// Config is what the role's daemon reads when it starts.
func (d Dir) Config(role string) string { return d.join("run", role+".json") }

// Logs holds the logs of a role, or of every role if it is empty.
func (d Dir) Logs(role string) string { return d.join("logs", role) }

// State holds the state of a role, or of every role if it is empty.
func (d Dir) State(role string) string { return d.join("state", role) }

// Data is the default folder for blocks.
func (d Dir) Data() string { return d.join("data") }

// Scratch is the default folder for containers' files.
func (d Dir) Scratch() string { return d.join("scratch") }
