// Package glob reads the syntax of Hadoop's file globs. It does no I/O.
package glob

import (
	"errors"
	"fmt"
	"path"
)

// maxAlternatives is how many patterns the braces of one glob may stand for.
const maxAlternatives = 10_000

// Alternatives turns one of Hadoop's globs into the patterns of [path.Match]
// that it stands for: braces are multiplied out, and [!a] becomes [^a].
func Alternatives(glob string) (patterns []string, err error) {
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
