package mapreduce

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/mapreduce/internal/master"
	"github.com/howdah-project/howdah/mapreduce/internal/staging"
	"github.com/howdah-project/howdah/mapreduce/internal/umbilical"
	"github.com/howdah-project/howdah/mapreduce/internal/worker"
)

// Main must be the first thing that a program does, and be given every job that
// the program may submit. If the cluster started this process, Main does the
// job's work and exits. Otherwise it returns at once.
func Main(jobs ...*Job) {
	if !inContainer() {
		return
	}
	if err := serve(os.Args[2], jobs); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func inContainer() bool { return len(os.Args) == 3 && os.Args[1] == umbilical.Argument }

func serve(role string, jobs []*Job) error {
	programs := map[string]worker.Program{}
	for _, job := range jobs {
		if _, taken := programs[job.Name]; taken {
			return fmt.Errorf("mapreduce.Main was given two jobs named %q", job.Name)
		}
		programs[job.Name] = job.program()
	}
	id, err := yarn.ParseContainerID(os.Getenv("CONTAINER_ID"))
	if err != nil {
		return fmt.Errorf("read CONTAINER_ID: %w", err)
	}
	session, err := staging.Connect("", "")
	if err != nil {
		return err
	}
	if role == umbilical.Worker {
		return worker.Run(context.Background(), session, id, programs)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return master.Run(ctx, session, id, func(name string) bool { _, ok := programs[name]; return ok })
}
