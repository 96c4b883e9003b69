package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/howdah-project/howdah/agent"
	"github.com/howdah-project/howdah/agent/install"
	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/manager"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/daemons/nodemanager"
	"github.com/howdah-project/howdah/daemons/resourcemanager"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
)

// The commands in this file run on hosts, started by `apply` or by the agent.

// ownVersion returns the checksum under which this executable is installed.
func ownVersion() (string, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	return filepath.Base(path), err
}

func (a *app) agentCommand() *cobra.Command {
	return &cobra.Command{
		Use: "agent DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			syscall.Umask(0o022)
			version, err := ownVersion()
			if err != nil {
				return err
			}
			if err := os.Chdir(args[0]); err != nil {
				return err
			}
			return agent.Run(cmd.Context(), agent.Config{Dir: hostdir.Dir(args[0]), Binary: version})
		},
	}
}

func (a *app) daemonCommand() *cobra.Command {
	return &cobra.Command{
		Use: "daemon ROLE CONFIG", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			config := &api.DaemonConfig{}
			if err := disk.ReadMessage(args[1], config); err != nil {
				return err
			}
			main := map[string]daemon.Main{
				api.Manager: manager.Run, api.NameNode: namenode.Run, api.DataNode: datanode.Run,
				api.ResourceManager: resourcemanager.Run, api.NodeManager: nodemanager.Run,
			}[args[0]]
			if main == nil || config.Role != args[0] {
				return usagef("%s is not the config of a %s", args[1], args[0])
			}
			return daemon.Run(cmd.Context(), config, hostdir.Dir(".").Socket(), slog.New(slog.NewTextHandler(a.stderr, nil)), main)
		},
	}
}

func (a *app) hostCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "host", Hidden: true}
	done := &emptypb.Empty{}
	cmd.AddCommand(
		hostStep(a, "inspect", 1, &emptypb.Empty{}, func(_ *emptypb.Empty, args []string) (proto.Message, error) {
			return install.Inspect(hostdir.Dir(args[0])), nil
		}),
		hostStep(a, "prepare", 0, &api.PrepareRequest{}, func(req *api.PrepareRequest, _ []string) (proto.Message, error) {
			return install.Prepare(req)
		}),
		hostStep(a, "certify", 1, &api.RoleKeys{}, func(req *api.RoleKeys, args []string) (proto.Message, error) {
			return done, install.Certify(hostdir.Dir(args[0]), req)
		}),
		hostStep(a, "activate", 0, &api.ActivateRequest{}, func(req *api.ActivateRequest, _ []string) (proto.Message, error) {
			version, err := ownVersion()
			if err != nil {
				return nil, err
			}
			return done, install.Activate(req, version)
		}),
		hostStep(a, "remove", 1, &api.RemoveRequest{}, func(req *api.RemoveRequest, args []string) (proto.Message, error) {
			return install.Remove(hostdir.Dir(args[0]), req)
		}),
	)
	return cmd
}

// hostStep makes a command that reads one message and prints one, on one line.
func hostStep[Req proto.Message](a *app, name string, args int, req Req, run func(Req, []string) (proto.Message, error)) *cobra.Command {
	return &cobra.Command{
		Use: name, Args: cobra.ExactArgs(args),
		RunE: func(_ *cobra.Command, args []string) error {
			signal.Reset(syscall.SIGTERM, os.Interrupt)
			input, err := io.ReadAll(a.stdin)
			if err == nil && len(input) > 0 {
				err = protojson.Unmarshal(input, req)
			}
			if err != nil {
				return fmt.Errorf("read the request: %w", err)
			}
			resp, err := run(req, args)
			if err != nil {
				return err
			}
			output, err := protojson.Marshal(resp)
			if err == nil {
				_, err = a.stdout.Write(output)
			}
			return err
		},
	}
}
