// Package mapreduce runs MapReduce jobs, written in Go, on a Howdah cluster.
//
// A job ships itself. Submit uploads the running executable, and the cluster
// starts copies of it as the job's ApplicationMaster and its workers, so the
// program must begin by handing its jobs to Main:
//
//	func main() {
//		mapreduce.Main(job) // returns, except in the cluster's copies
//		run, err := mapreduce.Submit(ctx, job, mapreduce.Options{Inputs: in, Output: out})
//		…
//		counters, err := run.Wait(ctx, nil)
//	}
//
// Keys and values are bytes, and keys sort in byte order. The slices that a job's
// functions are given are valid only until they ask for the next, and those that
// they emit are copied at once.
//
// A task may run more than once, but the output and the counters of exactly one
// of its attempts count. The output folder appears whole, with _SUCCESS in it,
// or not at all. A worker runs one task at a time, and many in turn.
package mapreduce
