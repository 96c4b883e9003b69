package nodemanager

import (
	"errors"
	"io/fs"
	"os"

	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/yarn"
)

// largeLogs is the size past which a container's logs are given up for a full disk.
const largeLogs = 16 << 20

// openDirs returns the scratch folders for a new container, or why the node is closed.
func (m *manager) openDirs() ([]string, error) {
	dirs, err := m.scratch.usable()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.close(err)
	}
	if m.trouble != "" {
		return nil, errors.New(m.trouble)
	}
	return dirs, nil
}

// close keeps containers off the node. It also stops those that it has, which
// would go on to fill the reserve that the masters need. The caller holds mu.
func (m *manager) close(why error) {
	if m.trouble == "" {
		m.env.Log.Warn("taking no containers", "why", why)
	}
	m.trouble = why.Error()
	for _, c := range m.containers {
		m.stop(c, &computepb.ContainerExit{Status: yarn.ExitDisksFailed, Diagnostics: m.trouble})
	}
}

// checkDisks closes the node while no scratch folder has room, and only it opens
// the node again. It reports, once, that ending all containers has not helped.
func (m *manager) checkDisks() (stuck bool) {
	_, err := m.scratch.usable()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.trouble, m.shed = "", false
		return false
	}
	stuck = m.trouble != "" && !m.shed
	for _, c := range m.containers {
		stuck = stuck && c.record.Status.Exit != nil
	}
	m.close(err)
	m.shed = m.shed || stuck
	return stuck
}

// watchDisks deletes what applications can make again, if nothing else gives
// room. Those files stay until their application ends, which may be waiting for this node.
func (m *manager) watchDisks() {
	if !m.checkDisks() {
		return
	}
	m.env.Log.Warn("deleting the applications' local files and large logs, since the disks stay full")
	for _, dir := range m.scratch.each(appsDir) {
		m.remove(matching(dir, "*")...)
	}
	for _, dir := range matching(m.scratch.first(logsDir), "*/container_*") {
		if treeSize(dir) > largeLogs {
			m.remove(dir)
		}
	}
}

// matching returns the paths in dir that it can see. The name of dir is no pattern.
func matching(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for i, name := range names {
		names[i] = dir + "/" + name
	}
	return names
}
