package shuffle

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/yarn"
)

// cutConn breaks once it has written a number of bytes.
type cutConn struct {
	net.Conn
	left int
}

func (c *cutConn) Write(p []byte) (int, error) {
	if c.left -= len(p); c.left < 0 {
		return 0, io.ErrClosedPipe
	}
	return c.Conn.Write(p)
}

func TestFetch(t *testing.T) {
	const attempt = "attempt_1_0001_m_000000_0"
	dir, app, key := t.TempDir(), yarn.AppID{Timestamp: 1, Sequence: 1}, []byte("key")
	data := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for name, content := range map[string][]byte{DataPath(attempt): data, IndexPath(attempt): Index([]int64{100, 300_000, 400_000})} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := Server{
		Port: listener.Addr().(*net.TCPAddr).Port,
		Key:  func(yarn.AppID) []byte { return key },
		Open: func(_ yarn.AppID, name string) (*os.File, error) { return os.OpenInRoot(dir, name) },
	}
	var conns atomic.Int32
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		rpc.Accept(t.Context(), listener, slog.New(slog.DiscardHandler), func(_ context.Context, conn net.Conn) {
			defer conn.Close()
			if conns.Add(1) == 1 {
				conn = &cutConn{conn, 100_000}
			}
			server.ServeConn(conn, conn)
		})
	})
	fetch := func(key, attempt string, partition int) ([]byte, error) {
		client := NewClient(app, []byte(key), nil)
		defer client.Close()
		r, _, err := client.Fetch(t.Context(), listener.Addr().String(), attempt, partition)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return io.ReadAll(r)
	}

	if got, err := fetch("key", attempt, 1); err != nil || !bytes.Equal(got, data[100:]) || conns.Load() != 2 {
		t.Errorf("over a connection that breaks: %d bytes on %d connections, %v", len(got), conns.Load(), err)
	}
	for _, c := range []struct {
		key, attempt string
		partition    int
		want         string
	}{
		{"other", attempt, 0, "401"},
		{"key", "attempt_/../x", 0, "invalid argument"},
		{"key", "attempt_2", 0, "no such file"},
		{"key", attempt, 3, "no such partition"},
		{"key", attempt, 2, "breaks off after 0 of 100000 bytes"},
	} {
		if _, err := fetch(c.key, c.attempt, c.partition); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
