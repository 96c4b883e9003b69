package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/client"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/fsshell"
	"github.com/howdah-project/howdah/internal/plain"
)

// hadoop returns the chosen cluster's client settings, with tokens from the
// master roles named. Hadoop's clients wait out an outage in silence, so if the
// command lasts, the masters are looked at and the operator is told of one.
func (a *app) hadoop(ctx context.Context, issuers ...string) (client.HadoopEnv, error) {
	c, err := a.connect()
	if err != nil {
		return client.HadoopEnv{}, err
	}
	go func() { // ends with the process
		defer c.Close()
		for _, role := range issuers {
			if !clock.Sleep(ctx, time.Second) {
				return
			}
			if err := c.Outage(ctx, role); err != nil && ctx.Err() == nil {
				say(a.stderr, "howdah: still waiting: %s", dial.Message(err))
				return
			}
		}
	}()
	return c.Hadoop(ctx, issuers...)
}

func (a *app) fsCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "fs -COMMAND [ARGS]",
		Short:              "Work with files, as hadoop fs does",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 && args[0] == "--cluster" {
				a.cluster, args = args[1], args[2:]
			} else if len(args) > 0 && strings.HasPrefix(args[0], "--cluster=") {
				a.cluster, args = strings.TrimPrefix(args[0], "--cluster="), args[1:]
			}
			if len(args) > 0 && (args[0] == "--help" || args[0] == "-h") {
				args[0] = "-help"
			}
			var files *hdfs.Client
			status := fsshell.Run(cmd.Context(), func(ctx context.Context) (*hdfs.Client, error) {
				env, err := a.hadoop(ctx, api.NameNode)
				if err != nil {
					return nil, errors.New(dial.Message(err))
				}
				config, err := hdfs.LoadConfig(env.ConfDir, env.TokenFile)
				if err == nil {
					files, err = hdfs.New(config)
				}
				return files, err
			}, args, fsshell.Stdio{In: a.stdin, Out: a.stdout, Err: a.stderr})
			if files != nil {
				files.Close()
			}
			return exitStatus(status)
		},
	}
}

func (a *app) envCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the environment for stock Hadoop clients",
		Long:  "Print the environment for stock Hadoop clients. Use it as: eval \"$(howdah env)\"\nThe tokens last for at least 15 days; running it again renews them.",
		Args:  cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			env, err := c.Hadoop(ctx, api.NameNode)
			if err != nil {
				return err
			}
			if _, err := c.Hadoop(ctx, api.ResourceManager); err != nil {
				say(a.stderr, "howdah: files will work, but not jobs: %s", dial.Message(err))
			}
			if asJSON {
				return printJSON(a.stdout, struct {
					ConfDir   string `json:"HADOOP_CONF_DIR"`
					TokenFile string `json:"HADOOP_TOKEN_FILE_LOCATION"`
					User      string `json:"HADOOP_USER_NAME"`
				}(env))
			}
			_, err = fmt.Fprintf(a.stdout, "export HADOOP_CONF_DIR=%s\nexport HADOOP_TOKEN_FILE_LOCATION=%s\nexport HADOOP_USER_NAME=%s\n",
				plain.ShellWord(env.ConfDir), plain.ShellWord(env.TokenFile), plain.ShellWord(env.User))
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
