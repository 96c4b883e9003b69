package nodemanager

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/port"
	"github.com/howdah-project/howdah/internal/yarn"
)

const (
	// The logs of ended applications are kept this long, and up to this size in all.
	logLife   = 3 * 24 * time.Hour
	logsLimit = 2 << 30
	// ownerFile names the user, beside the folders of an application's containers.
	ownerFile = "user"
	// lastWordsSize is how much of each end of stderr a failure's diagnostics quote.
	lastWordsSize = 1 << 10
)

func (m *manager) makeLogDir(id yarn.ContainerID, user string) (string, error) {
	m.mu.Lock() // Two containers of the application may be starting.
	defer m.mu.Unlock()
	app := m.scratch.first(logsDir, id.Attempt.App.String())
	dir := filepath.Join(app, id.String())
	err := makeDir(app, readableDir)
	if _, missing := os.Stat(filepath.Join(app, ownerFile)); err == nil && missing != nil {
		err = writeFile(filepath.Join(app, ownerFile), []byte(user), 0o600)
	}
	return dir, errors.Join(err, makeDir(dir, writableDir))
}

// lastWords quotes a container's stderr. A crashing Go program says why at the
// start, and most others at the end.
func (m *manager) lastWords(id yarn.ContainerID) string {
	f, err := openWithin(m.scratch.first(logsDir, id.Attempt.App.String(), id.String()), "stderr")
	if err != nil {
		return ""
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	read := func(offset, n int64) []byte {
		data, _ := io.ReadAll(io.NewSectionReader(f, offset, n))
		return data
	}
	text := read(0, 2*lastWordsSize)
	if size > 2*lastWordsSize && len(text) > lastWordsSize {
		text = slices.Concat(text[:lastWordsSize], []byte("\n…\n"), read(size-lastWordsSize, lastWordsSize))
	}
	if text = bytes.TrimSpace(text); len(text) == 0 {
		return ""
	}
	return "; its stderr says:\n" + strings.ToValidUTF8(string(text), "?")
}

// ReadLogs implements computepb.LogServiceHandler.
func (m *manager) ReadLogs(ctx context.Context, request *computepb.ReadLogsRequest, stream *connect.ServerStream[computepb.LogPiece]) error {
	id := yarn.AppIDOf(request.Application)
	app := m.scratch.first(logsDir, id.String())
	owner, err := os.ReadFile(filepath.Join(app, ownerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if user := port.Caller(ctx).User; user != string(owner) && user != m.env.Config.Admin {
		return connect.NewError(connect.CodePermissionDenied, fmt.Errorf("%s may not read the logs of %v, which belongs to %s", user, id, owner))
	}
	names, err := fs.Glob(os.DirFS(app), "container_*/*")
	for _, name := range names {
		container, file, _ := strings.Cut(name, "/")
		f, err := openWithin(filepath.Join(app, container), file)
		if err != nil {
			continue // not a log
		}
		_, err = io.Copy(logSender{stream, container, file}, f)
		if f.Close(); err != nil {
			return err
		}
	}
	return err
}

type logSender struct {
	stream          *connect.ServerStream[computepb.LogPiece]
	container, file string
}

func (s logSender) Write(p []byte) (int, error) {
	return len(p), s.stream.Send(&computepb.LogPiece{Container: s.container, File: []byte(s.file), Data: p})
}

func (m *manager) expireLogs(now time.Time) {
	entries, err := os.ReadDir(m.scratch.first(logsDir))
	if err != nil {
		m.env.Log.Warn("cannot list the containers' logs", "error", err)
	}
	var ended []fs.FileInfo
	for _, entry := range entries {
		id, _ := yarn.ParseAppID(entry.Name())
		m.mu.Lock()
		running := m.apps[id] != nil
		m.mu.Unlock()
		if info, err := entry.Info(); err == nil && !running {
			ended = append(ended, info)
		}
	}
	slices.SortFunc(ended, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	left := int64(logsLimit)
	for _, info := range ended {
		dir := m.scratch.first(logsDir, info.Name())
		if size := treeSize(dir); size > left || now.Sub(info.ModTime()) > logLife {
			m.remove(dir)
		} else {
			left -= size
		}
	}
}
