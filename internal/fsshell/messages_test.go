package fsshell

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/howdah-project/howdah/hdfs"
)

func TestAnErrorNamesTheTargetAndNotItsPartialCopy(t *testing.T) {
	s := start(t, 1)
	for _, target := range []string{"/c:d", `/"c":d`} {
		_, stderr, exit := s.run(t.Context(), strings.NewReader("x"), "-put", "-", target)
		if exit != 1 || !strings.Contains(stderr, "colon") || strings.Contains(stderr, "COPYING") {
			t.Errorf("%s: exit %d: %s", target, exit, stderr)
		}
	}
}

// interrupter presses Ctrl-C at the end of the first line.
type interrupter struct {
	text   string
	cancel context.CancelFunc
}

func (i *interrupter) Write(p []byte) (int, error) {
	if i.text += string(p); strings.HasSuffix(i.text, "\n") {
		i.cancel()
	}
	return len(p), nil
}

func TestSetrepSaysWhyItStillWaits(t *testing.T) {
	s := start(t, 1)
	must(t, s.client.WriteFile(t.Context(), "/f", []byte("x"), hdfs.CreateOptions{}))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stderr := &interrupter{cancel: cancel}
	Run(ctx, func(context.Context) (*hdfs.Client, error) { return s.client, nil }, []string{"-setrep", "-w", "9", "/f"}, Stdio{nil, io.Discard, stderr})
	if !strings.Contains(stderr.text, "1 of 9 replicas") || !strings.Contains(stderr.text, "cannot finish unless 9 DataNodes") {
		t.Errorf("it said %q", stderr.text)
	}
}
