package hdfs_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"

	"github.com/howdah-project/howdah/hdfs"
)

func Example() {
	ctx := context.Background()
	config, err := hdfs.FromEnvironment()
	if err != nil {
		log.Fatal(err)
	}
	client, err := hdfs.New(config)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// Write under another name and rename, so that no reader sees half a report.
	w, err := client.Create(ctx, "reports/today.tmp", hdfs.CreateOptions{Overwrite: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintln(w, "all is well") // Close reports any failure of a write.
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	if err := client.Rename(ctx, "reports/today.tmp", "reports/today.txt"); err != nil {
		log.Fatal(err)
	}

	names, err := fs.Glob(client.FS(ctx, "reports"), "*.txt")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(names)
}
