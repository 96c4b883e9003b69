package namespace

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

// The limits. Names and paths are measured in bytes.
const (
	MaxName        = 255
	MaxPath        = 8000
	MaxDepth       = 1000
	MaxReplication = 512
	MaxFileBlocks  = 100_000
	MinBlockSize   = 512
	MaxBlockSize   = 512 << 30
)

// split returns the names in an absolute path, which may end in a slash.
func split(path string) ([]string, error) {
	if len(path) > MaxPath {
		return nil, Refuse(InvalidPath, "Pathname too long: %d bytes, and the limit is %d", len(path), MaxPath)
	}
	if !strings.HasPrefix(path, "/") {
		return nil, Refuse(InvalidPath, "Invalid path name %q: it must begin with /", path)
	}
	if !utf8.ValidString(path) {
		return nil, Refuse(InvalidPath, "Invalid path name %q: it is not UTF-8", path)
	}
	if path == "/" {
		return nil, nil
	}
	names := strings.Split(strings.TrimSuffix(path[1:], "/"), "/")
	if len(names) > MaxDepth {
		return nil, Refuse(InvalidPath, "Pathname too deep: %d levels, and the limit is %d", len(names), MaxDepth)
	}
	for _, name := range names {
		if name == "" || name == "." || name == ".." {
			return nil, Refuse(InvalidPath, "Invalid path name %q: %q is not a name", path, name)
		}
	}
	return names, nil
}

func checkPath(path string) error {
	_, err := split(path)
	return err
}

// Check refuses a command whose paths or names are malformed or beyond the
// limits, so that it does not reach the log.
func Check(cmd *statepb.Command) error {
	m := cmd.ProtoReflect()
	op := m.Get(m.WhichOneof(m.Descriptor().Oneofs().ByName("op"))).Message().Interface()
	err := CheckLabel("user name", cmd.Actor.GetUser())
	switch o := op.(type) {
	case *statepb.Rename:
		return cmp.Or(err, checkPath(o.Source), checkPath(o.Target))
	case *statepb.SetOwner:
		err = cmp.Or(err, CheckLabel("owner", o.Owner), CheckLabel("group", o.Group))
	case interface{ GetHandle() *statepb.Handle }:
		op = o.GetHandle()
	}
	if o, ok := op.(interface{ GetPath() string }); ok {
		err = cmp.Or(err, checkPath(o.GetPath()))
	}
	if o, ok := op.(interface{ GetHolder() string }); ok {
		err = cmp.Or(err, CheckLabel("client name", o.GetHolder()))
	}
	return err
}

// checkNewName refuses a name that may be looked up, in vain, but not made.
func checkNewName(name string) error {
	switch {
	case len(name) > MaxName:
		return Refuse(NameTooLong, "The maximum path component name limit of %s is exceeded: limit=%d length=%d", name, MaxName, len(name))
	case strings.ContainsAny(name, ":\x00"):
		// Hadoop's Path class cannot hold a colon, so Java could not list its directory.
		return Refuse(InvalidPath, "Invalid path name %q: a name cannot hold a colon or a NUL", name)
	case name == ".snapshot" || name == ".reserved":
		return Refuse(InvalidArgument, "%q is a reserved name", name)
	}
	return nil
}

// CheckLabel refuses the name of a user, group or client that cannot be stored.
func CheckLabel(what, label string) error {
	switch {
	case len(label) > MaxName:
		return Refuse(InvalidArgument, "The %s has %d bytes, and the limit is %d", what, len(label), MaxName)
	case !utf8.ValidString(label):
		return Refuse(InvalidArgument, "The %s %q is not UTF-8", what, label)
	}
	return nil
}

func checkReplication(n uint32) error {
	if n < 1 || n > MaxReplication {
		return Refuse(InvalidArgument, "Requested replication factor of %d is outside the range of 1 to %d", n, MaxReplication)
	}
	return nil
}

func checkBlockSize(n uint64) error {
	if n < MinBlockSize || n > MaxBlockSize || n%MinBlockSize != 0 {
		return Refuse(InvalidArgument, "The block size %d is not a multiple of %d between %[2]d and %d", n, MinBlockSize, uint64(MaxBlockSize))
	}
	return nil
}
