package namenode

import (
	"context"
	"math"

	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

func (n *nameNode) mkdirs(ctx context.Context, req *hdfspb.MkdirsRequestProto) (*hdfspb.MkdirsResponseProto, error) {
	op := &statepb.Mkdirs{Path: req.GetSrc(), Mode: req.Masked.GetPerm(), Parents: req.GetCreateParent()}
	_, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_Mkdirs{Mkdirs: op}})
	return &hdfspb.MkdirsResponseProto{Result: new(true)}, err
}

func (n *nameNode) delete(ctx context.Context, req *hdfspb.DeleteRequestProto) (*hdfspb.DeleteResponseProto, error) {
	op := &statepb.Delete{Path: req.GetSrc(), Recursive: req.GetRecursive()}
	cmd := &statepb.Command{Op: &statepb.Command_Delete{Delete: op}}
	result, err := n.writeOnce(ctx, cmd)
	if namespace.ReasonOf(err) == namespace.Outdated {
		// The subtree is too large to be checked while other writers wait.
		if err := n.scan(func(v namespace.View) (err error) {
			op.Checked, err = v.CheckDelete(cmd.Actor, op.Path)
			return err
		}); err != nil {
			return nil, err
		}
		result, err = n.writeOnce(ctx, cmd)
	}
	return &hdfspb.DeleteResponseProto{Result: new(result.GetDone())}, err
}

func (n *nameNode) rename(ctx context.Context, req *hdfspb.RenameRequestProto) (*hdfspb.RenameResponseProto, error) {
	op := &statepb.Rename{Source: req.GetSrc(), Target: req.GetDst(), Style: statepb.RenameStyle_RENAME_STYLE_MOVE}
	result, err := n.writeOnce(ctx, &statepb.Command{Op: &statepb.Command_Rename{Rename: op}})
	return &hdfspb.RenameResponseProto{Result: new(result.GetDone())}, err
}

func (n *nameNode) rename2(ctx context.Context, req *hdfspb.Rename2RequestProto) (*hdfspb.Rename2ResponseProto, error) {
	op := &statepb.Rename{Source: req.GetSrc(), Target: req.GetDst(), Style: statepb.RenameStyle_RENAME_STYLE_EXACT}
	if req.GetOverwriteDest() {
		op.Style = statepb.RenameStyle_RENAME_STYLE_REPLACE
	}
	_, err := n.writeOnce(ctx, &statepb.Command{Op: &statepb.Command_Rename{Rename: op}})
	return new(hdfspb.Rename2ResponseProto), err
}

func (n *nameNode) setPermission(ctx context.Context, req *hdfspb.SetPermissionRequestProto) (*hdfspb.SetPermissionResponseProto, error) {
	op := &statepb.SetMode{Path: req.GetSrc(), Mode: req.Permission.GetPerm()}
	_, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_SetMode{SetMode: op}})
	return new(hdfspb.SetPermissionResponseProto), err
}

func (n *nameNode) setOwner(ctx context.Context, req *hdfspb.SetOwnerRequestProto) (*hdfspb.SetOwnerResponseProto, error) {
	op := &statepb.SetOwner{Path: req.GetSrc(), Owner: req.GetUsername(), Group: req.GetGroupname()}
	_, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_SetOwner{SetOwner: op}})
	return new(hdfspb.SetOwnerResponseProto), err
}

func (n *nameNode) setTimes(ctx context.Context, req *hdfspb.SetTimesRequestProto) (*hdfspb.SetTimesResponseProto, error) {
	op := &statepb.SetTimes{Path: req.GetSrc(), Modified: int64(req.GetMtime()), Accessed: int64(req.GetAtime())}
	_, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_SetTimes{SetTimes: op}})
	return new(hdfspb.SetTimesResponseProto), err
}

func (n *nameNode) setReplication(ctx context.Context, req *hdfspb.SetReplicationRequestProto) (*hdfspb.SetReplicationResponseProto, error) {
	op := &statepb.SetReplication{Path: req.GetSrc(), Replication: req.GetReplication()}
	result, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_SetReplication{SetReplication: op}})
	return &hdfspb.SetReplicationResponseProto{Result: new(result.GetDone())}, err
}

func (n *nameNode) setQuota(ctx context.Context, req *hdfspb.SetQuotaRequestProto) (*hdfspb.SetQuotaResponseProto, error) {
	if req.StorageType != nil {
		return nil, unsupported("quotas by storage type")
	}
	asked := func(limit uint64) *int64 {
		if limit == math.MaxInt64 { // Hadoop's QUOTA_DONT_SET
			return nil
		}
		return new(int64(limit))
	}
	op := &statepb.SetQuota{Path: req.GetPath(), Names: asked(req.GetNamespaceQuota()), Space: asked(req.GetStoragespaceQuota())}
	_, err := n.write(ctx, &statepb.Command{Op: &statepb.Command_SetQuota{SetQuota: op}})
	return new(hdfspb.SetQuotaResponseProto), err
}
