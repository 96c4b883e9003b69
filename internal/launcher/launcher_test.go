package launcher

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/howdah-project/howdah/internal/api"
)

// serve runs a launcher in the working folder, for callers that run as uid.
func serve(t *testing.T, uid int) (client api.LauncherServiceClient, stop func()) {
	t.Helper()
	l, err := Open("containers", nil)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := Listen("socket", os.Getuid())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- l.Serve(ctx, checkedListener{listener.(checkedListener).UnixListener, uid}) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		stop()
		l.TerminateAll(0)
		l.Close()
	})
	return Dial("socket"), stop
}

func request(id, script string) *api.LaunchRequest {
	return &api.LaunchRequest{Id: id, Command: []string{"/bin/sh", "-c", script}, Stdout: os.DevNull, Stderr: os.DevNull}
}

func wantCode(t *testing.T, what string, err error, code connect.Code) {
	t.Helper()
	if connect.CodeOf(err) != code {
		t.Errorf("%s: got %v, want %s", what, err, code)
	}
}

func TestContainersOutliveTheLauncher(t *testing.T) {
	t.Chdir(t.TempDir())
	ctx, long, short := t.Context(), &api.ContainerRef{Id: "long"}, &api.ContainerRef{Id: "short"}
	client, stop := serve(t, os.Getuid())
	first, err := client.Launch(ctx, request(long.Id, "exec sleep 60"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Launch(ctx, request(short.Id, "exit 5")); err != nil {
		t.Fatal(err)
	}
	stop()
	_, err = Dial("socket").AwaitExit(ctx, long)
	wantCode(t, "a call while the launcher is away", err, connect.CodeUnavailable)
	if err := os.Mkdir("containers/never-started", 0o700); err != nil {
		t.Fatal(err)
	}

	client, _ = serve(t, os.Getuid())
	if again, err := client.Launch(ctx, request(long.Id, "exit 1")); !proto.Equal(first, again) {
		t.Errorf("a repeated launch gave %v, %v; want %v", again, err, first)
	}
	if exit, err := client.AwaitExit(ctx, short); exit.GetCode() != 5 {
		t.Errorf("got %v, %v", exit, err)
	}
	_, err = client.Forget(ctx, long)
	wantCode(t, "forgetting what runs", err, connect.CodeFailedPrecondition)
	if exit, err := client.Terminate(ctx, &api.TerminateRequest{Id: long.Id, Grace: durationpb.New(time.Minute)}); exit.GetCode() != 143 {
		t.Errorf("got %v, %v", exit, err)
	}
	for range 2 {
		if _, err := client.Forget(ctx, long); err != nil {
			t.Error(err)
		}
	}
	_, err = client.AwaitExit(ctx, long)
	wantCode(t, "a forgotten container", err, connect.CodeNotFound)
	list, err := client.ListLaunched(ctx, &api.ListLaunchedRequest{})
	if records, _ := os.ReadDir("containers"); len(list.GetContainers()) != 1 || len(records) != 1 {
		t.Errorf("left: %v, %v, and the records %v", list, err, records)
	}
}

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	client, stop := serve(t, os.Getuid())
	for _, id := range []string{"", "..", "a/b", "a/../b"} {
		_, err := client.Launch(t.Context(), request(id, "exit"))
		wantCode(t, "the id "+id, err, connect.CodeInvalidArgument)
	}
	_, err := client.Launch(t.Context(), &api.LaunchRequest{Id: "empty"})
	wantCode(t, "no command", err, connect.CodeFailedPrecondition)
	stop()

	client, _ = serve(t, os.Getuid()+1)
	if _, err := client.ListLaunched(t.Context(), &api.ListLaunchedRequest{}); err == nil {
		t.Error("another account was served")
	}
}
