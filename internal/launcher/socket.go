package launcher

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/api"
)

// Listen binds the Unix socket, for callers that run as uid and no others.
func Listen(socket string, uid int) (net.Listener, error) {
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Chmod(socket, 0o600), os.Chown(socket, uid, -1)); err != nil {
		listener.Close()
		return nil, err
	}
	return checkedListener{listener, uid}, nil
}

// Serve answers on the listener until the context ends.
func (l *Launcher) Serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle(api.NewLauncherServiceHandler(l, connect.WithCompression("gzip", nil, nil)))
	server := &http.Server{Handler: mux}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

type checkedListener struct {
	*net.UnixListener
	uid int
}

func (l checkedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		uid := -1
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { uid = peerUID(int(fd)) }) // on failure uid matches nobody
		}
		if uid == l.uid {
			return conn, nil
		}
		conn.Close()
	}
}

// Dial returns a client. While the agent is away, calls fail with CodeUnavailable.
func Dial(socket string) api.LauncherServiceClient {
	return api.NewLauncherServiceClient(&http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "unix", socket)
		},
	}}, "http://agent")
}
