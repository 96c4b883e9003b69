package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/dial"
)

// Outage says why the NameNodes or the ResourceManagers do not answer, and what
// to do about it. It returns nil if they do.
func (c *Client) Outage(ctx context.Context, role string) error {
	service := api.Storage
	if role == api.ResourceManager {
		service = api.Compute
	}
	status, _ := Call(ctx, c, time.Second, api.ManagerServiceClient.GetStatus, &api.GetStatusRequest{}) // they can work without managers
	if stopped := status.Stopped(); slices.Contains(stopped, service) || slices.Contains(stopped, role) {
		return fmt.Errorf("%s is stopped: `howdah start %[1]s` starts it", service)
	}
	var err error
	if role == api.NameNode {
		_, err = Ask(ctx, c, role, api.NewStorageReportServiceClient, api.StorageReportServiceClient.ReportStorage, &api.ReportStorageRequest{})
	} else {
		_, err = Ask(ctx, c, role, api.NewComputeReportServiceClient, api.ComputeReportServiceClient.ReportCompute, &api.ReportComputeRequest{})
	}
	return err
}

// Ask makes one call to the leader of a master role.
func Ask[C, Req, Resp any](ctx context.Context, c *Client, role string, newClient func(connect.HTTPClient, string, ...connect.ClientOption) C,
	method func(C, context.Context, Req) (Resp, error), req Req,
) (Resp, error) {
	masters := dial.NewLeader(c.Cluster.Identity, role, c.Cluster.Deployment.Spec.Endpoints(role), newClient)
	defer masters.Close()
	return callLeader(ctx, c, masters, Patience, method, req)
}

// explain words a failure to find a leader for an operator, who knows hosts by name.
func (c *Client) explain(err error) error {
	failure, ok := errors.AsType[*dial.NoLeaderError](err)
	if !ok {
		return err
	}
	failure.Endpoints = c.Cluster.Deployment.Spec.HostNames(failure.Role)
	remedy := "`howdah status` shows why"
	if failure.Role == api.Manager {
		remedy = fmt.Sprintf("check those hosts; `howdah %s` starts what is down", api.Reviver(c.Cluster.Dev))
	}
	return fmt.Errorf("cluster %s: %w: %s", c.Cluster.Name, failure, remedy)
}
