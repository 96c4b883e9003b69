package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/home"
	"github.com/howdah-project/howdah/internal/spec"
	"github.com/howdah-project/howdah/provision"
)

// specFlags are the flags of the commands that read cluster.hcl.
type specFlags struct {
	file, binary       string
	vars               []string
	yes, upgrade, json bool
}

func (f *specFlags) command(use, short string, run func(context.Context) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usagef("%s takes no arguments: name the spec with -f %s", use, args[0])
		}
		return run(cmd.Context())
	}}
	cmd.Flags().StringVarP(&f.file, "file", "f", "cluster.hcl", "the spec")
	cmd.Flags().StringArrayVar(&f.vars, "var", nil, "set a variable of the spec, as NAME=VALUE")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask for confirmation")
	return cmd
}

func (f *specFlags) addBinary(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.binary, "binary", "", "the binary for the hosts (default: this one)")
}

func (f *specFlags) addUpgrade(cmd *cobra.Command) {
	f.addBinary(cmd)
	cmd.Flags().BoolVar(&f.upgrade, "upgrade", false, "allow a binary other than the one that the cluster runs")
}

// prepare reads the spec and says how to reach its hosts.
func (a *app) prepare(ctx context.Context, f *specFlags) (*spec.File, provision.Options, error) {
	options := provision.Options{Upgrade: f.upgrade}
	file, err := a.loadSpec(f)
	if err != nil {
		return nil, options, err
	}
	if a.cluster != "" && a.cluster != file.Spec.Name {
		return nil, options, usagef("--cluster names %s, but %s is the spec of %s", a.cluster, f.file, file.Spec.Name)
	}
	var trust func(string) bool
	if a.interactive() {
		trust = func(question string) bool { return a.ask(ctx, question) }
	}
	options.Connect = provision.SSH(file.SSH, trust)
	if options.Home, err = home.Find(); err != nil {
		return nil, options, err
	}
	options.Binary, err = provision.OpenBinary(f.binary)
	return file, options, err
}

func (a *app) loadSpec(f *specFlags) (*spec.File, error) {
	file, err := spec.Load(f.file, spec.Options{Vars: f.vars})
	return file, a.listProblems(err)
}

// listProblems prints a spec's faults as a compiler would, for editors to follow.
func (a *app) listProblems(err error) error {
	problems, ok := errors.AsType[spec.Problems](err)
	if !ok {
		return err
	}
	say(a.stderr, "%s", problems)
	return fmt.Errorf("%s in %s", english.Plural(len(problems), "error", ""), problems[0].File)
}

func (a *app) validateCommand() *cobra.Command {
	var f specFlags
	cmd := f.command("validate", "Report every error in a spec", func(context.Context) error {
		if f.json {
			return a.validateJSON(&f)
		}
		file, err := a.loadSpec(&f)
		if err != nil {
			return err
		}
		say(a.stdout, "%s is valid: cluster %s, %s, replication %d.", f.file, file.Spec.Name,
			english.Plural(len(file.Spec.Hosts), "host", ""), file.Spec.Storage.Replication)
		return nil
	})
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func (a *app) validateJSON(f *specFlags) error {
	_, err := spec.Load(f.file, spec.Options{Vars: f.vars})
	problems, invalid := errors.AsType[spec.Problems](err)
	if err != nil && !invalid {
		return err
	}
	err = printJSON(a.stdout, struct {
		Valid  bool          `json:"valid"`
		Errors spec.Problems `json:"errors"`
	}{!invalid, append(spec.Problems{}, problems...)})
	if err == nil && invalid {
		return exitStatus(1)
	}
	return err
}

func (a *app) makePlan(ctx context.Context, f *specFlags) (*provision.Plan, error) {
	file, options, err := a.prepare(ctx, f)
	if err != nil {
		return nil, err
	}
	return provision.NewPlan(ctx, file, options)
}

func (a *app) planCommand() *cobra.Command {
	var f specFlags
	cmd := f.command("plan", "Show what apply would do", func(ctx context.Context) error {
		plan, err := a.makePlan(ctx, &f)
		if err != nil {
			return err
		}
		defer plan.Close()
		if f.json {
			return errors.Join(printJSON(a.stdout, describePlan(plan)), plan.Unreachable)
		}
		return errors.Join(printPlan(a.stdout, plan), plan.Unreachable)
	})
	f.addUpgrade(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func (a *app) applyCommand() *cobra.Command {
	var f specFlags
	cmd := f.command("apply", "Install or change a cluster over SSH, and return once it runs", func(ctx context.Context) error {
		plan, err := a.makePlan(ctx, &f)
		if err != nil {
			return err
		}
		defer plan.Close()
		if err := printPlan(a.stdout, plan); err != nil {
			return err
		}
		name := plan.Deployment.Spec.Name
		if err := a.confirm(ctx, f.yes || plan.Empty(), fmt.Sprintf("Apply this to cluster %s?", name)); err != nil {
			return err
		}
		began, progress := time.Now(), newHostProgress(a.stderr, plan.Hosts)
		_, err = plan.Apply(ctx, progress)
		if progress.finish(); err != nil {
			return fmt.Errorf("%w\nWhat is done stays done: once the cause is gone, run `howdah apply` again", err)
		}
		if !plan.Empty() {
			say(a.stdout, "Cluster %s runs, after %.1f s. `howdah --cluster %[1]s` opens its console.", name, time.Since(began).Seconds())
		}
		return nil
	})
	f.addUpgrade(cmd)
	return cmd
}

func (a *app) destroyCommand() *cobra.Command {
	var f specFlags
	var purge, skip bool
	cmd := f.command("destroy", "Stop and uninstall a cluster; its data stays unless purged", func(ctx context.Context) error {
		file, options, err := a.prepare(ctx, &f)
		if err != nil {
			return err
		}
		name, question := file.Spec.Name, "Stop and uninstall cluster %s? Its data stays."
		if purge {
			question = "Delete cluster %s and ALL OF ITS DATA?"
			if a.cluster == "" {
				return usagef("--purge deletes all data for good, so it also needs --cluster %s", name)
			}
		}
		removal, err := provision.NewRemoval(ctx, file.Spec, purge, options)
		if err != nil {
			return err
		}
		defer removal.Close()
		if err := removal.Unreachable; err != nil && !skip {
			return fmt.Errorf("%w\nNothing was changed. --skip-unreachable leaves such hosts as they are", err)
		} else if err != nil {
			say(a.stderr, "Leaving as they are:\n%s", err)
		}
		if err := a.confirm(ctx, f.yes, fmt.Sprintf(question, name)); err != nil {
			return err
		}
		progress := newHostProgress(a.stderr, removal.Hosts)
		err = removal.Apply(ctx, progress)
		progress.finish()
		for _, h := range removal.Hosts {
			for _, folder := range h.NotPurged {
				say(a.stderr, "%s: %s was not there. If its disk is not mounted, its data remains: delete it yourself.", h.Name, folder)
			}
		}
		switch {
		case err != nil:
			return err
		case purge:
			say(a.stdout, "Cluster %s and its data are deleted.", name)
		default:
			say(a.stdout, "Cluster %s is uninstalled. `howdah apply` brings it back with its data.", name)
		}
		return nil
	})
	f.addBinary(cmd)
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete all data")
	cmd.Flags().BoolVar(&skip, "skip-unreachable", false, "go on without the hosts that cannot be reached")
	return cmd
}
