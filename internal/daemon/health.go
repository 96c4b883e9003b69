package daemon

import (
	"context"
	"maps"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/latest"
)

// Health collects what the parts of a daemon wait for. The daemon is ready
// when none of them waits.
type Health struct{ state latest.Value[health] }

type health struct {
	waits    map[string]string // by part
	leader   bool
	unformed string
}

// WaitFor says that a part lacks something, such as "a NameNode to register with".
func (h *Health) WaitFor(part, what string) {
	h.state.Update(func(s health) health {
		waits := map[string]string{}
		maps.Copy(waits, s.waits)
		if waits[part] = what; what == "" {
			delete(waits, part)
		}
		s.waits = waits
		return s
	})
}

// Ready says that a part lacks nothing.
func (h *Health) Ready(part string) { h.WaitFor(part, "") }

// SetReplica says whether the daemon leads its Raft group, and gives the
// replica's id for as long as it is in no group.
func (h *Health) SetReplica(leader bool, unformed string) {
	h.state.Update(func(s health) health {
		s.leader, s.unformed = leader, unformed
		return s
	})
}

// Report returns the health as the agent sees it.
func (h *Health) Report() *api.DaemonHealth { return h.state.Load().report() }

func (s health) report() *api.DaemonHealth {
	return &api.DaemonHealth{
		WaitingFor:      strings.Join(slices.Sorted(maps.Values(s.waits)), " and "),
		Leader:          s.leader,
		UnformedReplica: s.unformed,
	}
}

// WatchHealth implements api.DaemonServiceHandler.
func (h *Health) WatchHealth(ctx context.Context, _ *api.WatchHealthRequest, stream *connect.ServerStream[api.DaemonHealth]) error {
	var sent *api.DaemonHealth
	return h.state.Follow(ctx, func(s health) error {
		report := s.report()
		if proto.Equal(report, sent) {
			return nil
		}
		sent = report
		return stream.Send(report)
	})
}
