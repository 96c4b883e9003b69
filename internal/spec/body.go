package spec

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/agext/levenshtein"
	"github.com/dustin/go-humanize"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/howdah-project/howdah/internal/api"
)

// decoder collects the faults of one file. It carries on after each with a
// default, so that one pass finds them all.
type decoder struct {
	path    string
	options Options
	scope   *hcl.EvalContext
	diags   hcl.Diagnostics
}

func (d *decoder) fail(at hcl.Range, format string, args ...any) {
	d.diags = append(d.diags, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: fmt.Sprintf(format, args...), Subject: &at})
}

// body is the content of a block. That of a block that is absent is empty.
type body struct {
	*decoder
	at      hcl.Range
	label   string
	present bool
	attrs   hcl.Attributes
	blocks  hcl.Blocks
}

// open reads a block that may hold the names. "name{}" is a block and
// `name ""{}` is one with a label.
func (d *decoder) open(block *hcl.Block, names ...string) body {
	if block == nil {
		return body{decoder: d}
	}
	schema := &hcl.BodySchema{}
	for _, name := range names {
		if kind, ok := strings.CutSuffix(name, ` ""{}`); ok {
			schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: kind, LabelNames: []string{"name"}})
		} else if kind, ok := strings.CutSuffix(name, "{}"); ok {
			schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: kind})
		} else {
			schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
		}
	}
	content, diags := block.Body.Content(schema)
	d.diags = append(d.diags, diags...)
	return body{d, block.DefRange, strings.Join(block.Labels, ""), true, content.Attributes, content.Blocks}
}

// one returns the block of a kind that may appear once, or nil.
func (b body) one(kind string) *hcl.Block {
	blocks := b.blocks.OfType(kind)
	if len(blocks) == 0 {
		return nil
	}
	for _, extra := range blocks[1:] {
		b.fail(extra.DefRange, "there is already a %s block, on line %d", kind, blocks[0].DefRange.Start.Line)
	}
	return blocks[0]
}

// named returns the blocks of a kind whose labels must differ.
func (b body) named(kind string) hcl.Blocks {
	var unique hcl.Blocks
	for _, block := range b.blocks.OfType(kind) {
		if i := slices.IndexFunc(unique, func(u *hcl.Block) bool { return u.Labels[0] == block.Labels[0] }); i >= 0 {
			b.fail(block.DefRange, "%s %q is already declared on line %d", kind, block.Labels[0], unique[i].DefRange.Start.Line)
		} else {
			unique = append(unique, block)
		}
	}
	return unique
}

// where returns the place of an attribute's value, or else of the block.
func (b body) where(name string) hcl.Range {
	if attr := b.attrs[name]; attr != nil {
		return attr.Expr.Range()
	}
	return b.at
}

// require reports an attribute that is absent or null.
func (b body) require(kind, name string) {
	if attr := b.attrs[name]; attr == nil || b.valueOf(attr.Expr).IsNull() {
		b.fail(b.where(name), "%s %q needs %s", kind, b.label, name)
	}
}

// get returns an attribute's value. It is not ok if the attribute is absent,
// null or faulty.
func get[T any](b body, name, want string) (value T, ok bool) {
	attr := b.attrs[name]
	if attr == nil {
		return value, false
	}
	v := b.valueOf(attr.Expr)
	if v.IsNull() || !v.IsWhollyKnown() {
		return value, false // what is unknown comes from a fault that has been reported
	}
	for _, part := range cty.DeepValues(v) {
		if part.Type() == cty.String && !part.IsNull() && (!utf8.ValidString(part.AsString()) || strings.ContainsRune(part.AsString(), 0)) {
			b.fail(b.where(name), "%s must be text in UTF-8, without NUL characters", name)
			return value, false
		}
	}
	kind, err := gocty.ImpliedType(value)
	if err == nil {
		v, err = convert.Convert(v, kind)
	}
	if err == nil && v.Type() == cty.Number && !v.AsBigFloat().IsInt() || err != nil || gocty.FromCtyValue(v, &value) != nil {
		b.fail(b.where(name), "%s must be %s", name, want)
		return value, false
	}
	return value, true
}

func (b body) text(name, otherwise string) string {
	s, ok := get[string](b, name, "a string")
	if ok && (s == "" || strings.ContainsFunc(s, unicode.IsControl)) {
		b.fail(b.where(name), "%s must not be empty or hold control characters", name)
	} else if ok {
		return s
	}
	return otherwise
}

func (b body) list(name string) ([]string, bool) {
	list, ok := get[[]string](b, name, `a list of strings, such as ["a", "b"]`)
	if ok && len(list) == 0 {
		b.fail(b.where(name), "%s must not be empty", name)
	}
	return list, len(list) > 0
}

func (b body) flag(name string, otherwise bool) bool {
	if v, ok := get[bool](b, name, "true or false"); ok {
		return v
	}
	return otherwise
}

func (b body) number(name string, otherwise, least, most uint32) uint32 {
	want := fmt.Sprintf("a whole number from %d to %d", least, most)
	n, ok := get[int64](b, name, want)
	if ok && (n < int64(least) || n > int64(most)) {
		b.fail(b.where(name), "%s must be %s, not %d", name, want, n)
	} else if ok {
		return uint32(n)
	}
	return otherwise
}

func (b body) size(name string, otherwise, least, most uint64) uint64 {
	s, ok := get[string](b, name, `a size, such as "128MiB"`)
	if !ok {
		return otherwise
	}
	n, err := humanize.ParseBytes(s)
	switch unit := strings.ToUpper(strings.TrimLeft(s, "0123456789., ")); {
	case err != nil || strings.Contains(s, ","):
		b.fail(b.where(name), `%s must be a size, such as "128MiB", not %q`, name, s)
	case len(unit) == 1 && unit != "B": // Hadoop means 1024 by it, and others 1000
		b.fail(b.where(name), "the unit in %q is ambiguous: write %siB or %sB", s, unit, unit)
	case n < least || n > most:
		b.fail(b.where(name), "%s must be from %s to %s, not %s", name, humanize.IBytes(least), humanize.IBytes(most), humanize.IBytes(n))
	default:
		return n
	}
	return otherwise
}

func (b body) duration(name string, otherwise, least time.Duration) time.Duration {
	s, ok := get[string](b, name, `a duration, such as "5m"`)
	if !ok {
		return otherwise
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < least {
		b.fail(b.where(name), `%s must be a duration of at least %s, such as "5m", not %q`, name, least, s)
		return otherwise
	}
	return d
}

func (b body) environment(name string) []*api.EnvVar {
	values, _ := get[map[string]string](b, name, `a map of strings, such as { TZ = "UTC" }`)
	valid := regexp.MustCompile(`^[A-Za-z_]\w*$`)
	var vars []*api.EnvVar
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !valid.MatchString(key) {
			b.fail(b.where(name), "%q cannot be an environment variable", key)
		}
		vars = append(vars, &api.EnvVar{Name: key, Value: values[key]})
	}
	return vars
}

// checkName guards what becomes part of paths, unit names and URLs.
func (d *decoder) checkName(at hcl.Range, kind, name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	ok := name != "" && len(name) <= 63 && strings.Contains(alphanumeric, name[:1]) && strings.Trim(name, alphanumeric+"._-") == ""
	if !ok {
		d.fail(at, "%q cannot name a %s: use up to 63 letters, digits, '.', '_' and '-', and begin with a letter or digit", name, kind)
	}
	return ok
}

// didYouMean returns a sentence that offers the nearest name, if one is near.
func didYouMean(given string, names []string) string {
	best, distance := "", 3
	for _, name := range names {
		if d := levenshtein.Distance(strings.ToLower(given), strings.ToLower(name), nil); d < distance {
			best, distance = name, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}
