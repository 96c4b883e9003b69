package namenode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/daemons/namenode/internal/blockmap"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/port"
)

// maxReport is far above the size of a full page.
const maxReport = 4 << 20

type dataNodeStream = connect.BidiStream[storagepb.FromDataNode, storagepb.ToDataNode]

// A session is one DataNode's stream. It is guarded by softState.mu, and counts
// only while it is in softState.sessions.
type session struct {
	node   *blockmap.Node
	cancel context.CancelFunc
	outbox []*storagepb.ToDataNode
	filled signal
	// calls await the results of commands. They run under the lock.
	calls  map[uint64]func(*storagepb.Result)
	lastID uint64
}

func (s *session) send(m *storagepb.ToDataNode) {
	s.outbox = append(s.outbox, m)
	s.filled.raise()
}

// order sends a command in this leader's term. If done is not nil it is called
// once, even if the session ends first.
func (s *softState) order(to *session, c *storagepb.Command, done func(*storagepb.Result)) {
	c.Term = s.term
	if done != nil {
		to.lastID++
		c.Id, to.calls[to.lastID] = to.lastID, done
	}
	to.send(&storagepb.ToDataNode{Message: &storagepb.ToDataNode_Command{Command: c}})
}

// drop ends a session, unless it has ended.
func (s *softState) drop(session *session) {
	if s.sessions[session.node] != session {
		return
	}
	delete(s.sessions, session.node)
	s.blocks.Disconnect(session.node)
	session.cancel()
	for _, done := range session.calls {
		done(&storagepb.Result{Error: "the connection to the DataNode was lost"})
	}
	s.announce()
}

type controllerKey struct{}

// dataNodeService lets Attend reach the HTTP stream, whose deadlines are the
// only way to interrupt a Receive, or a Send to a peer that is frozen.
func (n *nameNode) dataNodeService() (string, http.Handler) {
	path, service := storagepb.NewDataNodeServiceHandler(n, connect.WithReadMaxBytes(maxReport))
	return path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		service.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), controllerKey{}, http.NewResponseController(w))))
	})
}

// Attend implements storagepb.DataNodeServiceHandler.
func (n *nameNode) Attend(ctx context.Context, stream *dataNodeStream) error {
	first, err := stream.Receive()
	if err != nil {
		return err
	}
	info, err := describeDataNode(ctx, first.GetRegistration())
	if err != nil {
		return connect.NewError(connect.CodeInvalidArgument, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session := &session{cancel: cancel, filled: newSignal(), calls: map[uint64]func(*storagepb.Result){}}
	if err := n.admit(ctx, session, info); err != nil {
		return connect.NewError(connect.CodeUnavailable, err)
	}
	defer n.soft.with(func(time.Time) { n.soft.drop(session) })

	sides, ctx := errgroup.WithContext(ctx)
	sides.Go(func() error { return n.soft.listen(session, stream) })
	sides.Go(func() error { return n.soft.speak(ctx, session, stream) })
	sides.Go(func() error {
		<-ctx.Done()
		c := ctx.Value(controllerKey{}).(*http.ResponseController)
		return errors.Join(c.SetReadDeadline(time.Unix(1, 0)), c.SetWriteDeadline(time.Unix(1, 0)))
	})
	err = sides.Wait()
	if errors.Is(err, io.EOF) {
		err = nil
	}
	n.env.Log.Info("a DataNode's session ended", "host", info.Host, "reason", err)
	return err
}

func describeDataNode(ctx context.Context, r *storagepb.Registration) (*statepb.DataNode, error) {
	if r.GetHost() == "" || r.Address == "" || r.Port == 0 {
		return nil, errors.New("a session must begin with a registration that has a host, an address and a port")
	}
	// Clients are given the IP address, and are matched to hosts by it.
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(r.Address, "0"))
	if err != nil {
		return nil, fmt.Errorf("the NameNode cannot resolve the address of %s: %w", r.Host, err)
	}
	return &statepb.DataNode{
		Id: port.Caller(ctx).Host, Host: r.Host, Address: r.Address, Ip: address.IP.String(), Port: r.Port, Rack: r.Rack,
	}, nil
}

// admit begins a session, once the namespace exists and all its blocks are loaded.
func (n *nameNode) admit(ctx context.Context, session *session, info *statepb.DataNode) error {
	s := n.soft
	err := errors.New("the NameNode is not ready for reports")
	s.await(ctx, time.Now().Add(time.Minute), func(now time.Time) bool {
		keys := n.keys.Load()
		if keys == nil || s.loadFrom != 0 {
			return false
		}
		for _, node := range s.blocks.Named([]string{info.Id}) {
			if old := s.sessions[node]; old != nil {
				s.drop(old)
			}
		}
		if session.node, err = s.blocks.Connect(info, now); err != nil {
			return true
		}
		for _, node := range s.blocks.Replace(session.node) {
			s.log.Warn("a DataNode is dead: its host was enrolled anew", "host", node.Info.Host)
			if old := s.sessions[node]; old != nil {
				s.drop(old)
			}
		}
		s.sessions[session.node] = session
		n.newcomers.raise()
		welcome := &storagepb.Welcome{BlockPool: keys.pool, Keys: keys.forDataNodes()}
		session.send(&storagepb.ToDataNode{Message: &storagepb.ToDataNode_Welcome{Welcome: welcome}})
		if s.term != 0 {
			s.order(session, new(storagepb.Command), nil)
		}
		return true
	})
	return err
}

func (s *softState) speak(ctx context.Context, session *session, stream *dataNodeStream) error {
	for session.filled.await(ctx, nil) {
		var outbox []*storagepb.ToDataNode
		s.with(func(time.Time) { outbox, session.outbox = session.outbox, nil })
		for _, m := range outbox {
			if err := stream.Send(m); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (s *softState) listen(session *session, stream *dataNodeStream) error {
	for {
		m, err := stream.Receive()
		if err == nil {
			s.with(func(now time.Time) { err = s.hear(session, m, now) })
		}
		if err != nil {
			return err
		}
	}
}

func (s *softState) hear(session *session, m *storagepb.FromDataNode, now time.Time) error {
	node := session.node
	if s.sessions[node] != session {
		return errors.New("the NameNode ended it")
	}
	s.blocks.Hear(node, m.GetHeartbeat(), now)
	switch m := m.Message.(type) {
	case *storagepb.FromDataNode_Report:
		rows, err := m.Report.Replicas.Rows()
		if err != nil {
			return err
		}
		for r := range rows {
			s.blocks.Report(node, r)
		}
		if m.Report.EndsInventory {
			s.blocks.EndInventory(node)
			s.log.Info("a DataNode has reported", "host", node.Info.Host, "replicas", node.Replicas())
		}
	case *storagepb.FromDataNode_Result:
		if done := session.calls[m.Result.Id]; done != nil {
			delete(session.calls, m.Result.Id)
			done(m.Result)
		}
	default:
		return nil // what a heartbeat changes can wait for the next tick
	}
	s.announce()
	return nil
}
