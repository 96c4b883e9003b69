//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/fsshell/fsshelltest"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

// The transcript is what howdah fs prints, so this holds both the shell and the
// NameNode to the stock client's behaviour.
func TestHadoopsShellPrintsTheSameTranscript(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	peers := os.Getenv("HOWDAH_PEERS")
	if peers == "" {
		t.Fatal("set HOWDAH_PEERS to the folder that holds the peers script")
	}
	want, err := os.ReadFile("../internal/fsshell/testdata/hadoop.txt")
	check(err)
	player, err := filepath.Abs("testdata/PlayShell.java")
	check(err)

	c := daemontest.New(t, 3)
	c.Start(api.NameNode, namenode.Run)
	c.Start(api.DataNode, datanode.Run)
	settings, dir := conf.Client{NameNodes: c.Spec.Endpoints(api.NameNode)}, t.TempDir()
	check(settings.Write(dir))
	issuer := dial.NewLeader(c.User(daemontest.Admin), api.NameNode, settings.NameNodes, api.NewTokenServiceClient)
	defer issuer.Close()
	var credentials token.Credentials
	check(issuer.Call(t.Context(), func(ctx context.Context, client api.TokenServiceClient) error {
		issued, err := client.IssueToken(ctx, new(api.IssueTokenRequest))
		credentials.Add(token.Token{Identifier: issued.GetIdentifier(), Password: issued.GetPassword(), Kind: token.KindHDFS, Service: settings.HDFSService()})
		return err
	}))
	check(os.WriteFile(filepath.Join(dir, "tokens"), credentials.Marshal(), 0o600))

	commands := fsshelltest.Commands(string(want))
	java := exec.CommandContext(t.Context(), filepath.Join(peers, "peers"), "hadoop3", player)
	java.Dir, java.Stdin, java.Stderr = fsshelltest.LocalFiles(t), strings.NewReader(strings.Join(commands, "\n")), t.Output()
	java.Env = append(os.Environ(), "HADOOP_CONF_DIR="+dir, "HADOOP_TOKEN_FILE_LOCATION="+filepath.Join(dir, "tokens"), "HADOOP_USER_NAME="+daemontest.Admin)
	output, err := java.Output()
	check(err)
	results, entries := strings.Split(string(output), "\x00"), strings.Split(string(want), "$ ")[1:]
	for i, command := range commands {
		exit, err := strconv.Atoi(results[3*i+2])
		check(err)
		if got := fsshelltest.Entry(command, results[3*i], results[3*i+1], exit); got != "$ "+entries[i] {
			t.Errorf("howdah fs:\n$ %shadoop fs:\n%s", entries[i], got)
		}
	}
}
