package namenode_test

import (
	"context"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/pki"
)

type cluster struct {
	*daemontest.Cluster
	t *testing.T
}

// startNameNodes starts a cluster without its DataNodes.
func startNameNodes(t *testing.T, hosts int, edits ...func(*api.Spec)) cluster {
	t.Parallel()
	c := cluster{daemontest.New(t, hosts, edits...), t}
	c.Start(api.NameNode, namenode.Run)
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantClass(t *testing.T, what string, err error, class string) {
	t.Helper()
	if got := rpc.ClassOf(err); got != class || class == "" && err != nil {
		t.Errorf("%s: got %q (%v), want %q", what, got, err, class)
	}
}

func (c cluster) askForToken(caller *pki.Identity, user string) (t token.Token, err error) {
	leader := dial.NewLeader(caller, api.NameNode, c.Spec.Endpoints(api.NameNode), api.NewTokenServiceClient)
	defer leader.Close()
	err = leader.Call(c.t.Context(), func(ctx context.Context, client api.TokenServiceClient) error {
		issued, err := client.IssueToken(ctx, &api.IssueTokenRequest{User: user})
		t = token.Token{Identifier: issued.GetIdentifier(), Password: issued.GetPassword(), Kind: issued.GetKind()}
		return err
	})
	return t, err
}

func (c cluster) token(user string) token.Token {
	c.t.Helper()
	t, err := c.askForToken(c.User(user), "")
	must(c.t, err)
	return t
}

// reporter returns a function that asks the leader for its report.
func (c cluster) reporter() func() *api.StorageReport {
	leader := dial.NewLeader(c.User(daemontest.Admin), api.NameNode, c.Spec.Endpoints(api.NameNode), api.NewStorageReportServiceClient)
	c.t.Cleanup(leader.Close)
	return func() (report *api.StorageReport) {
		c.t.Helper()
		must(c.t, leader.Call(c.t.Context(), func(ctx context.Context, client api.StorageReportServiceClient) (err error) {
			report, err = client.ReportStorage(ctx, new(api.ReportStorageRequest))
			return err
		}))
		return report
	}
}

// A caller speaks ClientProtocol bare, to see what the Go client would hide.
type caller struct {
	*rpc.Client
	t *testing.T
}

func (c cluster) as(user string) caller { return c.with(c.token(user), c.Spec.Endpoints(api.NameNode)) }

func (c cluster) with(t token.Token, addresses []string) caller {
	client := rpc.NewClient(rpc.ClientConfig{Addresses: addresses, Protocol: hdfspb.ClientProtocol, Token: &t})
	c.t.Cleanup(client.Close)
	return caller{client, c.t}
}

func call[Resp any, Ptr interface {
	*Resp
	proto.Message
}](c caller, method string, request proto.Message) (*Resp, error) {
	response := new(Resp)
	return response, c.Call(c.t.Context(), method, request, Ptr(response))
}

func (c caller) mkdirs(path string, mode uint32) error {
	_, err := call[hdfspb.MkdirsResponseProto](c, "mkdirs", &hdfspb.MkdirsRequestProto{
		Src: &path, Masked: &hdfspb.FsPermissionProto{Perm: &mode}, CreateParent: new(true),
	})
	return err
}

func (c caller) create(path, holder string) (uint64, error) {
	r, err := call[hdfspb.CreateResponseProto](c, "create", &hdfspb.CreateRequestProto{
		Src: &path, Masked: &hdfspb.FsPermissionProto{Perm: new(uint32(0o644))}, ClientName: &holder, CreateParent: new(true),
		CreateFlag: new(uint32(hdfspb.CreateFlagProto_CREATE)), Replication: new(uint32(3)), BlockSize: new(uint64(1 << 20)),
	})
	return r.Fs.GetFileId(), err
}

func (c caller) complete(path, holder string) error {
	_, err := call[hdfspb.CompleteResponseProto](c, "complete", &hdfspb.CompleteRequestProto{Src: &path, ClientName: &holder})
	return err
}

func (c caller) delete(path string, recursive bool) (bool, error) {
	r, err := call[hdfspb.DeleteResponseProto](c, "delete", &hdfspb.DeleteRequestProto{Src: &path, Recursive: &recursive})
	return r.GetResult(), err
}

func (c caller) rename(from, to string) (bool, error) {
	r, err := call[hdfspb.RenameResponseProto](c, "rename", &hdfspb.RenameRequestProto{Src: &from, Dst: &to})
	return r.GetResult(), err
}

func (c caller) tryStat(path string) (*hdfspb.HdfsFileStatusProto, error) {
	r, err := call[hdfspb.GetFileInfoResponseProto](c, "getFileInfo", &hdfspb.GetFileInfoRequestProto{Src: &path})
	return r.Fs, err
}

// stat returns nil for a path that does not exist.
func (c caller) stat(path string) *hdfspb.HdfsFileStatusProto {
	c.t.Helper()
	info, err := c.tryStat(path)
	must(c.t, err)
	return info
}

func second[T any](_ T, err error) error { return err }
