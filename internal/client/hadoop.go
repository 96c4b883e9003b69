package client

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

// renewWithin is how long a stored token must still last to be used again.
const renewWithin = 15 * 24 * time.Hour

// HadoopEnv is all that a Hadoop client needs, Howdah's own included.
type HadoopEnv struct {
	ConfDir   string
	TokenFile string
	User      string
}

// Hadoop writes the client settings and the token file if they are out of
// date. It gets tokens from the master roles that are named. With fresh ones on
// disk it uses no network, so storage and compute work with no manager up.
func (c *Client) Hadoop(ctx context.Context, issuers ...string) (HadoopEnv, error) {
	dir, spec := filepath.Join(c.Cluster.Dir, "hadoop"), c.Cluster.Deployment.Spec
	env := HadoopEnv{ConfDir: filepath.Join(dir, "conf"), TokenFile: filepath.Join(dir, "tokens"), User: c.Cluster.Identity.Peer().User}
	settings := conf.Client{
		NameNodes: spec.Endpoints(api.NameNode), ResourceManagers: spec.Endpoints(api.ResourceManager),
		Encrypt: spec.Security.Encrypt, CA: c.Cluster.Identity.CA(),
		Replication: spec.Storage.Replication, BlockSize: spec.Storage.BlockSize,
	}
	if stored, err := conf.Load(env.ConfDir); err != nil || !reflect.DeepEqual(stored, settings) {
		if err := settings.Write(env.ConfDir); err != nil {
			return env, err
		}
	}
	issued := func(role string) string { return filepath.Join(dir, role+".json") }
	for _, role := range issuers {
		if err := c.renew(ctx, role, issued(role)); err != nil {
			return env, err
		}
	}

	// A command that found no ResourceManager token must not write after one that got it.
	lock, err := disk.AwaitLock(filepath.Join(dir, "lock"))
	if err != nil {
		return env, err
	}
	defer lock.Close()

	// A client that is given one NameNode's address looks for a token under it.
	var credentials token.Credentials
	add := func(role string, services ...string) {
		t := &api.IssuedToken{}
		if disk.ReadMessage(issued(role), t) != nil {
			return // nothing has asked for this one yet
		}
		for _, service := range services {
			credentials.Add(token.Token{Identifier: t.Identifier, Password: t.Password, Kind: t.Kind, Service: service})
		}
	}
	add(api.NameNode, append([]string{settings.HDFSService()}, settings.NameNodes...)...)
	add(api.ResourceManager, settings.RMService())
	if stored, _ := os.ReadFile(env.TokenFile); bytes.Equal(stored, credentials.Marshal()) {
		return env, nil
	}
	return env, disk.WriteFile(env.TokenFile, credentials.Marshal(), 0o600)
}

func (c *Client) renew(ctx context.Context, role, path string) error {
	t := &api.IssuedToken{}
	if disk.ReadMessage(path, t) == nil && time.Until(time.UnixMilli(t.ExpiresUnixMs)) > renewWithin {
		return nil
	}
	t, err := Ask(ctx, c, role, api.NewTokenServiceClient, api.TokenServiceClient.IssueToken, &api.IssueTokenRequest{})
	if err != nil {
		return fmt.Errorf("get a token: %w", err)
	}
	return disk.WriteMessage(path, t, 0o600)
}
