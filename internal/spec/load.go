package spec

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
)

// File is a spec that has passed its checks. A host's dir and folders are left
// empty, or may begin with ~, where only the host can say what they are.
type File struct {
	Spec *api.Spec
	// SSH is by host name.
	SSH map[string]SSH
	// unplaced are the master roles that the file leaves to the default.
	unplaced []string
}

// SSH is how to reach a host. What is empty comes from the SSH config.
type SSH struct {
	Host, User   string
	Port         uint32
	IdentityFile string
	ConfigFile   string
}

// Options are what a file is evaluated with.
type Options struct {
	// Vars are NAME=VALUE pairs. They override HOWDAH_VAR_NAME and the defaults.
	Vars []string
	// Hosts, if set, are a dev cluster's. The file must then declare none, and
	// needs no cluster block.
	Hosts []*api.Host
}

// Load reads and checks a spec. Faults in it are returned as Problems.
func Load(path string, options Options) (*File, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the spec: %w", err)
	}
	return Parse(path, source, options)
}

// Parse is Load for text that has been read.
func Parse(path string, source []byte, options Options) (*File, error) {
	source, err := toText(source)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	syntax, diags := hclsyntax.ParseConfig(source, path, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, problems(path, diags)
	}
	d := &decoder{path: path, options: options}
	file := d.file(syntax.Body)
	if d.diags.HasErrors() {
		return nil, problems(path, d.diags)
	}
	return file, nil
}

// toText undoes what editors add: a byte order mark, UTF-16, and CRLF or CR.
func toText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))), err
}

// Keeping returns the spec, with the masters that the file does not place left
// where a live cluster has them.
func (f *File) Keeping(live *api.Spec) *api.Spec {
	spec := proto.CloneOf(f.Spec)
	if live == nil {
		return spec
	}
	for _, host := range spec.Hosts {
		roles := slices.DeleteFunc(api.BuiltinRoles()[1:], func(role string) bool {
			if slices.Contains(f.unplaced, role) {
				return !live.Host(host.Name).Has(role)
			}
			return !host.Has(role)
		})
		host.Roles = append(roles, slices.DeleteFunc(host.Roles, api.IsBuiltin)...)
	}
	return spec
}

// Problem is one fault in a spec.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// Problems are all the faults of a spec, in the order of the file.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message)
	}
	return strings.Join(lines, "\n")
}

func problems(path string, diags hcl.Diagnostics) Problems {
	var ps Problems
	for _, diag := range diags {
		p := Problem{File: path, Line: 1, Column: 1, Message: diag.Summary}
		if diag.Subject != nil {
			p.Line, p.Column = max(diag.Subject.Start.Line, 1), max(diag.Subject.Start.Column, 1)
		}
		if diag.Detail != "" {
			p.Message += ": " + diag.Detail
		}
		ps = append(ps, p)
	}
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return slices.Compact(ps)
}
