// Package tracker decides which task of a job runs next and where, and when the
// job has succeeded or failed.
//
// A job has up to three phases: one task that samples the keys, the maps, and
// the reduces. A task starts only while every task of the earlier phases is
// done, so a lost map output takes the job back to its maps; reduces that are
// running carry on. A task has at most one running attempt, and news of any
// other attempt is ignored.
//
// The tracker has no clock and does no I/O. The caller serializes all calls.
package tracker
