// Bench times Howdah beside Apache HDFS, SeaweedFS, Spark and Hadoop MapReduce
// on this machine, one system at a time and on the same inputs. It checks every
// output, and prints Markdown tables.
//
//	HOWDAH_PEERS=/path/to/peers go run ./bench
//
// HOWDAH_PEERS names the folder of the peers script, which installs and runs
// the other systems on loopback. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// bench is one run. Its methods do nothing once one has failed, or the run is
// interrupted, so that a scenario reads as a list of steps.
type bench struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	peers   string
	dir     string // scratch
	runs    int
	mib     int
	parts   []string
	results results
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	b := &bench{}
	flag.IntVar(&b.runs, "runs", 3, "how often to take each time; the median is shown")
	flag.IntVar(&b.mib, "mib", 1024, "the size of the large file and of the jobs' inputs")
	parts := flag.String("parts", "shell,java,jobs", "what to time, besides start-up and memory")
	systems := flag.String("systems", "howdah,hdfs,seaweedfs", "what to time it on")
	flag.Parse()
	if os.Getenv("HOWDAH_PEERS") == "" {
		return errors.New("set HOWDAH_PEERS to the folder that holds the peers script")
	}
	b.peers, b.parts = filepath.Join(os.Getenv("HOWDAH_PEERS"), "peers"), strings.Split(*parts, ",")
	if b.dir, err = os.MkdirTemp("", "howdah-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.ctx, b.fail = context.WithCancelCause(ctx)

	b.output(nil, b.peers, "install")
	b.makeFiles()
	for system := range strings.SplitSeq(*systems, ",") {
		switch system {
		case "howdah":
			b.howdah()
		case "hdfs":
			b.hdfs()
		case "seaweedfs":
			b.seaweedfs()
		default:
			b.check(fmt.Errorf("there is no system called %q", system))
		}
	}
	b.results.print(os.Stdout)
	return context.Cause(b.ctx)
}

func (b *bench) wants(part string) bool { return slices.Contains(b.parts, part) && b.ctx.Err() == nil }

func (b *bench) check(err error) {
	if err != nil {
		b.fail(err)
	}
}
