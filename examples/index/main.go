// Command index builds an inverted index on a Howdah cluster: each word, and the
// files that contain it.
//
//	eval "$(howdah env)"
//	CGO_ENABLED=0 go run ./examples/index books books-index
package main

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/howdah-project/howdah/mapreduce"
)

var index = &mapreduce.Job{
	Name: "index",
	Map: func(t *mapreduce.Task, lines iter.Seq[[]byte]) error {
		for line := range lines {
			file := []byte(t.InputFile())
			for word := range bytes.FieldsSeq(line) {
				t.Emit(word, file)
			}
		}
		return nil
	},
	Reduce: func(t *mapreduce.Task, groups iter.Seq2[[]byte, mapreduce.Values]) error {
		for word, values := range groups {
			files := map[string]bool{}
			for file := range values.All() {
				files[string(file)] = true
			}
			t.Emit(word, []byte(strings.Join(slices.Sorted(maps.Keys(files)), ",")))
			t.Count("words", 1)
		}
		return nil
	},
}

func main() {
	mapreduce.Main(index)
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: index IN OUT")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, in, out string) error {
	job, err := mapreduce.Submit(ctx, index, mapreduce.Options{Inputs: []string{in}, Output: out})
	if err != nil {
		return err
	}
	defer job.Close()
	counters, err := job.Wait(ctx, nil)
	if err != nil {
		return err
	}
	fmt.Println(counters["words"], "words")
	return nil
}
