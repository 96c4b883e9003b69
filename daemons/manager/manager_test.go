package manager

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/daemons/manager/internal/desired"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/pki"
)

func TestHostsAreJudgedOnTheManagersClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, host := newFleet(), &api.Host{Id: "id", Roles: []string{api.DataNode}}
		starting := &api.Heartbeat{Roles: []*api.RoleStatus{{Name: api.DataNode, Pid: 7, State: api.RoleState_ROLE_STATE_STARTING}}}
		want := func(liveness api.Liveness, unready time.Duration) {
			t.Helper()
			got := hostStatus(&desired.State{}, host, f.last(host))
			if got.Liveness != liveness || got.Roles[0].UnreadyFor.AsDuration() != unready {
				t.Errorf("got %v, want %s and unready for %s", got, liveness, unready)
			}
		}
		want(api.Liveness_LIVENESS_SILENT, 0)
		f.record("id", starting)
		time.Sleep(3 * time.Second)
		f.record("id", starting)
		time.Sleep(3 * time.Second)
		want(api.Liveness_LIVENESS_UP, 6*time.Second)
		f.record("id", &api.Heartbeat{Roles: []*api.RoleStatus{{Name: api.DataNode, Pid: 7, State: api.RoleState_ROLE_STATE_RUNNING}}})
		time.Sleep(5 * time.Second)
		want(api.Liveness_LIVENESS_SILENT, 0)
		time.Sleep(time.Minute)
		want(api.Liveness_LIVENESS_DEAD, 0)
	})
}

func TestOnlyTheAdminChangesTheCluster(t *testing.T) {
	c := daemontest.New(t, 1)
	c.Start(api.Manager, Run)
	request, err := pki.Request(t.TempDir(), api.Agent)
	if err != nil {
		t.Fatal(err)
	}
	// In the order in which they can succeed.
	calls := []func(context.Context, api.ManagerServiceClient) error{
		func(ctx context.Context, m api.ManagerServiceClient) error {
			_, err := m.ApplySpec(ctx, &api.ApplySpecRequest{Id: 1, Deployment: c.Deployment, AuthorityKey: c.Authority.Key()})
			return err
		},
		func(ctx context.Context, m api.ManagerServiceClient) error {
			_, err := m.GetDeployment(ctx, &api.GetDeploymentRequest{})
			return err
		},
		func(ctx context.Context, m api.ManagerServiceClient) error {
			_, err := m.Operate(ctx, &api.OperateRequest{Action: api.Action_ACTION_STOP, Target: api.All, DryRun: true})
			return err
		},
		func(ctx context.Context, m api.ManagerServiceClient) error {
			_, err := m.SignHostKey(ctx, &api.SignHostKeyRequest{HostId: "new", Role: api.Agent, Request: request})
			return err
		},
	}
	for _, id := range []*pki.Identity{c.User("guest"), c.Identity("host1", api.Agent), c.User(daemontest.Admin)} {
		managers := dial.NewLeader(id, api.Manager, c.Spec.Endpoints(api.Manager), api.NewManagerServiceClient)
		defer managers.Close()
		for i, call := range calls {
			err := managers.Call(t.Context(), call)
			if admin := id.Peer().User == daemontest.Admin; admin && err != nil || !admin && connect.CodeOf(err) != connect.CodePermissionDenied {
				t.Errorf("call %d by %s: %v", i, id.Peer(), err)
			}
		}
	}
}
