package hdfs

import (
	"context"
	"io/fs"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

// Access returns nil if the user may use a path as the mode's lowest three bits
// say: 4 to read, 2 to write, 1 to enter. Otherwise the error matches
// [fs.ErrPermission] or [fs.ErrNotExist].
func (c *Client) Access(ctx context.Context, name string, mode fs.FileMode) error {
	_, err := call[hdfspb.CheckAccessResponseProto](ctx, c, "checkAccess",
		&hdfspb.CheckAccessRequestProto{Path: new(c.Abs(name)), Mode: hdfspb.AclEntryProto_FsActionProto(mode & 7).Enum()})
	return pathError("access", name, err)
}
