package namespace

import (
	"errors"
	"fmt"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// A Reason is the kind of a [Refusal].
type Reason int

// The reasons.
const (
	NotFound Reason = iota + 1
	Exists
	NotDirectory
	NotEmpty
	Denied
	InvalidPath
	NameTooLong
	InvalidArgument
	// Conflict is a request that does not fit the state of the file or the tree.
	Conflict
	NameQuota
	SpaceQuota
	// NoLease is a write by someone who does not hold the file's lease.
	NoLease
	// Busy is a file that someone holds the lease on.
	Busy
	// Recovering is a file whose lease the NameNode has taken over.
	Recovering
	// Outdated is a command whose proposer must look at the state again.
	Outdated
)

// A Refusal is a request that cannot be granted. Any other error from this
// package is a fault of the store. Where scripts are known to match on the
// words of HDFS's message, the message has them.
type Refusal struct {
	Reason  Reason
	Message string
	// Inode is the file that is Busy or Recovering.
	Inode *statepb.Inode
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a [Refusal].
func Refuse(reason Reason, format string, args ...any) error {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// ReasonOf returns the reason of a [Refusal], and 0 for any other error.
func ReasonOf(err error) Reason {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Reason
	}
	return 0
}

func notFound(path string) error { return Refuse(NotFound, "File does not exist: %s", path) }
