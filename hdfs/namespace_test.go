package hdfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

func errOf[T any](_ T, err error) error { return err }

func TestErrorsMatchTheStandardOnes(t *testing.T) {
	c := start(t, 1)
	ctx := c.ctx
	for _, name := range []string{"/d/f", "/d/g", "home"} {
		must(t, c.WriteFile(ctx, name, []byte(name), hdfs.CreateOptions{Mode: 0o600}))
	}
	forged := c.config("ann")
	forged.Token.Password = c.config("bob").Token.Password
	anonymous := hdfs.Config{NameNodes: forged.NameNodes, User: daemontest.Admin}
	for i, tc := range []struct{ got, want error }{
		{errOf(c.Stat(ctx, "/none")), fs.ErrNotExist},
		{errOf(c.Open(ctx, "/none")), fs.ErrNotExist},
		{errOf(c.Open(ctx, "/d")), syscall.EISDIR},
		{errOf(c.Append(ctx, "/none")), fs.ErrNotExist},
		{errOf(c.ReadDir(ctx, "/none")), fs.ErrNotExist},
		{errOf(c.ReadDir(ctx, "/d/f")), syscall.ENOTDIR},
		{errOf(c.Create(ctx, "/d/f", hdfs.CreateOptions{})), fs.ErrExist},
		{errOf(c.Create(ctx, "/d/f/x", hdfs.CreateOptions{})), syscall.ENOTDIR},
		{c.Mkdir(ctx, "/none/x", 0o755), fs.ErrNotExist},
		{c.MkdirAll(ctx, "/d/f", 0o755), fs.ErrExist},
		{c.Remove(ctx, "/none"), fs.ErrNotExist},
		{c.Remove(ctx, "/d"), syscall.ENOTEMPTY},
		{c.RemoveAll(ctx, "/none"), nil},
		{c.RemoveAll(ctx, "/"), fs.ErrPermission},
		{c.RemoveAll(ctx, ""), fs.ErrInvalid},
		{c.Rename(ctx, "/none", "/x"), fs.ErrNotExist},
		{c.RenameNoReplace(ctx, "/d/f", "/d/g"), fs.ErrExist},
		{c.Move(ctx, "/none", "/x"), fs.ErrNotExist},
		{c.Move(ctx, "/d/f", "/none/x"), fs.ErrNotExist},
		{c.Move(ctx, "/d/f", "/d/g"), fs.ErrExist},
		{c.Move(ctx, "/d", "/d/sub"), syscall.EINVAL},
		{c.SetReplication(ctx, "/d", 2), syscall.EISDIR},
		{c.Truncate(ctx, "/d/f", 100), fs.ErrInvalid},
		{errOf(c.connect(c.config("ann")).Open(ctx, "/d/f")), fs.ErrPermission},
		{errOf(c.connect(forged).Stat(ctx, "/")), fs.ErrPermission},
		{errOf(c.connect(anonymous).Stat(ctx, "/")), fs.ErrPermission},
	} {
		if !errors.Is(tc.got, tc.want) {
			t.Errorf("case %d: got %v, want %v", i, tc.got, tc.want)
		}
	}
	c.wantContent("/user/admin/home", []byte("home"))
}

func TestAttributesAndRenames(t *testing.T) {
	c := start(t, 1)
	ctx, then := c.ctx, time.UnixMilli(1e12)
	must(t, c.MkdirAll(ctx, "/d/sub", 0o755))
	must(t, c.WriteFile(ctx, "/a", []byte("new"), hdfs.CreateOptions{}))
	must(t, c.WriteFile(ctx, "/b é%*", []byte("older"), hdfs.CreateOptions{}))
	must(t, errors.Join(
		c.Rename(ctx, "/a", "/b é%*"), c.Move(ctx, "/b é%*", "/d"),
		c.Chmod(ctx, "/d/sub", 0o770|fs.ModeSticky), c.Chown(ctx, "/d/b é%*", "ann", "staff"), c.Chown(ctx, "/d/b é%*", "", "ops"),
		c.Chtimes(ctx, "/d/b é%*", then, then.Add(time.Second)), c.Chtimes(ctx, "/d/b é%*", time.Time{}, then),
		c.SetReplication(ctx, "/d/b é%*", 2), c.SetQuota(ctx, "/d", 10, hdfs.NoQuota),
	))
	entries, err := c.ReadDir(ctx, "/d/")
	must(t, err)
	f := entries[0]
	got := fmt.Sprint(f.Path(), f.Size(), f.Mode(), f.Owner(), f.Group(), f.Replication(), f.ModTime().Equal(then), f.AccessTime().Equal(then), entries[1].Mode())
	if want := fmt.Sprint("/d/b é%*", 3, fs.FileMode(0o644), "ann", "ops", 2, true, true, fs.ModeDir|fs.ModeSticky|0o770); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	summary, err := c.ContentSummary(ctx, "/d")
	if want := (hdfs.ContentSummary{Length: 3, SpaceConsumed: 6, Files: 1, Directories: 2, NameQuota: 10, SpaceQuota: hdfs.NoQuota}); summary != want {
		t.Errorf("got %+v, %v", summary, err)
	}
}

func TestListingsSpanPages(t *testing.T) {
	c := start(t, 1)
	var want, got []string
	var makers errgroup.Group
	for i := range 2100 {
		name := fmt.Sprint(i)
		want = append(want, name)
		makers.Go(func() error { return c.MkdirAll(c.ctx, "/d/"+name, 0o755) })
	}
	must(t, makers.Wait())
	for info, err := range c.List(c.ctx, "/d") {
		must(t, err)
		got = append(got, info.Name())
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("listed %d of %d entries, or in another order", len(got), len(want))
	}
	if entries, err := fs.ReadDir(c.FS(c.ctx, "/"), "d"); len(entries) != len(want) {
		t.Errorf("the view lists %d entries: %v", len(entries), err)
	}
}

func TestFS(t *testing.T) {
	c := start(t, 1)
	names := []string{"a", "d/b", "d/e/c"}
	for i, name := range names {
		must(t, c.WriteFile(c.ctx, "/root/"+name, content(i*20), hdfs.CreateOptions{}))
	}
	must(t, c.Mkdir(c.ctx, "/root/empty", 0o755))
	must(t, fstest.TestFS(c.FS(c.ctx, "/root"), names...))
}

func TestFromEnvironment(t *testing.T) {
	dir := t.TempDir()
	site := conf.Client{NameNodes: []string{"a:1", "b:2"}}
	must(t, site.Write(dir))
	ann := token.NewKey(1).Issue(token.KindHDFS, token.Delegation{Owner: "ann"}.Marshal())
	t.Setenv("HADOOP_CONF_DIR", dir)
	t.Setenv("HADOOP_TOKEN_FILE_LOCATION", filepath.Join(dir, "tokens"))
	t.Setenv("HADOOP_USER_NAME", "bob")
	var tokens token.Credentials
	store := func(service string) {
		ann.Service = service
		tokens.Add(ann)
		must(t, os.WriteFile(filepath.Join(dir, "tokens"), tokens.Marshal(), 0o600))
	}

	store("another cluster")
	if _, err := hdfs.FromEnvironment(); err == nil || !strings.Contains(err.Error(), "holds no") {
		t.Errorf("with another cluster's token: %v", err)
	}
	store(site.HDFSService())
	config, err := hdfs.FromEnvironment()
	must(t, err)
	client, err := hdfs.New(config)
	must(t, err)
	defer client.Close()
	if got := client.Abs("x/../y"); got != "/user/ann/y" || !slices.Equal(config.NameNodes, site.NameNodes) {
		t.Errorf("got %s on %v", got, config.NameNodes)
	}
}
