package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/client"
	"github.com/howdah-project/howdah/internal/dial"
)

func (a *app) logsCommand() *cobra.Command {
	var host string
	var follow, previous bool
	cmd := &cobra.Command{
		Use:   "logs ROLE",
		Short: "Print the log of a role, or of the agent",
		Long:  "Print the log of a role's latest run, or of the agent's. With several hosts, each\nline begins with its host. Logs come straight from the agents, so no manager is needed.",
		Args:  oneArgument,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			hosts, err := c.LogSources(args[0], host)
			if err != nil {
				return err
			}
			req := &api.ReadLogRequest{Role: args[0], Follow: follow, Previous: previous}
			errs := make([]error, len(hosts))
			var readers sync.WaitGroup
			for i, h := range hosts {
				prefix := ""
				if len(hosts) > 1 {
					prefix = h.Name + "  "
				}
				readers.Go(func() {
					if err := a.printLog(ctx, c, h, req, prefix); err != nil && ctx.Err() == nil {
						errs[i] = fmt.Errorf("%s: %s", h.Name, dial.Message(err))
					}
				})
				if !follow {
					readers.Wait()
				}
			}
			readers.Wait()
			return errors.Join(errs...)
		}),
	}
	cmd.Flags().StringVar(&host, "host", "", "only on this host")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing what is logged, across restarts")
	cmd.Flags().BoolVar(&previous, "previous", false, "the run before the latest, such as the one that crashed")
	return cmd
}

func (a *app) printLog(ctx context.Context, c *client.Client, host *api.Host, req *api.ReadLogRequest, prefix string) error {
	r, w := io.Pipe()
	go func() { w.CloseWithError(c.ReadLog(ctx, host, req, w)) }()
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		if line != "" {
			say(a.stdout, "%s%s", prefix, strings.TrimRight(line, "\r\n"))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
