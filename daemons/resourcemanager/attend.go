package resourcemanager

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/consensus"
)

// Attend implements computepb.NodeServiceHandler.
func (s *server) Attend(ctx context.Context, conn *connect.BidiStream[computepb.NodeStatus, computepb.NodeOrders]) error {
	first, err := conn.Receive()
	if err != nil {
		return err
	}
	if first.Registration == nil || !first.Full {
		return connect.NewError(connect.CodeInvalidArgument, errors.New("a stream begins with a registration and a full status"))
	}
	// A deposed leader would not know its successor's applications, and would
	// have their containers stopped.
	l, err := s.leading(ctx, s.group.Verify)
	if err != nil {
		return consensus.ConnectError(err)
	}
	var n *node
	var own *stream
	l.do(func(c *cluster) { n, own = c.register(first) })
	disconnect := func() { l.do(func(c *cluster) { c.disconnect(n, own) }) }
	defer disconnect()

	// Only this handler's return can interrupt Receive, so it cannot wait for this goroutine.
	go func() {
		defer disconnect()
		for status, err := conn.Receive(); err == nil; status, err = conn.Receive() {
			l.do(func(c *cluster) {
				if n.stream == own {
					c.hear(n, status)
				}
			})
		}
	}()
	for {
		var orders *computepb.NodeOrders
		err := l.await(ctx, &own.changed, func(*cluster) bool {
			orders, own.orders = own.orders, nil
			return orders != nil || n.stream != own
		})
		if err != nil {
			return consensus.ConnectError(err)
		}
		if orders == nil {
			return connect.NewError(connect.CodeUnavailable, errors.New("the stream has been given up"))
		}
		if err := conn.Send(orders); err != nil {
			return err
		}
	}
}
