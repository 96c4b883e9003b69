package nodemanager

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/yarn"
)

// recordFormat is the version of the records that this binary writes.
const recordFormat = 1

type record interface {
	proto.Message
	GetFormat() uint32
}

func (m *manager) recordPath(id fmt.Stringer) string {
	return filepath.Join(m.env.Dir, id.String()+".pb")
}

func (m *manager) save(id fmt.Stringer, r record) error {
	data, err := proto.Marshal(r)
	if err != nil {
		return err
	}
	path := m.recordPath(id)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (m *manager) drop(id fmt.Stringer) {
	if err := os.Remove(m.recordPath(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.env.Log.Warn("cannot remove a record", "error", err)
	}
}

// load reads the records whose names begin with prefix. It removes those that a
// loss of power has damaged.
func load[R any, P interface {
	*R
	record
}](dir, prefix string) ([]P, error) {
	names, err := fs.Glob(os.DirFS(dir), prefix+"*")
	if err != nil {
		return nil, err
	}
	var records []P
	for _, name := range names {
		path, r := filepath.Join(dir, name), P(new(R))
		data, err := os.ReadFile(path)
		switch {
		case err != nil:
			return nil, err
		case filepath.Ext(name) != ".pb" || proto.Unmarshal(data, r) != nil || r.GetFormat() == 0:
			if err := os.Remove(path); err != nil {
				return nil, err
			}
		case r.GetFormat() > recordFormat:
			return nil, fmt.Errorf("%s has format %d, which needs a newer Howdah", path, r.GetFormat())
		default:
			records = append(records, r)
		}
	}
	return records, nil
}

// restore takes up what an earlier NodeManager left.
func (m *manager) restore() error {
	apps, err := load[computepb.NodeApplication](m.env.Dir, "application_")
	if err != nil {
		return err
	}
	containers, err := load[computepb.NodeContainer](m.env.Dir, "container_")
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	owned := map[string]bool{}
	for _, r := range apps {
		id := yarn.AppIDOf(r.Id)
		m.apps[id], owned[id.String()] = &app{record: r}, true
	}
	for _, r := range containers {
		c := m.add(r)
		if r.Status.Exit == nil {
			owned[c.id.String()] = true
			m.work.Go(func() { m.run(c, nil) })
		}
	}
	for _, dir := range slices.Concat(m.scratch.each(appsDir), m.scratch.each(containersDir)) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if !owned[entry.Name()] {
				m.work.Go(func() { m.remove(filepath.Join(dir, entry.Name())) })
			}
		}
	}
	return nil
}
