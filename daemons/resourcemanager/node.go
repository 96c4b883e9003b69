package resourcemanager

import (
	"fmt"
	"time"

	"github.com/howdah-project/howdah/daemons/resourcemanager/scheduler"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/yarn"
)

type node struct {
	endpoint string
	info     *computepb.Registration
	room     *scheduler.Node
	stream   *stream // nil while it has none
	heard    time.Time
	trouble  string
	dead     bool
	// containers keeps an ended one until a full status lacks it, so that a
	// status which was already on its way does not bring it back.
	containers map[yarn.ContainerID]*container
}

// stream is one connection of a node.
type stream struct {
	orders  *computepb.NodeOrders // not sent yet, or nil
	changed signal
}

type container struct {
	id      yarn.ContainerID
	node    *node
	grant   *scheduler.Grant
	created time.Time
	// status is the node's latest word, and nil until it has started the container.
	status *computepb.ContainerStatus
	// unwanted is why the container is to stop though its attempt goes on.
	unwanted *computepb.ContainerExit
	// exit is set when the grant is released.
	exit *computepb.ContainerExit
	// known is whether the ApplicationMaster has confirmed that it knows of the exit.
	known bool
}

func aborted(why string) *computepb.ContainerExit {
	return &computepb.ContainerExit{Status: yarn.ExitAborted, Diagnostics: why}
}

// order returns the node's next orders, to add to. Without a stream they are lost.
func (n *node) order() *computepb.NodeOrders {
	if n.stream == nil {
		return &computepb.NodeOrders{}
	}
	if n.stream.orders == nil {
		n.stream.orders = &computepb.NodeOrders{}
		n.stream.changed.raise()
	}
	return n.stream.orders
}

func (c *cluster) liveness(n *node) api.Liveness {
	switch {
	case n.dead:
		return api.Liveness_LIVENESS_DEAD
	case n.stream == nil || c.now.Sub(n.heard) > silentAfter:
		return api.Liveness_LIVENESS_SILENT
	}
	return api.Liveness_LIVENESS_UP
}

// register takes a stream's first status. It replaces the node's earlier stream.
func (c *cluster) register(status *computepb.NodeStatus) (*node, *stream) {
	info := status.Registration
	endpoint := yarn.Endpoint(info.Id)
	n := c.nodes[endpoint]
	if n == nil {
		n = &node{endpoint: endpoint, room: &scheduler.Node{}, containers: map[yarn.ContainerID]*container{}}
		c.nodes[endpoint], c.nodeOf[n.room] = n, n
	} else if !n.dead {
		c.scheduler.RemoveNode(n.room)
	}
	c.disconnect(n, n.stream)
	n.info, n.stream, n.dead = info, &stream{}, false
	n.room.Host, n.room.Name, n.room.Rack, n.room.Capacity = info.Id.GetHost(), info.Name, info.Rack, sizeOf(info.Capacity)
	c.scheduler.AddNode(n.room)
	n.order().Keys = c.term.NodeKeys
	c.hear(n, status)
	c.log.Info("NodeManager registered", "host", info.Name, "capacity", n.room.Capacity, "containers", len(status.Containers))

	// An order to start an ApplicationMaster may have been lost with the last stream.
	for _, a := range c.unfinished {
		if run := a.attempt; run != nil && run.launched && a.record.Attempt.Node == endpoint && (run.master == nil || run.master.status == nil) {
			c.endAttempt(a, "its ApplicationMaster is no longer on "+info.Name, false)
		}
	}
	c.nodesChanged.raise()
	return n, n.stream
}

func (c *cluster) disconnect(n *node, s *stream) {
	if s != nil && n.stream == s {
		n.stream = nil
		s.changed.raise()
		c.scheduler.SetOpen(n.room, false)
	}
}

// hear takes a status from the node's current stream.
func (c *cluster) hear(n *node, status *computepb.NodeStatus) {
	n.heard, n.trouble = c.now, status.Trouble
	for _, s := range status.Containers {
		id := yarn.ContainerIDOf(s.Id)
		k := n.containers[id]
		if k == nil {
			k = c.adopt(n, id, s)
		}
		if k.status = s; s.Exit != nil {
			c.endContainer(k, s.Exit)
		}
		c.settle(k)
	}
	if status.Full {
		c.hearAll(n, status)
	}
	c.scheduler.SetOpen(n.room, n.trouble == "")
}

func (c *cluster) hearAll(n *node, status *computepb.NodeStatus) {
	listed := make(map[yarn.ContainerID]bool, len(status.Containers))
	for _, s := range status.Containers {
		listed[yarn.ContainerIDOf(s.Id)] = true
	}
	for _, k := range sortedContainers(n.containers) {
		switch {
		case listed[k.id]:
			continue
		case k.status != nil:
			c.endContainer(k, aborted("it is no longer on "+n.info.Name))
		case c.now.Sub(k.created) > containerExpiry:
			c.endContainer(k, aborted("it was not started within "+containerExpiry.String()))
		}
		if k.exit != nil {
			delete(n.containers, k.id)
		}
	}
	for _, id := range status.Applications {
		if a, err := c.find(yarn.AppIDOf(id)); err != nil || a.saved.Outcome != nil {
			orders := n.order()
			orders.Finish = append(orders.Finish, id)
		}
	}
}

// adopt accounts for a container that this leader does not know.
func (c *cluster) adopt(n *node, id yarn.ContainerID, status *computepb.ContainerStatus) *container {
	k := &container{
		id: id, node: n, created: time.UnixMilli(status.StartedUnixMs),
		grant: &scheduler.Grant{Node: n.room, Class: scheduler.Class{Priority: status.Priority, Size: sizeOf(status.Resource)}},
	}
	n.containers[id] = k
	a, run := c.attemptOf(id.Attempt)
	if run != nil && id.Epoch() < c.term.Epoch {
		run.containers[id] = k
		k.grant.App, k.grant.Master = a.share, id.ID == a.record.Attempt.Container
		if k.grant.Master {
			run.master = k
		}
		if run.released[id] {
			k.unwanted = aborted("its application released it")
		}
	} else if run != nil {
		// This leader granted it, so it has told the application that it ended.
		k.unwanted, k.known = aborted("it was started after its grant had ended"), true
	}
	c.scheduler.Adopt(k.grant)
	return k
}

// attemptOf returns nils unless the attempt is its application's current one.
func (c *cluster) attemptOf(id yarn.AttemptID) (*app, *attempt) {
	if a := c.apps[id.App]; a != nil && a.attempt != nil && a.attempt.id == id {
		return a, a.attempt
	}
	return nil, nil
}

// endContainer releases a container's room and tells its application, once.
func (c *cluster) endContainer(k *container, exit *computepb.ContainerExit) {
	if k.exit != nil {
		return
	}
	k.exit = exit
	c.scheduler.Release(k.grant)
	a, run := c.attemptOf(k.id.Attempt)
	if run == nil || run.containers[k.id] == nil {
		return
	}
	delete(run.containers, k.id)
	if k == run.master {
		a.share.MasterLost(k.node.room)
		c.endAttempt(a, fmt.Sprintf("its ApplicationMaster on %s ended: %s", k.node.info.Name, exit.Diagnostics), !yarn.Blameless(exit.Status))
		return
	}
	run.ended = append(run.ended, k)
	a.touch()
}

// settle gives the order, if any, that a container's state calls for.
func (c *cluster) settle(k *container) {
	over, stop := c.verdict(k)
	switch {
	case k.status.GetExit() != nil:
		if over || k.known {
			orders := k.node.order()
			orders.Forget = append(orders.Forget, k.id.Proto())
		}
	case stop == nil:
	case k.status == nil:
		c.endContainer(k, stop)
	default:
		orders := k.node.order()
		orders.Stop = append(orders.Stop, &computepb.StopOrder{Id: k.id.Proto(), Exit: stop})
	}
}

// verdict returns whether the log has the end of the container's attempt, and
// why the container should stop, if it should.
func (c *cluster) verdict(k *container) (over bool, stop *computepb.ContainerExit) {
	a, err := c.find(k.id.Attempt.App)
	switch {
	case err != nil || a.saved.Outcome != nil:
		if err == nil && a.saved.Outcome.Kind == computepb.Outcome_KIND_FINISHED && k.id == masterOf(a.saved) &&
			c.now.Sub(time.UnixMilli(a.saved.Outcome.UnixMs)) < finishGrace {
			return true, nil
		}
		return true, &computepb.ContainerExit{Status: yarn.ExitAfterTheEnd, Diagnostics: "its application has ended"}
	case k.id.Attempt.Number < a.saved.Attempt.Number:
		return true, &computepb.ContainerExit{Status: yarn.ExitByManager, Diagnostics: "its ApplicationMaster has ended"}
	case k.exit != nil:
		return false, k.exit
	}
	return false, k.unwanted
}

func masterOf(record *computepb.Application) yarn.ContainerID {
	return yarn.ContainerID{
		Attempt: yarn.AttemptID{App: yarn.AppIDOf(record.Submission.ApplicationId), Number: record.Attempt.Number},
		ID:      record.Attempt.Container,
	}
}

// checkNode closes a silent node, and gives up on one that stays so.
func (c *cluster) checkNode(n *node) {
	if n.dead || c.now.Sub(n.heard) <= silentAfter {
		return
	}
	c.scheduler.SetOpen(n.room, false)
	if c.now.Sub(n.heard) <= deadAfter {
		return
	}
	c.log.Warn("NodeManager lost", "host", n.info.Name)
	c.disconnect(n, n.stream)
	n.dead = true
	c.scheduler.RemoveNode(n.room)
	for _, k := range sortedContainers(n.containers) {
		c.endContainer(k, aborted(fmt.Sprintf("the NodeManager on %s was silent for %v", n.info.Name, deadAfter)))
	}
}
