package mapreduce_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/api"
)

// Hosts differ for locality only if their addresses do, and only Linux has many on loopback.
func TestMapsRunWhereTheirBlocksAre(t *testing.T) {
	t.Parallel()
	c := start(t, 4, false, func(s *api.Spec) {
		for i, host := range s.Hosts {
			host.Address, host.Cores = fmt.Sprint("127.0.0.", i+2), 8
		}
	})
	c.run(t, "one replica", func(r trial) {
		const files = 6
		var want []string
		for i := range files {
			name := fmt.Sprint(r.dir, "/in/", i)
			check(0, r.files.WriteFile(r.t.Context(), name, []byte(text(1)[:blockSize]), hdfs.CreateOptions{BlockSize: blockSize, Replication: 1}))
			want = append(want, name+"\t"+check(r.files.Blocks(r.t.Context(), name))[0].Replicas[0].Host+"\n")
		}
		output, counters := r.succeed(r.submit(whereabouts, r.options(0, fmt.Sprint(files))), "out")
		if got := slices.Sorted(strings.Lines(output)); !slices.Equal(got, want) || counters["data-local maps"] != files {
			r.t.Errorf("the maps ran at %q, and the blocks are at %q; the counters are %v", got, want, counters)
		}
	})
}
