package fsshell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// maxAlternatives is how many patterns the braces of one glob may stand for.
const maxAlternatives = 10_000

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

// alternatives turns one of Hadoop's globs into the patterns of [path.Match]
// that it stands for: braces are multiplied out, and [!a] becomes [^a].
func alternatives(glob string) (patterns []string, err error) {
	for todo := []string{glob}; len(todo) > 0; todo = todo[1:] {
		pattern, cuts, err := firstGroup(todo[0])
		if err != nil {
			return nil, err
		}
		if cuts == nil {
			patterns = append(patterns, pattern)
		}
		for i := 1; i < len(cuts); i++ {
			todo = append(todo, pattern[:cuts[0]]+pattern[cuts[i-1]+1:cuts[i]]+pattern[cuts[len(cuts)-1]+1:])
		}
		if len(patterns)+len(todo)-1 > maxAlternatives {
			return nil, fmt.Errorf("its braces stand for more than %d paths", maxAlternatives)
		}
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, errors.New("a character class or an escape is malformed")
		}
	}
	return patterns, nil
}

// firstGroup returns the offsets of the first outer braces and of their commas,
// and the pattern with the classes up to there rewritten.
func firstGroup(glob string) (pattern string, cuts []int, err error) {
	b, depth, inClass := []byte(glob), 0, false
	for i := 0; i < len(b); i++ {
		switch c := b[i]; {
		case c == '\\':
			i++
		case inClass:
			inClass = c != ']'
		case c == '[':
			if inClass = true; i+1 < len(b) && b[i+1] == '!' {
				b[i+1] = '^'
			}
		case c == '{':
			if depth++; depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return string(b), append(cuts, i), nil
			}
		}
	}
	if depth > 0 {
		return "", nil, errors.New("a brace is not closed")
	}
	return string(b), nil, nil
}

// glob returns the paths that exist and match, in order.
func glob(ctx context.Context, on volume, prefix, pattern string) (found []item, err error) {
	patterns, err := alternatives(pattern)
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
