package spec

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/howdah-project/howdah/internal/api"
)

var rewrite = flag.Bool("rewrite", false, "store each scenario's result as the one expected")

func parse(t *testing.T, source string, options Options) *File {
	t.Helper()
	file, err := Parse("cluster.hcl", []byte(source), options)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// outcome is a spec's errors, or its settings and its first two and last hosts.
func outcome(source []byte) string {
	file, err := Parse("cluster.hcl", source, Options{})
	if err != nil {
		return err.Error() + "\n"
	}
	var out strings.Builder
	encoder, s := json.NewEncoder(&out), file.Spec
	err = errors.Join(encoder.Encode(s.Storage), encoder.Encode(s.Compute), encoder.Encode(s.Security),
		encoder.Encode(s.Alert(api.DiskFull)), encoder.Encode(s.Services))
	for i, host := range s.Hosts {
		if i < 2 || i == len(s.Hosts)-1 {
			err = errors.Join(err, encoder.Encode(host), encoder.Encode(file.SSH[host.Name]))
		}
	}
	if err != nil {
		return err.Error()
	}
	return out.String()
}

// Each scenario must also come out the same however an editor saves it.
func TestScenarios(t *testing.T) {
	t.Setenv("HOME", "/home/op")
	paths, _ := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no scenarios")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			scenario, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			source := string(scenario.Files[0].Data)
			if *rewrite {
				scenario.Files = append(scenario.Files[:1], txtar.File{Name: "result", Data: []byte(outcome([]byte(source)))})
				if err := os.WriteFile(path, txtar.Format(scenario), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			crlf := strings.ReplaceAll(source, "\n", "\r\n")
			little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
			big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(source)
			for name, saved := range map[string]string{
				"clean": source, "CRLF": crlf, "CR": strings.ReplaceAll(source, "\n", "\r"),
				"BOM": "\ufeff" + source, "UTF-16LE": little, "UTF-16BE": big,
				"tabs": strings.ReplaceAll(source, "\n  ", "\n\t\t"), "last line": source + "# déjà vu",
			} {
				if diff := cmp.Diff(string(scenario.Files[1].Data), outcome([]byte(saved))); diff != "" {
					t.Fatalf("%s (-want +got):\n%s", name, diff)
				}
			}
		})
	}
}

func TestExampleLoads(t *testing.T) {
	file, err := Load("../../cluster.hcl.example", Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := file.SSH["m1"]; len(file.Spec.Hosts) != 21 || got.User != "deploy" || got.Host != "m1.example.com" {
		t.Errorf("%d hosts, and m1 is reached by %+v", len(file.Spec.Hosts), got)
	}
}

func TestDocsListEveryFunction(t *testing.T) {
	docs, err := os.ReadFile("../../docs/spec.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range new(decoder).functions() {
		if !strings.Contains(string(docs), "`"+name+"`") {
			t.Errorf("docs/spec.md lacks %s", name)
		}
	}
}

func TestValuesFromOutside(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("secret", []byte("\xff\xfe\xe9\x00\r\x00\n\x00"), 0o600); err != nil { // é and CRLF in UTF-16
		t.Fatal(err)
	}
	t.Setenv("HOWDAH_VAR_b", "environment")
	t.Setenv("HOWDAH_VAR_c", "environment")
	const source = `
		variable "a" { default = "défaut" }
		variable "b" { default = "" }
		variable "c" { default = "" }
		variable "d" { type = list(string) }
		locals { joined = join("+", local.list) }
		locals { list = var.d }
		cluster "c" {}
		host "h" {}
		compute {
		  env = { A = var.a, B = var.b, C = var.c, D = local.joined, E = file("secret"), F = try(env("HOWDAH_TEST_NEVER_SET"), "unset") }
		}`
	var got []string
	for _, v := range parse(t, source, Options{Vars: []string{"c=x=${y}", `d=["p", "q"]`}}).Spec.Compute.Env {
		got = append(got, v.Value)
	}
	if want := []string{"défaut", "environment", "x=${y}", "p+q", "é\n", "unset"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for given, want := range map[string]string{"a": "takes NAME=VALUE", "aa=1": `Did you mean "a"?`, "a=caf\xe9": "must be text in UTF-8"} {
		if _, err := Parse("f", []byte(source), Options{Vars: []string{"d=[]", given}}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("--var %q: got %v, want %q", given, err, want)
		}
	}
}

func TestMastersStayPut(t *testing.T) {
	live := parse(t, "cluster \"c\" {}\nhost \"old\" {}", Options{}).Spec
	grown := parse(t, "cluster \"c\" {}\nhost \"new[1-3]\" {}\nhost \"old\" {}\nmanager { hosts = [\"new1\"] }", Options{})
	kept := grown.Keeping(live)
	for role, want := range map[string]string{api.Manager: "[new1]", api.NameNode: "[old]", api.ResourceManager: "[old]", api.DataNode: "[new1 new2 new3 old]"} {
		if got := fmt.Sprint(kept.HostNames(role)); got != want {
			t.Errorf("%s is on %s, want %s", role, got, want)
		}
	}
	if got := fmt.Sprint(grown.Keeping(nil).HostNames(api.NameNode)); got != "[new1 new2 new3]" {
		t.Errorf("a new cluster's NameNodes are on %s", got)
	}
}

func TestDevBringsItsHosts(t *testing.T) {
	options := Options{Hosts: []*api.Host{{Name: "host1", Address: "127.0.0.1"}}}
	s := parse(t, `storage { block_size = "1MiB" }`, options).Spec
	if s.Name != DevCluster || s.Storage.BlockSize != 1<<20 || !s.Hosts[0].Has(api.NameNode) || options.Hosts[0].Roles != nil {
		t.Errorf("got %v from %v", s, options.Hosts)
	}
	if _, err := Parse("f", []byte(`host "h" {}`), options); !strings.Contains(fmt.Sprint(err), "makes its own hosts") {
		t.Errorf("a host block: %v", err)
	}
}

const largest = `
	cluster "c" {}
	host "w[00001-10000]" { address = "10.0.[0-99].[1-100]" }
	storage { datanodes = ["w[00001-10000]"] }
	compute { nodemanagers = ["w[0000-0999]?"] }
`

func TestLargestCluster(t *testing.T) {
	s := parse(t, largest, Options{}).Spec
	if d, n := len(s.HostsOf(api.DataNode)), len(s.HostsOf(api.NodeManager)); d != 10000 || n != 9999 {
		t.Errorf("%d DataNodes and %d NodeManagers", d, n)
	}
	if got := outcome([]byte(largest + `host "more" {}`)); !strings.Contains(got, "at most 10000 hosts") {
		t.Errorf("one host more: %s", got)
	}
}

func BenchmarkLargestCluster(b *testing.B) {
	for b.Loop() {
		if _, err := Parse("f", []byte(largest), Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
