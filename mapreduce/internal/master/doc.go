// Package master is a MapReduce job's ApplicationMaster. It asks for containers,
// starts a worker in each, feeds the workers tasks, and commits their output.
//
// One goroutine talks to the ResourceManager, and one for each container talks
// to its worker. Nothing polls: a long poll brings the ResourceManager's news,
// and idle workers wait on a condition.
//
// Locking: master.mu guards the tracker and the slots, and is never held across I/O.
package master
