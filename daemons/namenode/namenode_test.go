package namenode_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/hadoop/commonpb"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

// lossyProxy forwards connections, and loses the server's bytes while mute is set.
func lossyProxy(t *testing.T, server string, mute *atomic.Bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		rpc.Accept(t.Context(), listener, slog.New(slog.DiscardHandler), func(_ context.Context, client net.Conn) {
			upstream, err := net.Dial("tcp", server)
			if err != nil {
				return
			}
			serving.Go(func() {
				_, _ = io.Copy(upstream, client)
				upstream.Close()
			})
			for buffer := make([]byte, 4096); err == nil; {
				var n int
				if n, err = upstream.Read(buffer); err == nil && !mute.Load() {
					_, err = client.Write(buffer[:n])
				}
			}
		})
	})
	return listener.Addr().String()
}

func TestCallsRetriedAcrossAFailoverHappenOnce(t *testing.T) {
	c := startNameNodes(t, 3)
	witness := c.as("admin")
	must(t, witness.mkdirs("/a", 0o755))
	must(t, witness.mkdirs("/doomed", 0o755))

	var mute atomic.Bool
	var addresses []string
	for _, endpoint := range c.Spec.Endpoints(api.NameNode) {
		addresses = append(addresses, lossyProxy(t, endpoint, &mute))
	}
	client := c.with(c.token("admin"), addresses)
	client.stat("/")

	mute.Store(true)
	var calls errgroup.Group
	var renamed, deleted bool
	var created uint64
	calls.Go(func() (err error) { renamed, err = client.rename("/a", "/b"); return err })
	calls.Go(func() (err error) { deleted, err = client.delete("/doomed", true); return err })
	calls.Go(func() (err error) { created, err = client.create("/file", "writer"); return err })
	daemontest.Eventually(t, "the calls have taken effect", func() bool {
		return witness.stat("/b") != nil && witness.stat("/doomed") == nil && witness.stat("/file") != nil
	})
	// A second run of the calls would destroy these.
	must(t, witness.mkdirs("/a", 0o755))
	must(t, witness.mkdirs("/doomed", 0o755))

	mute.Store(false)
	c.Stop(c.Leader(api.NameNode), api.NameNode)
	must(t, calls.Wait())
	if !renamed || !deleted || created != witness.stat("/file").GetFileId() {
		t.Errorf("the retries answered: renamed %v, deleted %v, created inode %d", renamed, deleted, created)
	}
	if witness.stat("/a") == nil || witness.stat("/doomed") == nil {
		t.Error("a call ran twice")
	}
	wantClass(t, "another writer", second(witness.create("/file", "other")), rpc.AlreadyBeingCreated)
	must(t, client.complete("/file", "writer"))
}

func TestTreeTokensAndLeasesSurviveARestart(t *testing.T) {
	c := startNameNodes(t, 1)
	admin := c.as("admin")
	must(t, admin.mkdirs("/a/b", 0o750))
	id, err := admin.create("/a/b/open", "writer")
	must(t, err)

	c.Stop("host1", api.NameNode)
	c.StartOn("host1", api.NameNode, namenode.Run)
	if got := admin.stat("/a/b").GetPermission().GetPerm(); got != 0o750 {
		t.Errorf("the mode is %o", got)
	}
	wantClass(t, "closing another's file", admin.complete("/a/b/open", "other"), rpc.LeaseExpired)
	must(t, admin.complete("/a/b/open", "writer"))
	if next, err := admin.create("/a/next", "writer"); err != nil || next <= id {
		t.Errorf("inode %d follows inode %d: %v", next, id, err)
	}
	if r := c.reporter()(); r.Files != 2 || r.Directories != 6 {
		t.Errorf("the report counts %d files and %d directories", r.Files, r.Directories)
	}
}

func TestPermissionsAndRefusals(t *testing.T) {
	c := startNameNodes(t, 1)
	admin, ann, bob := c.as("admin"), c.as("ann"), c.as("bob")
	for path, mode := range map[string]uint32{"/": 0o755, "/tmp": 0o1777, "/user/admin": 0o700} {
		if info := admin.stat(path); info.GetPermission().GetPerm() != mode || info.GetOwner() != "admin" {
			t.Errorf("a new namespace has %s as %v", path, info)
		}
	}
	wantClass(t, "making a directory in /", ann.mkdirs("/ann", 0o755), rpc.AccessControl)
	wantClass(t, "looking into a home", second(ann.tryStat("/user/admin/x")), rpc.AccessControl)
	must(t, second(ann.create("/tmp/ann/f", "ann's")))
	wantClass(t, "deleting under the sticky bit", second(bob.delete("/tmp/ann", true)), rpc.AccessControl)
	wantClass(t, "renaming under the sticky bit", second(bob.rename("/tmp/ann", "/tmp/bob")), rpc.AccessControl)
	wantClass(t, "deleting in an implied directory", second(bob.delete("/tmp/ann/f", false)), rpc.AccessControl)
	wantClass(t, "borrowing a client name", bob.complete("/tmp/ann/f", "ann's"), rpc.LeaseExpired)

	wantClass(t, "a directory that is not empty", second(ann.delete("/tmp/ann", false)), rpc.PathIsNotEmptyDirectory)
	wantClass(t, "a directory on a file", ann.mkdirs("/tmp/ann/f", 0o755), rpc.FileAlreadyExists)
	wantClass(t, "a directory in a file", ann.mkdirs("/tmp/ann/f/g", 0o755), rpc.ParentNotDirectory)
	wantClass(t, "a long name", ann.mkdirs("/tmp/"+strings.Repeat("n", 256), 0o755), rpc.PathComponentTooLong)
	for _, path := range []string{"tmp", "/tmp/../x", "/tmp/\xff", "/tmp/a:b", strings.Repeat("/d", 1001), "/" + strings.Repeat("n", 1<<20)} {
		wantClass(t, fmt.Sprintf("the path %.20q", path), admin.mkdirs(path, 0o755), rpc.InvalidPath)
	}
	wantClass(t, "a client name that is not UTF-8", second(ann.create("/tmp/x", "\xff")), rpc.IllegalArgument)

	err := second(call[hdfspb.MsyncResponseProto](admin, "createSnapshot", new(hdfspb.MsyncRequestProto)))
	if rpc.ClassOf(err) != rpc.NoSuchMethod || !strings.Contains(err.Error(), "createSnapshot") {
		t.Errorf("an unsupported call gives %v", err)
	}
}

func TestLargeDirectory(t *testing.T) {
	c := startNameNodes(t, 1)
	admin, ann := c.as("admin"), c.as("ann")
	var want []string
	var makers errgroup.Group
	makers.SetLimit(200)
	for i := range 2100 {
		name := fmt.Sprintf("%04d", i)
		want = append(want, name)
		makers.Go(func() error { return ann.mkdirs("/tmp/big/"+name, 0o755) })
	}
	must(t, makers.Wait())

	var got []string
	for after, pages := []byte{}, 1; ; pages++ {
		r, err := call[hdfspb.GetListingResponseProto](ann, "getListing", &hdfspb.GetListingRequestProto{Src: new("/tmp/big"), StartAfter: after, NeedLocation: new(true)})
		must(t, err)
		for _, info := range r.DirList.PartialListing {
			got, after = append(got, string(info.Path)), info.Path
		}
		if r.DirList.GetRemainingEntries() == 0 {
			if pages != 3 || !slices.Equal(got, want) {
				t.Fatalf("%d pages listed %d of %d names", pages, len(got), len(want))
			}
			break
		}
	}

	// The subtree is too large to be checked in the log, and must be checked all the same.
	must(t, admin.mkdirs("/tmp/big/2099/private/inner", 0o700))
	wantClass(t, "deleting another's directory", second(ann.delete("/tmp/big", true)), rpc.AccessControl)
	must(t, second(admin.delete("/tmp/big/2099/private", true)))
	if deleted, err := ann.delete("/tmp/big", true); !deleted || err != nil {
		t.Fatalf("delete answered %v, %v", deleted, err)
	}
	if r := c.reporter()(); r.Directories != 4 {
		t.Errorf("%d directories are left", r.Directories)
	}
}

func TestWhoGetsTokens(t *testing.T) {
	c := startNameNodes(t, 1)
	manager := c.Identity("host1", api.ResourceManager)
	for what, err := range map[string]error{
		"a user, for another": second(c.askForToken(c.User("ann"), "admin")),
		"the admin, likewise": second(c.askForToken(c.User("admin"), "ann")),
		"a NodeManager":       second(c.askForToken(c.Identity("host1", api.NodeManager), "ann")),
	} {
		if connect.CodeOf(err) != connect.CodePermissionDenied {
			t.Errorf("%s: %v", what, err)
		}
	}
	if _, err := c.askForToken(manager, ""); connect.CodeOf(err) != connect.CodeInvalidArgument {
		t.Errorf("a token for nobody: %v", err)
	}
	first, err := c.askForToken(manager, "ann")
	must(t, err)
	id, err := token.ParseDelegation(first.Identifier)
	must(t, err)
	if life := id.MaxDate.Sub(id.Issued).Round(time.Hour); id.Owner != "ann" || life != 30*24*time.Hour {
		t.Errorf("the token is %s's, for %v", id.Owner, life)
	}

	endpoints := c.Spec.Endpoints(api.NameNode)
	forged := id
	forged.Owner = "admin"
	wantClass(t, "a forged owner", second(c.with(token.Token{Identifier: forged.Marshal(), Password: first.Password}, endpoints).tryStat("/")), rpc.InvalidToken)

	ann := c.with(first, endpoints)
	r, err := call[commonpb.GetDelegationTokenResponseProto](ann, "getDelegationToken", &commonpb.GetDelegationTokenRequestProto{Renewer: new("")})
	must(t, err)
	derived := token.FromProto(r.Token)
	if child, err := token.ParseDelegation(derived.Identifier); err != nil || !child.MaxDate.Equal(id.MaxDate) {
		t.Errorf("a token that ends %v begot one that ends %v: %v", id.MaxDate, child.MaxDate, err)
	}
	c.with(derived, endpoints).stat("/")
	cancel := &commonpb.CancelDelegationTokenRequestProto{Token: r.Token}
	wantClass(t, "cancelling another's token", second(call[commonpb.CancelDelegationTokenResponseProto](c.as("bob"), "cancelDelegationToken", cancel)), rpc.AccessControl)
	must(t, second(call[commonpb.CancelDelegationTokenResponseProto](ann, "cancelDelegationToken", cancel)))
	wantClass(t, "a cancelled token", second(c.with(derived, endpoints).tryStat("/")), rpc.InvalidToken)
}

func TestAFollowerAuthenticatesAndThenRefersToTheLeader(t *testing.T) {
	c := startNameNodes(t, 3)
	credentials := c.token("ann")
	for _, host := range c.Spec.Hosts {
		client := rpc.NewClient(rpc.ClientConfig{
			Addresses: []string{host.Endpoint(api.NameNode)}, Protocol: hdfspb.ClientProtocol, Token: &credentials, RetryFor: rpc.NoRetry,
		})
		defer client.Close()
		one := caller{client, t}
		// This call needs no leader, so only the handshake could refuse it.
		must(t, second(call[hdfspb.GetServerDefaultsResponseProto](one, "getServerDefaults", new(hdfspb.GetServerDefaultsRequestProto))))
		daemontest.Eventually(t, "only the leader reads", func() bool {
			_, err := one.tryStat("/")
			if c.Health(host.Name, api.NameNode).Leader {
				return err == nil
			}
			return err != nil && strings.Contains(err.Error(), "standby")
		})
	}
}
