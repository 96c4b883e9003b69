package client

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/dial"
)

// LogSources returns the hosts that have logs of a role, or the one that is
// named. It needs no manager: logs matter most when none is up.
func (c *Client) LogSources(role, host string) ([]*api.Host, error) {
	spec := c.Cluster.Deployment.Spec
	hosts, roles := spec.HostsOf(role), []string{api.Agent}
	for _, service := range spec.ServiceRoles() {
		roles = append(roles, service.Roles...)
	}
	switch {
	case !slices.Contains(roles, role):
		return nil, fmt.Errorf("%q is not a role: choose from %s", role, strings.Join(roles, ", "))
	case role == api.Agent:
		hosts = spec.Hosts
	}
	switch one := spec.Host(host); {
	case host == "":
		return hosts, nil
	case one == nil:
		return nil, fmt.Errorf("the cluster has no host called %q", host)
	case !slices.Contains(hosts, one):
		return nil, fmt.Errorf("host %s has no %s", host, role)
	default:
		return []*api.Host{one}, nil
	}
}

// ReadLog copies a log from a host's agent.
func (c *Client) ReadLog(ctx context.Context, host *api.Host, req *api.ReadLogRequest, w io.Writer) error {
	http := dial.Client(c.Cluster.Identity, api.Agent)
	defer http.CloseIdleConnections()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	stream, err := api.NewAgentServiceClient(http, dial.URL(host.Endpoint(api.Agent))).ReadLog(ctx, req)
	if err != nil {
		return err
	}
	for stream.Receive() {
		if _, err := w.Write(stream.Msg().Data); err != nil {
			return err
		}
	}
	return stream.Err()
}
