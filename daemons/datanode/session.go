package datanode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/daemons/datanode/internal/store"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
)

const (
	heartbeatEvery = time.Second
	// followerDelay gathers the reports to a NameNode that no client is waiting on.
	followerDelay = 25 * time.Millisecond
	// The wait before the next session doubles between these.
	minRedial = 25 * time.Millisecond
	maxRedial = 500 * time.Millisecond
)

// attend keeps a session open with one NameNode. It returns an error only if
// this host's disks are unusable.
func (d *dataNode) attend(ctx context.Context, endpoint string) error {
	transport := dial.Client(d.env.Identity, api.NameNode)
	defer transport.CloseIdleConnections()
	client := storagepb.NewDataNodeServiceClient(transport, dial.URL(endpoint))
	for wait := minRedial; ; wait = min(2*wait, maxRedial) {
		s := &session{dataNode: d, welcomed: make(chan struct{}), elected: make(chan struct{}, 1), results: make(chan *storagepb.Result, 16)}
		err := s.run(ctx, client)
		if _, fatal := errors.AsType[diskError](err); fatal {
			return err
		}
		if s.reported {
			wait = minRedial
		}
		// A NameNode that stays away is logged once.
		if wait == minRedial && ctx.Err() == nil {
			d.log.Warn("no session with a NameNode", "namenode", endpoint, "reason", dial.Message(err))
		}
		if !clock.Sleep(ctx, wait) {
			return nil
		}
	}
}

// A session is one stream to one NameNode. storage.proto has its rules.
type session struct {
	*dataNode
	stream  *connect.BidiStreamForClientSimple[storagepb.FromDataNode, storagepb.ToDataNode]
	parts   *errgroup.Group
	results chan *storagepb.Result
	// led is the term of the NameNode's latest order, and elected is
	// signalled when that changes.
	led     atomic.Uint64
	elected chan struct{}

	// pool is set before welcomed is closed.
	pool     *pool
	welcomed chan struct{}

	// These belong to the side that speaks.
	feed     *store.Feed
	toldTerm uint64
	reported bool
}

func (s *session) run(ctx context.Context, client storagepb.DataNodeServiceClient) (err error) {
	s.parts, ctx = errgroup.WithContext(ctx)
	if s.stream, err = client.Attend(ctx); err != nil {
		return err
	}
	defer s.stream.CloseResponse() //nolint:errcheck // The session has ended for another reason.
	s.parts.Go(func() error { return s.listen(ctx) })
	s.parts.Go(func() error {
		if err := s.speak(ctx); !errors.Is(err, io.EOF) {
			return err
		}
		return nil // The stream has ended, and the side that listens learns why.
	})
	s.parts.Go(func() error {
		// HTTP/2 looks at the context only when the request's body has ended.
		<-ctx.Done()
		return s.stream.CloseRequest()
	})
	return s.parts.Wait()
}

func (s *session) listen(ctx context.Context) error {
	m, err := s.stream.Receive()
	if err != nil {
		return err
	}
	if m.GetWelcome() == nil {
		return errors.New("the NameNode did not begin with a welcome")
	}
	if s.pool, err = s.openPool(m.GetWelcome()); err != nil {
		return err
	}
	close(s.welcomed)
	for {
		if m, err = s.stream.Receive(); err != nil {
			return err
		}
		switch m := m.Message.(type) {
		case *storagepb.ToDataNode_Keys:
			s.pool.learn(m.Keys)
		case *storagepb.ToDataNode_Command:
			s.obey(ctx, m.Command)
		}
	}
}

func (s *session) speak(ctx context.Context) error {
	host := s.env.Config.Host
	if err := s.stream.Send(&storagepb.FromDataNode{Message: &storagepb.FromDataNode_Registration{Registration: &storagepb.Registration{
		Host: host.Name, Address: host.Address, Port: uint32(host.Port(api.DataNode)), Rack: host.Rack,
	}}}); err != nil {
		return err
	}
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for s.feed == nil {
		select {
		case <-ticker.C:
		case <-s.welcomed:
			s.feed = s.pool.Subscribe()
			defer s.feed.Close()
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := s.heartbeat(); err != nil {
			return err
		}
	}
	for !s.reported {
		var page *storagepb.Replicas
		page, s.reported = s.feed.Inventory()
		if err := s.report(page, s.reported); err != nil {
			return err
		}
		if err := s.heartbeat(); err != nil {
			return err
		}
	}
	return s.keepInformed(ctx, ticker.C)
}

func (s *session) keepInformed(ctx context.Context, ticks <-chan time.Time) (err error) {
	for err == nil {
		select {
		case <-ticks:
			err = s.heartbeat()
		case <-s.elected:
			err = s.heartbeat()
		case <-s.feed.Changed:
			if s.pool.Term() != s.toldTerm {
				err = s.heartbeat()
			} else if s.leads() || clock.Sleep(ctx, followerDelay) {
				err = s.news()
			}
		case result := <-s.results:
			if err = s.news(); err == nil {
				err = s.stream.Send(&storagepb.FromDataNode{Message: &storagepb.FromDataNode_Result{Result: result}})
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (s *session) leads() bool { return s.led.Load() != 0 && s.led.Load() == s.pool.Term() }

func (s *session) report(page *storagepb.Replicas, endsInventory bool) error {
	return s.stream.Send(&storagepb.FromDataNode{Message: &storagepb.FromDataNode_Report{Report: &storagepb.Report{Replicas: page, EndsInventory: endsInventory}}})
}

func (s *session) news() error {
	for _, page := range s.feed.News() {
		if err := s.report(page, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) heartbeat() error {
	space := s.disks.Space()
	beat := &storagepb.Heartbeat{CapacityBytes: space.Capacity, RemainingBytes: space.Available, Transfers: uint32(s.transfers.Load())}
	if s.feed != nil {
		if err := s.pool.CheckFolders(); err != nil {
			return diskError{err}
		}
		// The term is read first: it promises that earlier removals have been reported.
		beat.Term, beat.UsedBytes = s.pool.Term(), s.pool.Used()
		if err := s.news(); err != nil {
			return err
		}
		s.toldTerm = beat.Term
	}
	if err := s.stream.Send(&storagepb.FromDataNode{Message: &storagepb.FromDataNode_Heartbeat{Heartbeat: beat}}); err != nil {
		return err
	}
	if s.reported && s.leads() {
		s.env.Health.Ready(api.NameNode)
	}
	return nil
}

// obey carries out an order that is not from a deposed leader. Removals are
// decided before it returns; all else goes on beside the session.
func (s *session) obey(ctx context.Context, c *storagepb.Command) {
	var failure error
	if err := s.pool.Fence(c.Term, func() { failure = s.remove(c) }); err != nil {
		s.log.Warn("ignored an order", "reason", err)
		failure = err
	}
	if s.led.Swap(c.Term) != c.Term {
		select {
		case s.elected <- struct{}{}:
		default:
		}
	}
	s.parts.Go(func() error {
		result := &storagepb.Result{Id: c.Id}
		if failure == nil {
			failure = s.carryOut(ctx, c, result)
		}
		if failure != nil {
			result.Error = failure.Error()
		}
		if c.Id != 0 {
			select {
			case s.results <- result:
			case <-ctx.Done():
			}
		}
		return nil
	})
}

func (s *session) remove(c *storagepb.Command) error {
	switch action := c.Action.(type) {
	case *storagepb.Command_Delete:
		rows, err := action.Delete.Replicas.Rows()
		if err != nil {
			return err
		}
		s.pool.Delete(rows)
	case *storagepb.Command_Purge:
		s.pool.Purge(action.Purge.Blocks)
	}
	return nil
}

func (s *session) carryOut(ctx context.Context, c *storagepb.Command, result *storagepb.Result) error {
	switch action := c.Action.(type) {
	case *storagepb.Command_Copy:
		return s.copyOnOrder(ctx, s.pool, action.Copy)
	case *storagepb.Command_Verify:
		return s.verify(ctx, s.pool, action.Verify.Block)
	case *storagepb.Command_Freeze:
		r, err := s.pool.Freeze(action.Freeze.Block, action.Freeze.RecoveryStamp)
		result.Frozen = &storagepb.FrozenReplica{State: r.State, Stamp: r.Stamp, Length: r.Length}
		return err
	case *storagepb.Command_Seal:
		seal := action.Seal
		return s.doubt(ctx, s.pool, seal.Block, s.pool.Seal(seal.Block, seal.RecoveryStamp, int64(seal.Length)))
	case nil:
		if unknown := c.ProtoReflect().GetUnknown(); len(unknown) > 0 {
			return fmt.Errorf("this version of the DataNode does not know the order %.16x", unknown)
		}
	}
	return nil
}
