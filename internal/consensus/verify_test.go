package consensus

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

// A partition lets calls through until it begins. It then holds the answers
// that are on their way until they are released, and fails every later call.
type partition struct {
	*raft.InmemTransport
	begun   atomic.Bool
	release chan struct{}
}

func (p *partition) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (p *partition) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	select {
	case <-p.release:
		return errors.New("cut off")
	default:
	}
	err := p.InmemTransport.AppendEntries(id, to, req, resp)
	if p.begun.Load() {
		<-p.release
	}
	return err
}

// A leader that was frozen finds such answers in its sockets when it wakes,
// and another may have been elected and written since they were given.
func TestAnswersFromBeforeAReadDoNotVerifyIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, near := raft.NewInmemTransport("leader")
		_, far := raft.NewInmemTransport("follower")
		near.Connect("follower", far)
		far.Connect("leader", near)
		network, g := &partition{InmemTransport: near, release: make(chan struct{})}, &Group[int]{id: "leader"}
		run := func(id raft.ServerID, timeout time.Duration, transport raft.Transport) *raft.Raft {
			config, logs := raft.DefaultConfig(), raft.NewInmemStore()
			config.LocalID, config.Logger = id, raftLog(slog.New(slog.DiscardHandler))
			config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = timeout, timeout, timeout
			r, err := raft.NewRaft(config, new(raft.MockFSM), logs, logs, raft.NewDiscardSnapshotStore(), transport)
			if err == nil {
				err = r.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: "leader", Address: "leader"}, {ID: "follower", Address: "follower"}}}).Error()
			}
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				_ = r.Shutdown().Error()
				time.Sleep(time.Hour) // for the transport's time-outs
			})
			return r
		}
		run("follower", time.Hour, far)
		g.raft = run("leader", time.Second, witnessed{network, &g.witness})
		time.Sleep(5 * time.Second)
		g.standing.Set(standing{serving: g.raft.CurrentTerm()})
		if err := g.Verify(t.Context()); err != nil {
			t.Fatal(err)
		}

		network.begun.Store(true)
		time.Sleep(300 * time.Millisecond)
		verdict := make(chan error)
		go func() { verdict <- g.Verify(t.Context()) }()
		synctest.Wait()
		close(network.release)
		if <-verdict == nil {
			t.Error("a read was allowed, and no follower has answered since it began")
		}
	})
}
