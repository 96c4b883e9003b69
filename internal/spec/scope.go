package spec

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// evaluate fills the scope with functions, var.* and local.*.
func (d *decoder) evaluate(top body) {
	d.scope = &hcl.EvalContext{Functions: d.functions(), Variables: map[string]cty.Value{}}
	given := map[string]string{}
	for _, pair := range d.options.Vars {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			d.fail(top.at, "--var takes NAME=VALUE, not %q", pair)
			continue
		}
		given[name] = value
	}
	vars := map[string]cty.Value{}
	var rules []*hcl.Block
	for _, block := range top.named("variable") {
		b := d.open(block, "type", "default", "description", "validation{}")
		vars[b.label] = d.variable(b, given)
		rules = append(rules, b.blocks...)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, declared := vars[name]; !declared {
			d.fail(top.at, "--var sets %q, which no variable block declares.%s", name, didYouMean(name, slices.Sorted(maps.Keys(vars))))
		}
	}
	d.scope.Variables["var"] = cty.ObjectVal(vars)
	d.locals(top.blocks.OfType("locals"))
	for _, block := range rules {
		if b := d.open(block, "condition", "error_message"); !b.flag("condition", true) {
			d.fail(b.where("condition"), "%s", b.text("error_message", "the variable fails its validation"))
		}
	}
}

func (d *decoder) variable(b body, given map[string]string) cty.Value {
	kind, value := cty.DynamicPseudoType, cty.DynamicVal
	var diags hcl.Diagnostics
	if attr := b.attrs["type"]; attr != nil {
		kind, diags = typeexpr.TypeConstraint(attr.Expr)
		d.diags = append(d.diags, diags...)
	}
	text, isGiven := given[b.label]
	if !isGiven {
		text, isGiven = os.LookupEnv("HOWDAH_VAR_" + b.label)
	}
	switch attr := b.attrs["default"]; {
	case isGiven && (kind.IsPrimitiveType() || kind == cty.DynamicPseudoType):
		value = cty.StringVal(text)
	case isGiven:
		expr, diags := hclsyntax.ParseExpression([]byte(text), d.path, b.at.Start)
		if d.diags = append(d.diags, diags...); !diags.HasErrors() {
			value = d.valueOf(expr)
		}
	case attr != nil:
		value = d.valueOf(attr.Expr)
	default:
		d.fail(b.at, "variable %q has no value: give it a default, --var %[1]s=VALUE or HOWDAH_VAR_%[1]s", b.label)
	}
	value, err := convert.Convert(value, kind)
	if err != nil {
		d.fail(b.at, "variable %q: %s", b.label, err)
		return cty.DynamicVal
	}
	return value
}

func (d *decoder) valueOf(expr hcl.Expression) cty.Value {
	value, diags := expr.Value(d.scope)
	if d.diags = append(d.diags, diags...); diags.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

// locals evaluates each local after those that it refers to.
func (d *decoder) locals(blocks hcl.Blocks) {
	pending, values := hcl.Attributes{}, map[string]cty.Value{}
	for _, block := range blocks {
		attrs, diags := block.Body.JustAttributes()
		d.diags = append(d.diags, diags...)
		for name, attr := range attrs {
			if first := pending[name]; first != nil {
				d.fail(attr.NameRange, "local %q is already declared on line %d", name, first.NameRange.Start.Line)
			}
			pending[name], values[name] = attr, cty.DynamicVal
		}
	}
	for len(pending) > 0 {
		ready := slices.DeleteFunc(slices.Sorted(maps.Keys(pending)), func(name string) bool {
			return slices.ContainsFunc(pending[name].Expr.Variables(), func(ref hcl.Traversal) bool { return pending[member(ref, "local")] != nil })
		})
		if len(ready) == 0 {
			for name, attr := range pending {
				d.fail(attr.NameRange, "local %q is part of a cycle, or depends on one", name)
			}
			break
		}
		d.scope.Variables["local"] = cty.ObjectVal(values)
		for _, name := range ready {
			values[name] = d.valueOf(pending[name].Expr)
			delete(pending, name)
		}
	}
	d.scope.Variables["local"] = cty.ObjectVal(values)
}

// member returns NAME if the reference is root.NAME.
func member(ref hcl.Traversal, root string) string {
	if len(ref) > 1 && ref.RootName() == root {
		if attr, ok := ref[1].(hcl.TraverseAttr); ok {
			return attr.Name
		}
	}
	return ""
}

// explainReferences rewords HCL's complaint about an unknown var.NAME or
// local.NAME, which offers no suggestion.
func (d *decoder) explainReferences() {
	for _, diag := range d.diags {
		expr, ok := diag.Expression.(*hclsyntax.ScopeTraversalExpr)
		if !ok {
			continue
		}
		for root, noun := range map[string]string{"var": "variable", "local": "local"} {
			name, known := member(expr.Traversal, root), d.scope.Variables[root].Type()
			if name != "" && !known.HasAttribute(name) {
				diag.Summary = "no " + noun + ` is called "` + name + `".` + didYouMean(name, slices.Sorted(maps.Keys(known.AttributeTypes())))
				diag.Detail = ""
			}
		}
	}
}

func (d *decoder) functions() map[string]function.Function {
	ofString := func(f func(string) (string, error)) function.Function {
		return function.New(&function.Spec{
			Params: []function.Parameter{{Name: "name", Type: cty.String}},
			Type:   function.StaticReturnType(cty.String),
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				s, err := f(args[0].AsString())
				return cty.StringVal(s), err
			},
		})
	}
	return map[string]function.Function{
		"env": ofString(func(name string) (string, error) {
			if value, ok := os.LookupEnv(name); ok {
				return value, nil
			}
			return "", fmt.Errorf(`%s is not set: export it, or write try(env(%[1]q), "a default")`, name)
		}),
		"file": ofString(func(path string) (string, error) {
			data, err := os.ReadFile(d.localPath(path))
			if err == nil {
				data, err = toText(data)
			}
			return string(data), err
		}),
		"can": tryfunc.CanFunc, "try": tryfunc.TryFunc,
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "max": stdlib.MaxFunc, "min": stdlib.MinFunc,
		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc, "join": stdlib.JoinFunc,
		"lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc, "replace": stdlib.ReplaceFunc, "split": stdlib.SplitFunc,
		"substr": stdlib.SubstrFunc, "trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc,
		"trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
		"coalesce": stdlib.CoalesceFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc,
		"distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc,
		"length": stdlib.LengthFunc, "lookup": stdlib.LookupFunc, "merge": stdlib.MergeFunc, "range": stdlib.RangeFunc,
		"reverse": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "values": stdlib.ValuesFunc,
		"zipmap": stdlib.ZipmapFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	}
}

// localPath resolves a path on the operator's machine: ~ is the home folder,
// and a relative path starts at the spec's.
func (d *decoder) localPath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.path), path)
}
