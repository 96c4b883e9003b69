// Package process runs programs that outlive their supervisor.
//
// A program runs in a session of its own, below a shell that waits for it and
// writes its exit status to a file. Its output goes straight to files. So a
// supervisor can die and come back at any time, and lose nothing: it adopts
// the program by pid, start time and boot id, or reads how it ended.
//
// The program is held at a gate until its record is on disk. A supervisor that
// dies before then leaves nothing running.
package process
