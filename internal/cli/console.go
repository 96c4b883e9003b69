package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/client"
	"github.com/howdah-project/howdah/internal/dev"
	"github.com/howdah-project/howdah/internal/home"
	"github.com/howdah-project/howdah/internal/jobs"
	"github.com/howdah-project/howdah/tui/console"
)

func (a *app) consoleCommand() *cobra.Command {
	return &cobra.Command{Use: "console", Short: "Open the console", Args: cobra.NoArgs, RunE: a.openConsole}
}

func (a *app) canDraw() bool { return isTerminal(a.stdin) && isTerminal(a.stdout) }

func (a *app) openConsole(cmd *cobra.Command, _ []string) error {
	if !a.canDraw() {
		return usagef("the console needs a terminal: `howdah status` prints the same facts")
	}
	ctx := cmd.Context()
	c, err := a.connect()
	if errors.Is(err, home.ErrNoCluster) && a.ask(ctx, "There is no cluster yet. Run one on this machine, as `howdah dev` does?") {
		return a.runDev(ctx, dev.Options{}, false)
	} else if err != nil {
		return err
	}
	defer c.Close()
	return a.showConsole(ctx, c)
}

func (a *app) showConsole(ctx context.Context, c *client.Client) error {
	return console.Run(ctx, c.Cluster.Name, consoleCluster{c})
}

// consoleCluster implements console.Cluster.
type consoleCluster struct{ *client.Client }

func (c consoleCluster) RunSample(ctx context.Context) error {
	env, err := c.Hadoop(ctx, api.NameNode, api.ResourceManager)
	if err != nil {
		return err
	}
	return jobs.Sample(ctx, env.ConfDir, env.TokenFile)
}
