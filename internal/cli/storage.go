package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/client"
)

func (a *app) storageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "storage",
		Short: "Look after the DataNodes' replicas",
		Args:  noSubcommand,
		RunE:  func(*cobra.Command, []string) error { return usagef("storage needs a command: release-unknown") },
	}
	cmd.AddCommand(a.releaseUnknownCommand())
	return cmd
}

func (a *app) releaseUnknownCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "release-unknown",
		Short: "Delete the replicas that a restore of old NameNode state left over",
		Long: "Delete the replicas that a restore of old NameNode state left over.\n\n" +
			"They hold what was written after that state was copied, and only newer state can\n" +
			"make files of them again. DataNodes that are away delete theirs when they return.\n" +
			"Only the cluster's admin may do this.",
		Args: cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			if err := c.Outage(ctx, api.NameNode); err != nil {
				return err
			}
			report, err := client.Ask(ctx, c, api.NameNode, api.NewStorageReportServiceClient, api.StorageReportServiceClient.ReportStorage, new(api.ReportStorageRequest))
			if err != nil {
				return err
			}
			if report.UnknownReplicas == 0 {
				say(a.stdout, "Cluster %s has no unknown replicas.", c.Cluster.Name)
				return nil
			}
			replicas := english.Plural(int(report.UnknownReplicas), "unknown replica", "")
			question := fmt.Sprintf("Delete %s in cluster %s for good, and any on DataNodes that are away?", replicas, c.Cluster.Name)
			if err := a.confirm(ctx, yes, question); err != nil {
				return err
			}
			if _, err := client.Ask(ctx, c, api.NameNode, storagepb.NewAdminServiceClient, storagepb.AdminServiceClient.ReleaseUnknown, new(storagepb.ReleaseUnknownRequest)); err != nil {
				return err
			}
			say(a.stdout, "Released %s in cluster %s.", replicas, c.Cluster.Name)
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	return cmd
}
