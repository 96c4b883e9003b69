package main

import (
	"go/build"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/howdah-project/howdah/"

// A ban keeps packages from importing others, directly or through this
// module's own. A name stands for a package and those below it, and this
// module's begin with "./".
type ban struct {
	from, to, why string
	// direct bans leave imports through other packages alone.
	direct bool
}

const (
	daemons = "./daemons/manager ./daemons/namenode ./daemons/datanode ./daemons/resourcemanager ./daemons/nodemanager"
	screens = "./tui charm.land"
	stores  = "github.com/hashicorp/raft github.com/hashicorp/raft-wal github.com/cockroachdb/pebble"
	cores   = "./daemons/manager/internal/desired ./daemons/manager/internal/health ./daemons/namenode/internal/namespace " +
		"./daemons/namenode/internal/blockmap ./daemons/namenode/internal/lease ./daemons/resourcemanager/scheduler " +
		"./mapreduce/internal/tracker ./internal/change"
)

func bans() []ban {
	list := []ban{
		{from: "./tui ./provision ./internal/client", to: "./internal/cli ./daemons ./agent", why: "the operator's side reaches hosts through SSH and the API alone"},
		{from: "./provision ./internal/client", to: screens, why: "the CLI and the console are two views of the same logic"},
		{from: "./internal/spec ./internal/api ./internal/hadoop", why: "formats and protocols lie below all that use them",
			to: "./internal/cli ./tui ./provision ./internal/client ./hdfs ./mapreduce ./daemons ./agent"},
		{from: "./daemons ./agent", to: screens + " ./internal/cli ./provision ./internal/home", why: "a host runs without the operator's machine"},
		{from: "./agent", to: "./daemons", why: "the agent knows daemons only as processes"},
		{from: "./hdfs ./mapreduce ./examples", to: stores + " " + screens + " ./daemons", why: "users link these into their programs, and every task starts one"},
		{from: cores, to: "net os syscall", direct: true, why: "a core takes events and returns effects, so that it can be tested without I/O"},
		{from: ".", to: "github.com/charmbracelet/bubbletea github.com/charmbracelet/lipgloss github.com/charmbracelet/bubbles",
			why: "version 1 queries the terminal in init, which can hold up every command for 5 s"},
		{from: "./internal/cli ./hdfs ./mapreduce", to: "testing", why: "test helpers are not shipped"},
	}
	for daemon := range strings.FieldsSeq(daemons) {
		list = append(list, ban{from: daemon, to: strings.Replace(daemons, daemon, "", 1), why: "daemons meet only on the wire"})
	}
	return list
}

func among(pkg, names string) bool {
	return slices.ContainsFunc(strings.Fields(names), func(name string) bool { return pkg == name || strings.HasPrefix(pkg, name+"/") })
}

// importGraph returns what each package of the module imports on any system,
// leaving out tests.
func importGraph(t *testing.T) map[string][]string {
	graph := map[string][]string{}
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if dir != "." && entry.Name()[0] == '.' || entry.Name() == "testdata" {
			return fs.SkipDir
		}
		for _, system := range []string{"linux", "darwin"} {
			context := build.Default
			context.GOOS = system
			pkg, err := context.ImportDir(dir, 0)
			if err != nil && len(pkg.InvalidGoFiles) > 0 {
				return err
			}
			for _, name := range pkg.Imports {
				graph["./"+dir] = append(graph["./"+dir], strings.Replace(name, module, "./", 1))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

// breach returns a chain of imports that breaks the ban, or nil.
func (b ban) breach(graph map[string][]string, pkg string, seen map[string]bool) []string {
	for _, next := range graph[pkg] {
		if among(next, b.to) {
			return []string{pkg, next}
		}
		if !b.direct && !seen[next] {
			seen[next] = true
			if chain := b.breach(graph, next, seen); chain != nil {
				return append([]string{pkg}, chain...)
			}
		}
	}
	return nil
}

func TestImports(t *testing.T) {
	graph := importGraph(t)
	// Helpers for tests, such as daemontest, may import what they need.
	shipped := slices.DeleteFunc(slices.Sorted(maps.Keys(graph)), func(pkg string) bool { return strings.HasSuffix(path.Base(pkg), "test") })
	for _, b := range bans() {
		for name := range strings.FieldsSeq(b.from + " " + b.to) {
			if name[0] == '.' && !slices.ContainsFunc(shipped, func(pkg string) bool { return among(pkg, name) }) {
				t.Errorf("a ban names %s, which does not exist", name)
			}
		}
		for _, pkg := range shipped {
			if !among(pkg, b.from) {
				continue
			}
			if chain := b.breach(graph, pkg, map[string]bool{}); chain != nil {
				t.Errorf("%s: %s", strings.Join(chain, " imports "), b.why)
			}
		}
	}
	if indirect := (ban{to: stores}); indirect.breach(graph, "./internal/cli", map[string]bool{}) == nil {
		t.Error("the search missed the CLI's import of Raft through the daemons")
	}
}
