// Package input turns a job's input files into splits, and splits into lines.
//
// However a file is cut, the lines of its chunks, in order, are the lines of
// the file. A file whose format cannot be cut is read whole by the chunk at
// offset 0, and a file that is known not to be text is refused.
//
// Nothing here is safe for concurrent use.
package input
