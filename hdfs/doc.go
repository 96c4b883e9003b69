// Package hdfs reads and writes the files of a Howdah cluster.
//
// After eval "$(howdah env)", or inside a job's container, [FromEnvironment]
// finds the cluster and the user's token:
//
//	config, err := hdfs.FromEnvironment()
//	...
//	client, err := hdfs.New(config)
//	...
//	defer client.Close()
//	text, err := client.ReadFile(ctx, "/data/readme.txt")
//
// # Paths and errors
//
// Paths are separated by slashes. A relative one lies under the user's home,
// /user/NAME. Errors are of the types [*fs.PathError] and [*os.LinkError], and
// match [fs.ErrNotExist], [fs.ErrExist], [fs.ErrPermission], [syscall.ENOTDIR]
// and their like under [errors.Is]. Modes are used as given: there is no umask.
//
// # Failures
//
// A call that meets a failing NameNode goes on to the next, and takes effect
// once. A reader returns only bytes that match their checksums, and moves to
// another replica when one is damaged or away. A writer goes on for as long as
// one DataNode of its pipeline does. Data is durable when [Writer.Sync] or
// [Writer.Close] has returned nil.
//
// # Concurrency
//
// A [Client] is safe for concurrent use, and so is [File.ReadAt]. The other
// methods of a [File] or a [Writer] are for one goroutine at a time. Both last
// no longer than the context that they were opened with.
package hdfs
