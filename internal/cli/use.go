package cli

import (
	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/home"
)

func (a *app) useCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "use [CLUSTER]",
		Short: "Choose the current cluster, or list the known ones",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			h, err := home.Find()
			switch {
			case err != nil:
				return err
			case len(args) == 1:
				return h.Use(args[0])
			case asJSON:
				return printJSON(a.stdout, struct {
					Current  string   `json:"current"`
					Clusters []string `json:"clusters"`
				}{h.Current(), append([]string{}, h.Names()...)})
			}
			for _, name := range h.Names() {
				if name == h.Current() {
					name += " (current)"
				}
				say(a.stdout, "%s", name)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
