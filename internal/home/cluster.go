package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/pki"
)

const (
	format        = 1
	recordFile    = "cluster.json"
	authorityFile = "authority.key"
)

// Cluster is a known cluster. Changes to its record last once Save is called.
type Cluster struct {
	*api.KnownCluster
	Name     string
	Dir      string
	Identity *pki.Identity
	home     Home
}

// Open reads a known cluster. The error is an *UnknownError if there is none.
func (h Home) Open(name string) (*Cluster, error) {
	c := &Cluster{KnownCluster: &api.KnownCluster{}, Name: name, Dir: h.Dir(name), home: h}
	err := disk.ReadMessage(filepath.Join(c.Dir, recordFile), c.KnownCluster)
	switch {
	case errors.Is(err, fs.ErrNotExist) || filepath.Base(name) != name:
		return nil, &UnknownError{Name: name, Home: h}
	case err != nil:
		return nil, err
	case c.Format != format:
		return nil, fmt.Errorf("%s is in format %d, and this binary knows %d", c.Dir, c.Format, format)
	}
	c.Identity, err = pki.Load(c.Dir, pki.User)
	return c, err
}

// Create makes a new cluster's certificate authority and its admin's identity.
// The first cluster in a home becomes the current one.
func (h Home) Create(deployment *api.Deployment, dev bool) (*Cluster, error) {
	name := deployment.Spec.Name
	known := h.Names()
	if slices.Contains(known, name) {
		return nil, fmt.Errorf("a cluster called %s is already known in %s", name, h)
	}
	c := &Cluster{KnownCluster: &api.KnownCluster{Format: format, Deployment: deployment, Dev: dev}, Name: name, Dir: h.Dir(name), home: h}
	if err := disk.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	authority, err := pki.NewAuthority(deployment.ClusterId)
	if err != nil {
		return nil, err
	}
	if c.Identity, err = authority.Issue(c.Dir, pki.Peer{Role: pki.User, User: deployment.Admin}, ""); err != nil {
		return nil, err
	}
	if err := disk.WriteFile(filepath.Join(c.Dir, authorityFile), authority.Key(), 0o600); err != nil {
		return nil, err
	}
	if len(known) == 0 {
		if err := disk.WriteFile(h.currentFile(), []byte(name+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	return c, c.Save()
}

// Save stores the record.
func (c *Cluster) Save() error {
	return disk.WriteMessage(filepath.Join(c.Dir, recordFile), c.KnownCluster, 0o600)
}

// Authority returns the certificate authority, or nil once the managers hold its key.
func (c *Cluster) Authority() (*pki.Authority, error) {
	key, err := os.ReadFile(filepath.Join(c.Dir, authorityFile))
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return pki.ParseAuthority(c.Identity.CA(), key)
}

// DropAuthority deletes this machine's copy of the signing key.
func (c *Cluster) DropAuthority() error {
	return ignoreMissing(os.Remove(filepath.Join(c.Dir, authorityFile)))
}

// Forget deletes all that is known of the cluster.
func (c *Cluster) Forget() error {
	if c.home.Current() == c.Name {
		if err := os.Remove(c.home.currentFile()); err != nil {
			return err
		}
	}
	return errors.Join(os.Remove(filepath.Join(c.Dir, recordFile)), os.RemoveAll(c.Dir))
}
