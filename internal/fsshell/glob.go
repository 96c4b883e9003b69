package fsshell

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	syntax "github.com/howdah-project/howdah/internal/hadoop/glob"
)

// unescape drops a pattern's backslashes, and reports whether it has no wildcard.
func unescape(pattern string) (name string, plain bool) {
	var b strings.Builder
	for i := 0; i < len(pattern); i++ {
		if strings.IndexByte("*?[{", pattern[i]) >= 0 {
			return "", false
		}
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		b.WriteByte(pattern[i])
	}
	return b.String(), true
}

// glob returns the paths that exist and match, in order.
func glob(ctx context.Context, on volume, prefix, pattern string) (found []item, err error) {
	patterns, err := syntax.Alternatives(pattern)
	if err != nil {
		return nil, sentence("Illegal file pattern: %s: %v", pattern, err)
	}
	start := "."
	if path.IsAbs(pattern) {
		start = "/"
	}
	abs, err := on.abs(start)
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		// An empty alternative is a name that nothing has. It must not stand
		// for the directory, which -rm would then delete.
		names := strings.Split(strings.TrimPrefix(pattern, strings.TrimPrefix(start, ".")), "/")
		if slices.Contains(names, "") {
			continue
		}
		matches, err := match(ctx, item{on: on, path: abs, shown: prefix + start}, names)
		if err != nil {
			return nil, err
		}
		found = append(found, matches...)
	}
	slices.SortFunc(found, func(a, b item) int { return cmp.Compare(a.path, b.path) })
	return slices.CompactFunc(found, func(a, b item) bool { return a.path == b.path }), nil
}

// match follows the patterns, one for each level, down from a directory.
func match(ctx context.Context, at item, patterns []string) (found []item, err error) {
	for len(patterns) > 0 {
		name, plain := unescape(patterns[0])
		if !plain {
			break
		}
		at, patterns = at.child(entry{name: name}), patterns[1:]
	}
	if at.info == nil {
		if at, err = at.look(ctx); err != nil || at.info == nil {
			return nil, err
		}
	}
	if len(patterns) == 0 {
		return []item{at}, nil
	}
	if !at.isDir() {
		return nil, nil
	}
	for e, err := range at.on.list(ctx, at.path) {
		if e.name == "" {
			return nil, at.fault(err)
		}
		if matched, _ := path.Match(patterns[0], e.name); matched { // the pattern has been checked
			below, err := match(ctx, at.child(e), patterns[1:])
			if err != nil {
				return nil, err
			}
			found = append(found, below...)
		}
	}
	return found, nil
}
