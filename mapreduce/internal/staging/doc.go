// Package staging is all that a job keeps in the cluster's storage: its
// executable, its plan, and its output until that is committed.
//
// The submitter makes a hidden folder near the output, with the plan and a
// folder out-0 that holds _SUCCESS. ApplicationMaster attempt N takes that over
// by renaming it to out-N. Tasks write drafts beside it, the ApplicationMaster
// renames the drafts that it accepts into it, and at the end renames it to the
// output.
//
// Every step is a rename, which makes no parents, so an attempt that has been
// replaced can neither accept nor commit: its folder is gone. The folder's inode
// id is in the plan, by which a later attempt knows an output that is already
// committed from someone else's.
//
// Everything here is safe for concurrent use.
package staging
