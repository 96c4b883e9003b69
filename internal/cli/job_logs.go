package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/client"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/internal/yarn"
)

func (a *app) jobLogsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logs ID",
		Short: "Print what a job's containers have written to their logs",
		Long:  "Print what a job's containers have written to their logs, so far.\nThe NodeManagers keep them for three days after the job.",
		Args:  cobra.ExactArgs(1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			id, err := yarn.ParseAppID(args[0])
			if err != nil {
				return usageError{err}
			}
			http := dial.Client(c.Cluster.Identity, api.NodeManager)
			defer http.CloseIdleConnections()
			var files int
			var errs []error
			for _, host := range c.Cluster.Deployment.Spec.HostsOf(api.NodeManager) {
				n, err := a.printJobLogs(ctx, computepb.NewLogServiceClient(http, dial.URL(host.Endpoint(api.NodeManager))), host.Name, id)
				if files += n; ctx.Err() != nil {
					return ctx.Err()
				} else if err != nil {
					errs = append(errs, fmt.Errorf("%s: %s", host.Name, dial.Message(err)))
				}
			}
			if files == 0 && len(errs) == 0 {
				return fmt.Errorf("no NodeManager has logs of %v", id)
			}
			return errors.Join(errs...)
		}),
	}
}

// maxLogLine is the length at which a line is broken.
const maxLogLine = 1 << 20

func (a *app) printJobLogs(ctx context.Context, logs computepb.LogServiceClient, host string, id yarn.AppID) (files int, err error) {
	stream, err := logs.ReadLogs(ctx, &computepb.ReadLogsRequest{Application: id.Proto()})
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	var title string
	var pending []byte // A piece may end within a character, so only whole lines are printed.
	flush := func(n int) {
		if n > 0 {
			say(a.stdout, "%s", bytes.TrimSuffix(pending[:n], []byte("\n")))
			pending = pending[n:]
		}
	}
	for stream.Receive() {
		piece := stream.Msg()
		if next := fmt.Sprintf("==> %s/%s on %s <==", piece.Container, piece.File, host); next != title {
			flush(len(pending))
			files, title = files+1, next
			say(a.stdout, "%s", plain.Line(title))
		}
		pending = append(pending, piece.Data...)
		if flush(bytes.LastIndexByte(pending, '\n') + 1); len(pending) > maxLogLine {
			flush(len(pending))
		}
	}
	flush(len(pending))
	return files, stream.Err()
}
