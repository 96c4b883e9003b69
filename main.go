// Howdah installs, runs and operates a Hadoop-compatible cluster.
package main

import (
	"os"

	"github.com/howdah-project/howdah/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
