package change

import (
	"fmt"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/spec"
)

const live = `
cluster "c" {}
host "a" { data_dirs = ["/d1"] }
host "b" { memory = "48GiB" }
manager { hosts = ["a"] }
storage { datanodes = ["*"] }
compute {
  env = { KEY = "old secret" }
  queue "x" { capacity = 50 }
  queue "y" { capacity = 50 }
}
service "s" {
  hosts   = ["a"]
  command = ["run"]
}`

func parse(t *testing.T, source string) *api.Spec {
	t.Helper()
	file, err := spec.Parse("cluster.hcl", []byte(source), spec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return file.Spec
}

func TestAllowedEditsAreDescribed(t *testing.T) {
	for _, c := range []struct {
		edits []string
		want  string
	}{
		{nil, ""},
		{[]string{"old secret", "new secret"}, "~ compute.env.KEY: (hidden) -> (hidden)"},
		{[]string{"KEY", "OTHER"}, "+ compute.env.OTHER = (hidden)\n- compute.env.KEY"},
		{[]string{"48GiB", "49153MiB"}, "~ host b memory: 48 GiB -> 49153 MiB"},
		{[]string{`datanodes = ["*"]`, "block_size = 134218240"}, "~ storage.block_size: 128 MiB -> 134218240 B"},
		{[]string{`"x"`, `"y"`, `"y"`, `"x"`}, "~ default queue: x -> y"},
		{[]string{`"/d1"`, `"/d1", "/d2"`}, `~ host a data_dirs: ["/d1"] -> ["/d1" "/d2"]`},
		{[]string{`["run"]`, `["run", "fast"]`}, `~ service s: ["run"] -> ["run" "fast"]`},
		{[]string{"manager {", "host \"n\" {}\nmanager {", "storage { ", "storage {\nnamenodes = [\"a\"]\n", `["*"] }`, "[\"*\"]\n}", "  env", "resourcemanagers = [\"a\"]\nenv"},
			"~ storage.replication: 2 -> 3\n+ host n: datanode, nodemanager"},
	} {
		before, after := parse(t, live), parse(t, strings.NewReplacer(c.edits...).Replace(live))
		if got, err := strings.Join(Describe(before, after), "\n"), Check(before, after); got != c.want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", c.edits, got, err, c.want)
		}
	}
}

func TestHarmfulEditsAreRefused(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"c"`, `"d"`, "cannot be renamed"},
		{`host "b"`, `host "z"`, "host b is in the cluster but not in the spec"},
		{`memory = "48GiB"`, `address = "10.0.0.2"`, "address is b and cannot change to 10.0.0.2"},
		{`memory = "48GiB"`, `dir = "/srv"`, "cannot change to /srv"},
		{`"c" {}`, `"c" { port_base = 2000 }`, "host a: port_base is 19000 and cannot change to 2000\nhost b: port_base"},
		{`"c" {}`, "\"c\" {\nssh { sudo = true }\n}", "sudo is false"},
		{`["*"]`, `["a"]`, "host b: its DataNode holds blocks"},
		{"/d1", "/d2", "/d1 holds blocks"},
		{`manager { hosts = ["a"]`, `manager { hosts = ["b"]`, "the managers are on a and cannot move to b"},
	} {
		wanted := parse(t, strings.Replace(live, c.old, c.new, 1))
		if err := Check(parse(t, live), wanted); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.new, err, c.want)
		}
		if err := Check(nil, wanted); err != nil {
			t.Errorf("%s in a new cluster: %v", c.new, err)
		}
	}
}
