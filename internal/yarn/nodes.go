package yarn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

// nodePatience covers a NodeManager's restart.
const nodePatience = 10 * time.Second

// Nodes speaks ContainerManagementProtocol to the NodeManagers for which an
// ApplicationMaster has been given tokens.
type Nodes struct {
	tls *tls.Config

	mu     sync.Mutex
	tokens map[string]token.Token // by endpoint
}

// NewNodes returns a client that has no tokens yet.
func NewNodes(cluster conf.Client) (*Nodes, error) {
	tls, err := TLS(cluster, api.NodeManager)
	return &Nodes{tls: tls, tokens: map[string]token.Token{}}, err
}

// AddTokens takes the tokens of an allocate response.
func (n *Nodes) AddTokens(tokens []*yarnpb.NMTokenProto) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, t := range tokens {
		n.tokens[Endpoint(t.NodeId)] = token.FromProto(t.Token)
	}
}

func (n *Nodes) dial(node *yarnpb.NodeIdProto) (*rpc.Client, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	endpoint := Endpoint(node)
	t, ok := n.tokens[endpoint]
	if !ok {
		return nil, fmt.Errorf("no token for the NodeManager at %s", endpoint)
	}
	return rpc.NewClient(rpc.ClientConfig{
		Addresses: []string{endpoint}, Protocol: ContainerProtocol, Token: &t, TLS: n.tls, RetryFor: nodePatience,
	}), nil
}

// Start has a container's NodeManager localize its files and run it. A failure
// of either is told later, as the container's status.
func (n *Nodes) Start(ctx context.Context, c *yarnpb.ContainerProto, launch *yarnpb.ContainerLaunchContextProto) error {
	client, err := n.dial(c.NodeId)
	if err != nil {
		return err
	}
	defer client.Close()
	r, err := call[yarnpb.StartContainersResponseProto](ctx, client, "startContainers", &yarnpb.StartContainersRequestProto{
		StartContainerRequest: []*yarnpb.StartContainerRequestProto{{ContainerLaunchContext: launch, ContainerToken: c.ContainerToken}},
	})
	return errors.Join(err, refusal(r.GetFailedRequests()))
}

// Stop has a container's NodeManager end it.
func (n *Nodes) Stop(ctx context.Context, c *yarnpb.ContainerProto) error {
	client, err := n.dial(c.NodeId)
	if err != nil {
		return err
	}
	defer client.Close()
	r, err := call[yarnpb.StopContainersResponseProto](ctx, client, "stopContainers",
		&yarnpb.StopContainersRequestProto{ContainerId: []*yarnpb.ContainerIdProto{c.Id}})
	return errors.Join(err, refusal(r.GetFailedRequests()))
}

func refusal(failed []*yarnpb.ContainerExceptionMapProto) error {
	if len(failed) == 0 {
		return nil
	}
	e := failed[0].Exception
	return &rpc.Error{Class: e.GetClassName(), Message: e.GetMessage()}
}
