package consensus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"connectrpc.com/connect"
	"github.com/hashicorp/raft"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
)

// caughtUp is how many entries a non-voter may lack when it is promoted.
const caughtUp = 256

func (g *Group[R]) members() []raft.Server {
	return g.raft.GetConfiguration().Configuration().Servers
}

func (g *Group[R]) isVoter() bool {
	return slices.ContainsFunc(g.members(), func(m raft.Server) bool {
		return m.ID == raft.ServerID(g.id) && m.Suffrage == raft.Voter
	})
}

// keepMembers makes the replica at each configured endpoint a voter. Only the
// leader runs it, and it makes one change at a time.
func (g *Group[R]) keepMembers(ctx context.Context) {
	role := g.env.Config.Role
	client := dial.Client(g.env.Identity, role)
	defer client.CloseIdleConnections()
	pause := 5 * time.Millisecond
	for {
		for _, endpoint := range g.endpoints() {
			if endpoint == g.env.Config.Host.Endpoint(role) {
				continue
			}
			info, err := api.NewReplicaServiceClient(client, dial.URL(endpoint)).DescribeReplica(ctx, &api.DescribeReplicaRequest{})
			if err != nil {
				continue // it is down, which Raft reports
			}
			change := nextChange(g.members(), endpoint, info, g.raft.LastIndex())
			if change.kind == noChange {
				continue
			}
			if err := g.change(change); err != nil {
				g.env.Log.Warn("cannot change the group's members", "replica", change.address, "error", err)
			} else {
				pause = 5 * time.Millisecond
			}
		}
		if !clock.Sleep(ctx, pause) {
			return
		}
		pause = min(pause*5/4, time.Second)
	}
}

type changeKind int

const (
	noChange changeKind = iota
	removeMember
	addNonVoter
	promote
)

type change struct {
	kind    changeKind
	address raft.ServerAddress
}

// nextChange returns the next step towards the replica at endpoint being a voter.
func nextChange(members []raft.Server, endpoint string, replica *api.ReplicaInfo, leaderIndex uint64) change {
	address := memberAddress(replica.Id, endpoint)
	i := slices.IndexFunc(members, func(m raft.Server) bool {
		_, at := splitAddress(m.Address)
		return at == endpoint
	})
	switch {
	case i < 0:
		return change{addNonVoter, address}
	case members[i].Address != address:
		return change{removeMember, members[i].Address}
	case members[i].Suffrage != raft.Voter && replica.Formed && replica.LastIndex+caughtUp >= leaderIndex:
		return change{promote, address}
	}
	return change{}
}

func (g *Group[R]) change(c change) error {
	id, _ := splitAddress(c.address)
	switch c.kind {
	case removeMember:
		g.env.Log.Info("removing a replica that was replaced", "replica", c.address)
		return g.await(g.raft.RemoveServer(raft.ServerID(id), 0, 0))
	case addNonVoter:
		g.env.Log.Info("adding a replica as a non-voter", "replica", c.address)
		return g.await(g.raft.AddNonvoter(raft.ServerID(id), c.address, 0, 0))
	default:
		g.env.Log.Info("promoting a replica", "replica", c.address)
		return g.await(g.raft.AddVoter(raft.ServerID(id), c.address, 0, 0))
	}
}

// replicaService implements api.ReplicaServiceHandler.
type replicaService[R any] struct{ g *Group[R] }

func (s replicaService[R]) DescribeReplica(context.Context, *api.DescribeReplicaRequest) (*api.ReplicaInfo, error) {
	last := s.g.raft.LastIndex()
	return &api.ReplicaInfo{Id: s.g.id, Formed: last > 0, LastIndex: last}, nil
}

func (s replicaService[R]) Bootstrap(_ context.Context, req *api.BootstrapRequest) (*api.BootstrapResponse, error) {
	g := s.g
	if req.ReplicaId != g.id {
		return nil, connect.NewError(connect.CodeFailedPrecondition,
			fmt.Errorf("the group was to be founded by replica %s, whose data is gone; this is %s", req.ReplicaId, g.id))
	}
	self := raft.Server{ID: raft.ServerID(g.id), Address: memberAddress(g.id, g.env.Config.Host.Endpoint(g.env.Config.Role))}
	switch err := g.await(g.raft.BootstrapCluster(raft.Configuration{Servers: []raft.Server{self}})); {
	case errors.Is(err, raft.ErrCantBootstrap):
	case err != nil:
		return nil, ConnectError(err)
	default:
		g.env.Log.Info("founded the group", "replica", g.id)
		g.campaign()
	}
	return &api.BootstrapResponse{}, nil
}
