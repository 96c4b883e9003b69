package consensus

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// raftLog passes Raft's warnings on to the daemon's log.
func raftLog(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	logger.RegisterSink(&raftSink{log: log, last: map[string]time.Time{}})
	return logger
}

// raftSink says each thing at most every ten seconds. Raft reports a dead
// follower many times a second.
type raftSink struct {
	log  *slog.Logger
	mu   sync.Mutex
	last map[string]time.Time
}

func (s *raftSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if level < hclog.Warn {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last[message]) > 10*time.Second {
		s.last[message] = time.Now()
		s.log.Log(context.Background(), slog.LevelWarn, "raft: "+message, args...)
	}
}

type pebbleLog struct{ log *slog.Logger }

func (l pebbleLog) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLog) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }
func (l pebbleLog) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
