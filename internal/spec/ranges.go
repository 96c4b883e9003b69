package spec

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// maxHosts bounds a cluster, and what one range may stand for.
const maxHosts = 10000

var rangePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[\d+(?:-\d+)?(?:, *\d+(?:-\d+)?)*\]`)
})

// expand returns the strings that a pattern such as w[01-20,25] stands for.
// Numbers are as wide as the one that a span begins with. With several ranges,
// the last changes fastest.
func expand(pattern string) ([]string, error) {
	at := rangePattern().FindStringIndex(pattern)
	if at == nil {
		return []string{pattern}, nil
	}
	tails, err := expand(pattern[at[1]:])
	if err != nil {
		return nil, err
	}
	var all []string
	for span := range strings.SplitSeq(pattern[at[0]+1:at[1]-1], ",") {
		from, to, isSpan := strings.Cut(strings.TrimSpace(span), "-")
		if !isSpan {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 31)
		last, lastErr := strconv.ParseUint(to, 10, 31)
		if firstErr == nil && lastErr == nil && first > last {
			return nil, fmt.Errorf("the range %s counts down", span)
		}
		if firstErr != nil || lastErr != nil || uint64(len(all))+(last-first+1)*uint64(len(tails)) > maxHosts {
			return nil, fmt.Errorf("%q stands for more than %d names", pattern, maxHosts)
		}
		for n := first; n <= last; n++ {
			for _, tail := range tails {
				all = append(all, fmt.Sprintf("%s%0*d%s", pattern[:at[0]], len(from), n, tail))
			}
		}
	}
	return all, nil
}
