package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/client"
)

func (a *app) operateCommands() []*cobra.Command {
	return []*cobra.Command{
		a.operateCommand(api.Action_ACTION_START, "Start a service or a role, after what it needs"),
		a.operateCommand(api.Action_ACTION_STOP, "Stop a service or a role, until it is started again"),
		a.operateCommand(api.Action_ACTION_RESTART, "Restart a service or a role, one instance at a time"),
	}
}

func (a *app) operateCommand(action api.Action, short string) *cobra.Command {
	var host string
	var yes bool
	cmd := &cobra.Command{
		Use:   action.Word() + " TARGET",
		Short: short,
		Long: short + ".\n\nTARGET is a service (storage, compute, or one from the spec), a role (such as datanode)\n" +
			"or all. The manager carries the operation out, so it goes on if this command is ended.",
		Args: oneArgument,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if !yes && action != api.Action_ACTION_START {
				plan, err := c.Operate(ctx, action, args[0], host, true)
				if err != nil {
					return err
				}
				for _, step := range plan.Steps {
					say(a.stderr, "  %s", step.Title())
				}
				if err := a.confirm(ctx, false, plan.Question(c.Cluster.Name)); err != nil {
					return err
				}
			}
			op, err := c.Operate(ctx, action, args[0], host, false)
			if err != nil {
				return err
			}
			err = c.Await(ctx, op, func(step *api.Step) { say(a.stderr, "%s", step.Title()) })
			if err != nil && ctx.Err() != nil {
				return fmt.Errorf("%w, but the manager goes on with %q: `howdah status` shows how far it is", err, op.Title())
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&host, "host", "", "only on this host")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	return cmd
}
