package nodemanager

import (
	"crypto/rand"
	"os"
	"slices"
	"time"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/yarn"
)

// finish deletes an ended application's files, unless it still has a container
// here. The ResourceManager repeats its order until they are gone. The caller holds mu.
func (m *manager) finish(id yarn.AppID) {
	a := m.apps[id]
	if a == nil || a.removing {
		return
	}
	for _, c := range m.containers {
		if c.id.Attempt.App == id && c.record.Status.Exit == nil {
			return
		}
	}
	a.removing = true
	m.work.Go(func() {
		m.remove(m.scratch.each(appsDir, id.String())...)
		now := time.Now()
		_ = os.Chtimes(m.scratch.first(logsDir, id.String()), now, now) // Logs age from here, if there are any.
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.apps, id)
		m.drop(id)
	})
}

// remove deletes folders that containers have written.
func (m *manager) remove(dirs ...string) {
	for _, dir := range dirs {
		if os.RemoveAll(dir) == nil {
			continue
		}
		// A container has closed a folder to others, and only its account can open it again.
		id := "chmod-" + rand.Text()
		_, err := persist(m.ctx, m.launcher.Launch, &api.LaunchRequest{
			Id: id, Command: []string{"/bin/chmod", "-R", "ug+rwX", dir}, Dir: "/", Stdout: os.DevNull, Stderr: os.DevNull,
		})
		if err == nil {
			_, _ = persist(m.ctx, m.launcher.AwaitExit, &api.ContainerRef{Id: id}) // RemoveAll tells whether it helped.
			m.forgetLaunched(id)
		}
		if err := os.RemoveAll(dir); err != nil {
			m.env.Log.Warn("cannot remove a container's files", "error", err)
		}
	}
}

// tidy keeps the cache and the logs within their limits.
func (m *manager) tidy() {
	err := m.cache.trim(m.ctx, func(key string) bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, c := range m.containers {
			if c.record.Status.Exit == nil && slices.Contains(c.record.Cached, key) {
				return true
			}
		}
		return false
	})
	if err != nil && m.ctx.Err() == nil {
		m.env.Log.Warn("cannot trim the cache", "error", err)
	}
	m.expireLogs(time.Now())
}
