package provision

import (
	"context"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/client"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/home"
	"github.com/howdah-project/howdah/internal/pki"
)

// managersTimeout is how long managers that are being started are waited for.
const managersTimeout = 30 * time.Second

// applier is a plan being carried out.
type applier struct {
	*Plan
	progress  Progress
	client    *client.Client
	authority *pki.Authority // nil once the managers hold the key
}

// Apply carries out the plan, and returns once all that should run does.
func (p *Plan) Apply(ctx context.Context, progress Progress) (_ *home.Cluster, err error) {
	if p.cluster == nil {
		if p.cluster, err = p.options.Home.Create(p.Deployment, p.options.Dev); err != nil {
			return nil, err
		}
	}
	if p.cluster.Stopped = false; p.New || p.Empty() {
		p.cluster.Deployment = p.Deployment
	}
	if err := p.cluster.Save(); err != nil {
		return nil, err
	}
	if p.Empty() {
		return p.cluster, p.cluster.DropAuthority()
	}
	a := &applier{Plan: p, progress: progress}
	if a.authority, err = p.cluster.Authority(); err != nil {
		return nil, err
	}
	if a.client, err = client.New(p.cluster); err != nil {
		return nil, err
	}
	defer a.client.Close()
	err = p.work(ctx, progress, func(h *Host, step Step) error { return a.take(ctx, h, step) })
	if err = errors.Join(err, p.Unreachable); err != nil {
		return nil, err
	}
	if p.New {
		progress.Cluster("form the managers' group")
		if err := a.foundManagers(ctx); err != nil {
			return nil, err
		}
	}
	return p.cluster, a.deploy(ctx)
}

func (a *applier) take(ctx context.Context, h *Host, step Step) error {
	binary, orders := h.dir().Version(h.Binary), a.Deployment.FirstOrders(h.Host)
	switch step {
	case Upload:
		return h.upload(ctx, a.options.Binary, a.progress)
	case Enrol:
		keys := &api.RoleKeys{}
		if err := call(ctx, h.shell, &api.PrepareRequest{FirstOrders: orders, Roles: certifiable(h)}, keys, binary, "prepare"); err != nil || len(keys.Keys) == 0 {
			return err
		}
		for _, key := range keys.Keys {
			if err := a.sign(ctx, h, key); err != nil {
				return err
			}
		}
		return call(ctx, h.shell, keys, &emptypb.Empty{}, binary, "certify", h.Dir)
	default:
		return call(ctx, h.shell, &api.ActivateRequest{FirstOrders: orders, Detached: a.options.Dev}, &emptypb.Empty{}, binary, "activate")
	}
}

// sign replaces a request by its certificate.
func (a *applier) sign(ctx context.Context, h *Host, key *api.RoleKey) (err error) {
	if a.authority != nil {
		key.Pem, err = a.authority.Sign(key.Pem, pki.Peer{Role: key.Role, Host: h.Id}, h.Address)
		return err
	}
	signed, err := client.Call(ctx, a.client, managersTimeout, api.ManagerServiceClient.SignHostKey,
		&api.SignHostKeyRequest{HostId: h.Id, Role: key.Role, Address: h.Address, Request: key.Pem})
	key.Pem = signed.GetCertificate()
	return err
}

// foundManagers bootstraps the managers' group. The founder is written down
// before it is told, so that there is never a second.
func (a *applier) foundManagers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, managersTimeout)
	defer cancel()
	managers := dial.NewLeader(a.cluster.Identity, api.Manager, a.Deployment.Spec.Endpoints(api.Manager), api.NewReplicaServiceClient)
	defer managers.Close()
	err := managers.Call(ctx, func(ctx context.Context, replica api.ReplicaServiceClient) error {
		info, err := replica.DescribeReplica(ctx, &api.DescribeReplicaRequest{})
		if err != nil || info.Formed {
			return err
		}
		if a.cluster.Founder == "" {
			a.cluster.Founder = info.Id
			if err := a.cluster.Save(); err != nil {
				return err
			}
		}
		if info.Id != a.cluster.Founder {
			return connect.NewError(connect.CodeUnavailable, errors.New("it waits for the group's founder"))
		}
		_, err = replica.Bootstrap(ctx, &api.BootstrapRequest{ReplicaId: info.Id})
		return err
	})
	if err != nil {
		return fmt.Errorf("%w: check that this machine may connect to those ports, and read `howdah logs manager`", err)
	}
	return nil
}

// deploy gives the spec to the managers and waits for them to carry it out.
func (a *applier) deploy(ctx context.Context) error {
	// An operation that an interrupted apply began has to end first.
	status, err := client.Call(ctx, a.client, managersTimeout, api.ManagerServiceClient.GetStatus, &api.GetStatusRequest{})
	if err != nil {
		return err
	}
	if op := status.RunningOperation(); op != nil {
		a.progress.Cluster(fmt.Sprintf("wait for %q by %s to end", op.Title(), op.User))
		_ = a.client.Await(ctx, op, func(*api.Step) {}) // what it left undone is planned again below
	}
	if !a.Live {
		live, err := client.Call(ctx, a.client, managersTimeout, api.ManagerServiceClient.GetDeployment, &api.GetDeploymentRequest{})
		if err != nil {
			return err
		}
		a.Deployment.Revision = live.Revision
	}
	req := &api.ApplySpecRequest{Id: client.NewOperationID(), Deployment: a.Deployment}
	if a.authority != nil {
		req.AuthorityKey = a.authority.Key()
	}
	op, err := client.Call(ctx, a.client, managersTimeout, api.ManagerServiceClient.ApplySpec, req)
	if err != nil {
		return err
	}
	if a.cluster.Deployment, err = client.Call(ctx, a.client, managersTimeout, api.ManagerServiceClient.GetDeployment, &api.GetDeploymentRequest{}); err != nil {
		return err
	}
	if err := a.cluster.Save(); err != nil {
		return err
	}
	if err := a.client.Await(ctx, op, func(step *api.Step) { a.progress.Cluster(step.Title()) }); err != nil {
		return err
	}
	return a.cluster.DropAuthority()
}
