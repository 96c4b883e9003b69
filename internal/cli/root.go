// Package cli is the howdah command.
//
// Results go to standard output, and progress and errors to standard error.
// Without a terminal nothing prompts, animates or colours. The exit status is 0
// for success, 1 for failure and 2 for a usage error. Commands hold no logic
// that the console would have to repeat: that is in internal/client.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/internal/client"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/home"
	"github.com/howdah-project/howdah/internal/jobs"
	"github.com/howdah-project/howdah/internal/plain"
	"github.com/howdah-project/howdah/mapreduce"
)

// app is what every command works with.
type app struct {
	stdin          *os.File
	stdout, stderr *os.File
	cluster        string // --cluster
	// running is set once the command line has been accepted.
	running bool
}

// usageError is a mistake in the command line that a command finds itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitStatus ends a command that has already said what went wrong.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	mapreduce.Main(jobs.All()...) // which never returns in a job's container

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	say(a.stderr, "howdah: %s", strings.Replace(dial.Message(err), context.Canceled.Error(), "interrupted", 1))
	if _, misused := errors.AsType[usageError](err); misused || !a.running {
		fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:              "howdah",
		Short:            "Install, run and operate a Hadoop-compatible cluster",
		Long:             "Howdah installs, runs and operates a Hadoop-compatible cluster.\nWith no command, it opens the console.",
		SilenceErrors:    true,
		SilenceUsage:     true,
		TraverseChildren: true, // so that --cluster may come before fs, which parses its own flags
		Args:             noSubcommand,
		PersistentPreRun: func(*cobra.Command, []string) { a.running = true },
		RunE:             a.openConsole,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	root.PersistentFlags().StringVar(&a.cluster, "cluster", "", "the cluster to use (default: $HOWDAH_CLUSTER, or else the current one)")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Make a cluster", a.devCommand(), a.validateCommand(), a.planCommand(), a.applyCommand(), a.destroyCommand(), a.useCommand())
	group("Operate it", append(a.operateCommands(), a.consoleCommand(), a.statusCommand(), a.logsCommand(), a.storageCommand())...)
	group("Use it", a.fsCommand(), a.jobCommand(), a.envCommand())
	root.AddCommand(a.agentCommand(), a.daemonCommand(), a.hostCommand())
	return root
}

// noSubcommand is the Args of a command that has subcommands and takes no arguments.
func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		likeness := func(name string) float64 { return levenshtein.Match(sorted(args[0]), sorted(name), nil) }
		best := slices.MaxFunc(near, func(a, b string) int { return cmp.Compare(likeness(a), likeness(b)) })
		return fmt.Errorf("unknown command %q. Did you mean %q?", args[0], best)
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// sorted orders a word's letters, so that two that were swapped make no difference.
func sorted(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }

// oneArgument is the Args of a command whose Use names its one argument.
func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("usage: %s", cmd.UseLine())
	}
	return nil
}

// connect returns a client of the chosen cluster.
func (a *app) connect() (*client.Client, error) {
	h, err := home.Find()
	if err != nil {
		return nil, err
	}
	cluster, err := h.Choose(a.cluster)
	if err != nil {
		return nil, err
	}
	return client.New(cluster)
}

// withClient makes a RunE of a function that needs the chosen cluster.
func (a *app) withClient(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd.Context(), c, args)
	}
}

// say writes a line in which nothing acts on the terminal.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, plain.Text(fmt.Sprintf(format, args...)))
}
