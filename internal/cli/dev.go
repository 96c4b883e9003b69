package cli

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/client"
	"github.com/howdah-project/howdah/internal/dev"
	"github.com/howdah-project/howdah/internal/home"
	"github.com/howdah-project/howdah/provision"
)

const healthyTimeout = time.Minute

func (a *app) devCommand() *cobra.Command {
	var options dev.Options
	var detach, purge bool
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a cluster on this machine, without SSH or root",
		Long: "Run a real cluster on loopback and open its console. Quitting the console stops the\n" +
			"cluster. Its data, hosts and settings stay for the next time.",
		Args: noSubcommand,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("hosts") && (options.Hosts < 1 || options.Hosts > dev.MaxHosts) {
				return usagef("--hosts takes 1 to %d", dev.MaxHosts)
			}
			if !detach && !a.canDraw() {
				return usagef("the console needs a terminal: `howdah dev --detach` runs the cluster without one")
			}
			return a.runDev(cmd.Context(), options, detach)
		},
	}
	cmd.Flags().IntVar(&options.Hosts, "hosts", 0, "the number of hosts (default: as before, or 4)")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "return once the cluster is healthy, and leave it running")
	cmd.Flags().StringVarP(&options.File, "file", "f", "", "a spec without hosts, for the settings (default: as before)")
	cmd.Flags().StringArrayVar(&options.Vars, "var", nil, "set a variable of that spec, as NAME=VALUE")

	stop := &cobra.Command{
		Use:   "stop",
		Short: "Stop the dev cluster; its data stays unless purged",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.Find()
			if err != nil {
				return err
			}
			switch err := dev.Stop(cmd.Context(), h, purge); {
			case errors.Is(err, dev.ErrNone):
				say(a.stderr, "There is no dev cluster in %s.", h)
			case err != nil:
				return err
			case purge:
				say(a.stderr, "The dev cluster in %s and its data are deleted.", h)
			default:
				say(a.stderr, "The dev cluster is stopped. Its data stays in %s.", h)
			}
			return nil
		},
	}
	stop.Flags().BoolVar(&purge, "purge", false, "also delete all data")
	cmd.AddCommand(stop)
	return cmd
}

// clusterSteps is a provision.Progress that leaves out the hosts' steps.
type clusterSteps struct {
	provision.Quiet
	*app
}

func (p clusterSteps) Cluster(step string) { say(p.stderr, "%s", step) }

func (a *app) runDev(ctx context.Context, options dev.Options, detach bool) (err error) {
	h, err := home.Find()
	if err != nil {
		return err
	}
	cluster, wasRunning, err := dev.Start(ctx, h, options, clusterSteps{app: a})
	if err != nil {
		return a.listProblems(err)
	}
	c, err := client.New(cluster)
	if err != nil {
		return err
	}
	defer c.Close()
	if detach {
		if err := c.AwaitHealthy(ctx, healthyTimeout); err != nil {
			return err
		}
		say(a.stdout, "The dev cluster is healthy, on %s. `howdah dev stop` stops it.", english.Plural(len(cluster.Deployment.Spec.Hosts), "host", ""))
		return nil
	}
	err = a.showConsole(ctx, c)
	if wasRunning {
		say(a.stderr, "The dev cluster was running before, and still is. `howdah dev stop` stops it.")
		return err
	}
	say(a.stderr, "Stopping the dev cluster. Its data stays in %s.", cluster.Dir)
	return errors.Join(err, dev.Stop(context.WithoutCancel(ctx), h, false))
}
