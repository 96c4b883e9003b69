package fsshell

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/howdah-project/howdah/daemons/datanode"
	"github.com/howdah-project/howdah/daemons/namenode"
	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/daemon/daemontest"
	"github.com/howdah-project/howdah/internal/fsshell/fsshelltest"
)

var update = flag.Bool("update", false, "rewrite the transcript")

type session struct {
	t      *testing.T
	client *hdfs.Client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a cluster, and moves into a folder of local files.
func start(t *testing.T, hosts int) session {
	c := daemontest.New(t, hosts, func(s *api.Spec) { s.Security.SimpleAuth = true })
	c.Start(api.NameNode, namenode.Run)
	c.Start(api.DataNode, datanode.Run)
	client, err := hdfs.New(hdfs.Config{NameNodes: c.Spec.Endpoints(api.NameNode), User: daemontest.Admin})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	t.Chdir(fsshelltest.LocalFiles(t))
	return session{t, client}
}

func (s session) run(ctx context.Context, in io.Reader, args ...string) (stdout, stderr string, exit int) {
	var out, errs bytes.Buffer
	exit = Run(ctx, func(context.Context) (*hdfs.Client, error) {
		if s.client == nil {
			return nil, errors.New("there is no cluster")
		}
		return s.client, nil
	}, args, Stdio{in, &out, &errs})
	return out.String(), errs.String(), exit
}

func (s session) ok(args ...string) string {
	s.t.Helper()
	stdout, stderr, exit := s.run(s.t.Context(), nil, args...)
	if exit != 0 || stderr != "" {
		s.t.Fatalf("%q: exit %d: %s", args, exit, stderr)
	}
	return stdout
}

func (s session) fails(want int, message string, args ...string) {
	s.t.Helper()
	if _, stderr, exit := s.run(s.t.Context(), nil, args...); exit != want || !strings.Contains(stderr, message) {
		s.t.Errorf("%q: got exit %d and %q, want %d and %q", args, exit, stderr, want, message)
	}
}

// The transcript is also played to Hadoop's own shell, in e2e.
func TestTranscript(t *testing.T) {
	file, err := filepath.Abs("testdata/hadoop.txt")
	must(t, err)
	want, err := os.ReadFile(file)
	must(t, err)
	s, got := start(t, 3), ""
	for _, command := range fsshelltest.Commands(string(want)) {
		stdout, stderr, exit := s.run(t.Context(), nil, strings.Fields(command)...)
		got += fsshelltest.Entry(command, stdout, stderr, exit)
	}
	if *update {
		must(t, os.WriteFile(file, []byte(got), 0o644))
	} else if diff := cmp.Diff(string(want), got); diff != "" {
		t.Error(diff)
	}
}

func TestUsageNeedsNoCluster(t *testing.T) {
	s := session{t: t}
	for _, c := range commands() {
		if help := s.ok("-help", c.name); !strings.HasPrefix(help, "-"+c.name+" ") || !strings.Contains(s.ok("-help"), help) {
			t.Errorf("the help for -%s is %q", c.name, help)
		}
	}
	s.fails(255, "[-ls [-C]")
	s.fails(255, "Usage: howdah fs -rm ", "-rm", "-r", "")
	s.fails(255, "-getfacl: Howdah does not support", "-getfacl", "/")
	s.fails(255, "not a positive number", "-put", "-t", "0", "a", "b")
	s.fails(255, "only dfs.replication and dfs.blocksize", "-Dfs.defaultFS=hdfs://other", "-rm", "/a")
	s.fails(1, "ls: there is no cluster", "-ls")
}

func TestALargeFileComesBackWhole(t *testing.T) {
	s := start(t, 1)
	data := make([]byte, 3*rangeSize+12345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	if _, stderr, exit := s.run(t.Context(), bytes.NewReader(data), "-Ddfs.blocksize=3m", "-put", "-", "/large"); exit != 0 {
		t.Fatal(stderr)
	}
	when := time.Unix(1e9, 0)
	must(t, s.client.Chtimes(t.Context(), "/large", when, when))
	s.ok("-chmod", "640", "/large")
	s.ok("-get", "-p", "/large")
	got, err := os.ReadFile("large")
	must(t, err)
	info, err := os.Stat("large")
	must(t, err)
	if !bytes.Equal(got, data) || info.Mode() != 0o640 || !info.ModTime().Equal(when) {
		t.Errorf("got %d of %d bytes, with mode %v and time %v", len(got), len(data), info.Mode(), info.ModTime())
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestABrokenCopyLeavesTheOldFileAndNothingElse(t *testing.T) {
	s := start(t, 1)
	s.ok("-put", "small", "/tmp/f")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	for _, c := range []struct {
		end     io.Reader
		message string
	}{
		{iotest.ErrReader(syscall.EIO), "put: `-': Input/output error\n"},
		{readerFunc(func([]byte) (int, error) { interrupt(); return 0, io.EOF }), "put: interrupted\n"},
	} {
		_, stderr, exit := s.run(ctx, io.MultiReader(bytes.NewReader(make([]byte, 1<<20)), c.end), "-put", "-f", "-", "/tmp/f")
		if exit != 1 || stderr != c.message {
			t.Errorf("got exit %d and %q, want %q", exit, stderr, c.message)
		}
		if left, content := s.ok("-ls", "-C", "/tmp"), s.ok("-cat", "/tmp/f"); left != "/tmp/f\n" || content != "hello\n" {
			t.Errorf("/tmp holds %q, and the file %d bytes", left, len(content))
		}
	}
}

func TestAwkwardNames(t *testing.T) {
	s := start(t, 1)
	long := strings.Repeat("é", 127)
	must(t, os.Mkdir("odd", 0o755))
	for _, name := range []string{"a b", "star*", "[x]", "\x1b[2Jclear\n", long} {
		must(t, os.WriteFile("odd/"+name, []byte(name), 0o644))
	}
	s.ok("-put", "odd", "/")
	if got, want := s.ok("-ls", "-C", "/odd"), "/odd/\\x1b[2Jclear\\n\n/odd/[x]\n/odd/a b\n/odd/star*\n/odd/"+long+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := s.ok("-cat", `/odd/\[x\]`, `/odd/star\*`); got != "[x]star*" {
		t.Errorf("escaped names gave %q", got)
	}
	s.ok("-put", "odd/[x]", "/tmp")
	s.ok("-get", "/odd", "back")
	if got, err := os.ReadFile("back/" + long); string(got) != long {
		t.Errorf("the longest name came back as %q: %v", got, err)
	}

	// What cannot be copied is named, and the rest is copied.
	must(t, errors.Join(os.Symlink("..", "tree/in/loop"), os.Symlink("nowhere", "tree/dangling"), syscall.Mkfifo("tree/pipe", 0o644), os.WriteFile("tree/12:00", nil, 0o644)))
	_, stderr, exit := s.run(t.Context(), nil, "-put", "tree", "/")
	for _, want := range []string{"`tree/in/loop': A symbolic link", "`tree/dangling': No such", "`tree/pipe': Not a regular", "cannot hold a colon"} {
		if exit != 1 || !strings.Contains(stderr, want) {
			t.Errorf("exit %d, and %q lacks %q", exit, stderr, want)
		}
	}
	if got := s.ok("-cat", "/tree/in/c.txt"); got != "ccc\n" {
		t.Errorf("got %q", got)
	}
}

func TestGuards(t *testing.T) {
	s := start(t, 1)
	s.ok("-put", "tree", "/")
	s.fails(1, "Not in this cluster", "-rm", "-r", "hdfs://production/tree")
	s.fails(1, "take local paths", "-rm", "file:///tree")
	s.fails(1, "No such file", "-rm", "-r", "/tree/{,none}")
	s.fails(1, "Operation not permitted", "-rm", "-r", "/")
	s.fails(1, "Illegal file pattern", "-rm", "/tree/{a")
	s.fails(1, "more than 10000 paths", "-ls", "/"+strings.Repeat("{a,b}", 30))
	s.fails(1, "Not a regular file", "-get", "-f", "/tree/a.txt", mustPipe(t))
	must(t, os.WriteFile("a.txt", []byte("other"), 0o644))
	s.fails(1, "`/tmp/a.txt': File exists", "-put", "-f", "tree/a.txt", "a.txt", "/tmp")

	var many []string
	for i := range safelyLimit {
		many = append(many, "/tree/in/"+strings.Repeat("n", i+1))
	}
	s.ok(append([]string{"-touchz"}, many...)...)
	s.fails(1, "it holds 103 files", "-rm", "-r", "-safely", "/tree")
	if got := strings.Fields(s.ok("-count", "/tree")); got[1] != "103" {
		t.Errorf("the tree is now %v", got)
	}
}

func mustPipe(t *testing.T) string {
	must(t, syscall.Mkfifo("pipe", 0o644))
	return "pipe"
}

func TestJSON(t *testing.T) {
	s := start(t, 1)
	s.ok("-put", "tree", "/")
	must(t, s.client.SetQuota(t.Context(), "/tree", 10, hdfs.NoQuota))
	var files []fileJSON
	must(t, json.Unmarshal([]byte(s.ok("-ls", "-R", "/tree", "--json")), &files))
	want := fileJSON{"/tree/in/c.txt", "file", 4, 1, 128 << 20, "admin", "supergroup", "0644", time.Time{}}
	if len(files) != 4 || files[2].Type != "directory" || files[3].Modified.IsZero() {
		t.Fatalf("got %+v", files)
	}
	if files[3].Modified = (time.Time{}); files[3] != want {
		t.Errorf("got %+v, want %+v", files[3], want)
	}
	const usage = `[
  {"path":"/tree","size":9,"space_consumed":9,"files":3,"directories":2,"name_quota":10,"space_quota":null}
]
`
	if count, du, empty := s.ok("-count", "--json", "/tree"), s.ok("-du", "-s", "--json", "/tree"), s.ok("-ls", "--json", "/tmp"); count != usage || du != usage || empty != "[]\n" {
		t.Errorf("got %s, %s and %s", count, du, empty)
	}
	var space []capacityJSON
	must(t, json.Unmarshal([]byte(s.ok("-df", "--json")), &space))
	if len(space) != 1 || space[0].Available <= 0 || space[0].Size < space[0].Available || !strings.Contains(s.ok("-df", "-h"), "Use%\nhdfs://howdah  ") {
		t.Errorf("got %+v", space)
	}
}

func TestHumanSize(t *testing.T) {
	for n, want := range map[int64]string{
		0: "0", 1023: "1023", 1024: "1 K", 1025: "1.0 K", 1280: "1.3 K", 1<<20 - 1: "1.0 M", 5 << 30: "5 G", -1536: "-1.5 K", 1<<63 - 1: "8.0 E",
	} {
		if got := humanSize(n); got != want {
			t.Errorf("%d is %q, want %q", n, got, want)
		}
	}
}

// Hadoop keeps one operator for each class of user, so that there the first of
// these would grant the group the very rights that it takes away.
func TestModeClausesApplyInOrder(t *testing.T) {
	for mode, want := range map[string]uint32{"go-rx,g+w": 0o720, "a=,u+r": 0o400, "-x": 0o644, "g=rw,g-w": 0o745} {
		if got := parseMode(mode)(0o755, false); got != want {
			t.Errorf("%s makes 755 into %o, want %o", mode, got, want)
		}
	}
}
