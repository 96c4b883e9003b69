package mapreduce_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/jobs"
	"github.com/howdah-project/howdah/internal/yarn"
	"github.com/howdah-project/howdah/mapreduce"
	"github.com/howdah-project/howdah/mapreduce/internal/staging"
)

const pidsVariable = "TEST_PIDS"

func TestMain(m *testing.M) {
	if dir := os.Getenv(pidsVariable); dir != "" {
		check(0, os.WriteFile(filepath.Join(dir, os.Getenv("CONTAINER_ID")), fmt.Append(nil, os.Getpid()), 0o600))
	}
	mapreduce.Main(append(jobs.All(), label, whereabouts, troubled(), impatient())...)
	m.Run()
}

// label is a job without reduces, which writes each line with its file's name.
var label = &mapreduce.Job{Name: "label", Map: func(t *mapreduce.Task, lines iter.Seq[[]byte]) error {
	for line := range lines {
		t.Emit(line, []byte(t.Args()[1]+path.Base(t.InputFile())))
		t.Count("labelled", 1)
	}
	return nil
}}

// whereabouts writes each map's file with the address of its host. No map ends before
// Args[1] of them have begun, so that a quick worker cannot take a slow one's task.
var whereabouts = &mapreduce.Job{Name: "whereabouts", Map: func(t *mapreduce.Task, lines iter.Seq[[]byte]) error {
	for range lines {
	}
	t.Emit([]byte(t.InputFile()), []byte(os.Getenv("NM_HOST")))
	check(0, os.WriteFile(filepath.Join(t.Args()[0], path.Base(t.InputFile())), nil, 0o600))
	for len(check(os.ReadDir(t.Args()[0]))) < check(strconv.Atoi(t.Args()[1])) {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}}

// text returns lines of words that fill the given number of blocks, and a little more.
func text(blocks int) string {
	rng := rand.New(rand.NewPCG(uint64(blocks), 0))
	var b strings.Builder
	for b.Len() < blocks*blockSize+100 {
		fmt.Fprintf(&b, "w%d\tthe  é%x\n", rng.IntN(30_000), rng.IntN(100))
	}
	return b.String()
}

func zipped(text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write([]byte(text))
	z.Close()
	return b.String()
}

func TestJobs(t *testing.T) {
	t.Parallel()
	c := start(t, 1, true)

	c.run(t, "wordcount", func(r trial) {
		big, small := text(3), text(0)
		r.write("in/big", big)
		r.write("in/deep/windows", "\ufeff"+strings.TrimSpace(strings.ReplaceAll(small, "\n", "\r\n")))
		r.write("in/small.gz", zipped(small))
		r.write("in/empty", "")
		r.write("in/_logs/hidden", "hidden")
		r.write("in/.crc", "hidden")
		o := r.options(3)
		o.Output = r.dir + "/new/it's $(here)"
		output, counters := r.succeed(r.submit(jobs.WordCount(), o), "new/it's $(here)")
		all := big + small + small
		r.wantCounts(output, all)
		if got, want := counters["input records"], strings.Count(all, "\n"); int(got) != want || counters["data-local maps"] != 4 {
			r.t.Errorf("want %d input records and 4 local maps, got %v", want, counters)
		}
	})

	c.run(t, "sort", func(r trial) {
		input := text(2) + "\n\n\x00\xff\n \n"
		r.write("in/a", input)
		output, _ := r.succeed(r.submit(jobs.Sort(), r.options(4)), "out")
		want := strings.Split(strings.TrimSuffix(input, "\n"), "\n")
		slices.Sort(want)
		if output != strings.Join(want, "\n")+"\n" {
			r.t.Error("the output is not the input in order")
		}
		for i := range 4 {
			if size := check(r.files.Stat(r.t.Context(), fmt.Sprintf("%s/out/part-r-%05d", r.dir, i))).Size(); size < int64(len(input)/6) {
				r.t.Errorf("part %d has only %d of %d bytes", i, size, len(input))
			}
		}
	})

	c.run(t, "a map with more than its memory holds", func(r trial) {
		const lines, digits = 1_600_000, "9876543210"
		input := bytes.Repeat([]byte(strings.Join(strings.Split(digits, ""), "\n")+"\n"), lines/len(digits))
		check(0, r.files.WriteFile(r.t.Context(), r.dir+"/in/a", input, hdfs.CreateOptions{BlockSize: 8 * blockSize}))
		output, counters := r.succeed(r.submit(jobs.Sort(), r.options(2)), "out")
		var want string
		for digit := range len(digits) {
			want += strings.Repeat(fmt.Sprintln(digit), lines/len(digits))
		}
		if output != want || counters["spilled records"] == 0 {
			r.t.Errorf("got %d of %d bytes, or not in order, with %v", len(output), len(want), counters)
		}
	})

	c.run(t, "globs and no reduce", func(r trial) {
		for _, name := range []string{"a1", "b1", "c1", "_a1", "a2", "[x]", "_named"} {
			r.write("in/d/"+name, "line")
		}
		o := r.options(0, "from ")
		o.Inputs = []string{r.dir + "/in/*/{*a,a,b}[!2]", r.dir + "/in/d/[x]", r.dir + "/in/d/_named"}
		output, counters := r.succeed(r.submit(label, o), "out")
		if output != "line\tfrom a1\nline\tfrom b1\nline\tfrom [x]\nline\tfrom _named\n" || counters["labelled"] != 4 {
			r.t.Errorf("got %q and %v", output, counters)
		}
	})

	c.run(t, "empty input", func(r trial) {
		r.write("in/empty", "")
		if output, _ := r.succeed(r.submit(jobs.Sort(), r.options(2)), "out"); output != "" {
			r.t.Errorf("got %q", output)
		}
	})

	c.run(t, "a file that is being written", func(r trial) {
		w := check(r.files.Create(r.t.Context(), r.dir+"/in/open", hdfs.CreateOptions{BlockSize: blockSize}))
		defer w.Abort()
		check(w.Write([]byte(text(1))))
		check(0, w.Flush())
		output, _ := r.succeed(r.submit(jobs.WordCount(), r.options(1)), "out")
		r.wantCounts(output, text(1))
	})

	c.run(t, "paths as URIs", func(r trial) {
		r.write("in/a", text(1))
		o := r.options(1)
		o.Inputs[0], o.Output = "hdfs://howdah"+o.Inputs[0], "hdfs://"+o.Output
		output, _ := r.succeed(r.submit(jobs.WordCount(), o), "out")
		r.wantCounts(output, text(1))
	})

	c.run(t, "refusals", func(r trial) {
		r.write("in/a", "a")
		r.write("in/_b.bz2", "b")
		script := filepath.Join(r.marks, "script")
		check(0, os.WriteFile(script, []byte("#!/bin/sh\n"), 0o700))
		for want, edit := range map[string]func(*mapreduce.Options){
			"/nothing does not exist":                func(o *mapreduce.Options) { o.Inputs = append(o.Inputs, "/nothing") },
			"/no*ing matches no file":                func(o *mapreduce.Options) { o.Inputs[0] = "/no*ing" },
			"a brace is not closed":                  func(o *mapreduce.Options) { o.Inputs[0] = "/{a" },
			"its format is bz2":                      func(o *mapreduce.Options) { o.Inputs[0] += "/_b.bz2" },
			"/in already exists":                     func(o *mapreduce.Options) { o.Output = r.dir + "/in" },
			"/in/a":                                  func(o *mapreduce.Options) { o.Output = r.dir + "/in/a/out" },
			`there is no queue "nowhere"`:            func(o *mapreduce.Options) { o.Queue, o.Output = "nowhere", r.dir+"/new/out" },
			script:                                   func(o *mapreduce.Options) { o.Binary = script },
			"from 1 to 10000 reducers":               func(o *mapreduce.Options) { o.Reducers = -1 },
			"/a:b cannot be made":                    func(o *mapreduce.Options) { o.Output = r.dir + "/a:b" },
			"hdfs://other/in is not in this cluster": func(o *mapreduce.Options) { o.Inputs[0] = "hdfs://other/in" },
			"needs an input and an output":           func(o *mapreduce.Options) { o.Output = "" },
		} {
			o := r.options(1)
			edit(&o)
			_, err := mapreduce.Submit(r.t.Context(), jobs.WordCount(), o)
			r.wantError(err, want)
		}
		r.fail(r.submit(&mapreduce.Job{Name: "stranger", Map: label.Map}, r.options(0)), `a job named "stranger" to mapreduce.Main`)
		r.write("in/table", "PAR1\x15\x00")
		r.fail(r.submit(jobs.WordCount(), r.options(1)), "map task 0 failed on host1", "/in/table: its format is Parquet")
	})

	c.run(t, "only the latest ApplicationMaster commits", func(r trial) {
		ctx, session := r.t.Context(), check(staging.Connect(r.confDir, r.tokenFile))
		defer session.Files.Close()
		r.write("in/a", "")
		plan := &staging.Plan{Output: r.dir + "/out"}
		check(0, session.Stage(ctx, plan, r.dir, yarn.AppID{}))
		accept := func(o *staging.Output, part string) error {
			check(0, r.files.WriteFile(ctx, plan.Draft(part), nil, hdfs.CreateOptions{}))
			return o.Accept(ctx, plan.Draft(part), part)
		}
		first := check(session.TakeOver(ctx, plan, 1))
		check(0, accept(first, "early"))
		third := check(session.TakeOver(ctx, plan, 3))
		if _, err := session.TakeOver(ctx, plan, 2); err == nil || accept(first, "late") == nil || first.Commit(ctx, nil) == nil {
			r.t.Error("a replaced attempt kept some of its power")
		}
		check(0, accept(third, "part"))
		check(0, third.Commit(ctx, nil))
		if fourth := check(session.TakeOver(ctx, plan, 4)); !fourth.Committed || r.list("out") != "_SUCCESS part" {
			r.t.Errorf("the output has %s, and is known as committed: %v", r.list("out"), fourth.Committed)
		}
	})

	c.run(t, "sample", func(r trial) {
		check(0, jobs.Sample(r.t.Context(), r.confDir, r.tokenFile))
		r.dir = r.files.Home() + "/samples"
		names := strings.Fields(r.list(""))
		if blocks := check(r.files.Blocks(r.t.Context(), "samples/text.txt")); len(blocks) != 12 || len(names) != 2 ||
			r.list(names[1]) != "_SUCCESS part-r-00000 part-r-00001 part-r-00002" {
			r.t.Errorf("the text has %d blocks, in a folder with %v", len(blocks), names)
		}
	})

	c.run(t, "the executable is stored once", func(r trial) {
		stored := check(r.files.ReadDir(r.t.Context(), ".howdah/bin"))
		cached := check(os.ReadDir(r.Spec.Hosts[0].ScratchDirs[0] + "/cache"))
		if len(stored) != 1 || len(cached) != 1 {
			r.t.Errorf("%d are in storage and %d in the node's cache", len(stored), len(cached))
		}
	})
}
