// Package fsshell is howdah fs: Hadoop's file system shell, with its flags,
// globs, output and exit codes, on the Go client. docs/fs.md lists where it
// differs.
//
// # Invariants
//
//   - A command goes on after a path fails, and then exits with 1.
//   - A usage error is found before the cluster is contacted.
//   - A copy has its final name only when it is whole.
//   - Every name and every server's message passes through plain.Line.
//
// # Locking
//
// Only copies run side by side. They report through shell.fail, which locks.
package fsshell
