package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/agent/internal/runlog"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/port"
)

// logService implements api.AgentServiceHandler.
type logService struct{ *agent }

func (s logService) ReadLog(ctx context.Context, req *api.ReadLogRequest, stream *connect.ServerStream[api.LogChunk]) error {
	if err := port.RequireUser(ctx, s.orders.Load().Agent.Admin); err != nil {
		return err
	}
	err := fs.ErrNotExist
	if filepath.IsLocal(req.Role) {
		err = runlog.Dir(s.Dir.Logs(req.Role)).Read(ctx, chunks{stream}, req.Previous, req.Follow)
	}
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case req.Previous:
		return connect.NewError(connect.CodeNotFound, fmt.Errorf("%s has no earlier run here", req.Role))
	}
	return connect.NewError(connect.CodeNotFound, fmt.Errorf("%s has not run here", req.Role))
}

type chunks struct {
	stream *connect.ServerStream[api.LogChunk]
}

func (c chunks) Write(p []byte) (int, error) { return len(p), c.stream.Send(&api.LogChunk{Data: p}) }
