package namenode

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
)

// classes maps refusals to the exceptions on which Hadoop's clients act.
var classes = [...]string{
	namespace.NotFound:        rpc.FileNotFound,
	namespace.Exists:          rpc.FileAlreadyExists,
	namespace.NotDirectory:    rpc.ParentNotDirectory,
	namespace.NotEmpty:        rpc.PathIsNotEmptyDirectory,
	namespace.Denied:          rpc.AccessControl,
	namespace.InvalidPath:     rpc.InvalidPath,
	namespace.NameTooLong:     rpc.PathComponentTooLong,
	namespace.InvalidArgument: rpc.IllegalArgument,
	namespace.Conflict:        rpc.IOException,
	namespace.NameQuota:       rpc.NSQuotaExceeded,
	namespace.SpaceQuota:      rpc.DSQuotaExceeded,
	namespace.NoLease:         rpc.LeaseExpired,
	namespace.Busy:            rpc.AlreadyBeingCreated,
	namespace.Recovering:      rpc.RecoveryInProgress,
	namespace.Outdated:        rpc.Retriable,
}

// exception gives an error its class.
func exception(err error) error {
	if reason := namespace.ReasonOf(err); reason != 0 {
		return &rpc.Error{Class: classes[reason], Message: err.Error()}
	}
	if deposed(err) {
		return rpc.Errorf(rpc.Standby, "this NameNode is a standby: %v", err)
	}
	return err
}

func unsupported(what string) error {
	return rpc.Errorf(rpc.UnsupportedOperation, "Howdah does not support %s", what)
}

// handle registers a method. Its response is ignored if it returns an error.
func handle[Req any, ReqPtr interface {
	*Req
	proto.Message
}, Resp proto.Message](s *rpc.Server, name string, method func(context.Context, ReqPtr) (Resp, error)) {
	rpc.Handle(s, hdfspb.ClientProtocol, name, func(ctx context.Context, req ReqPtr) (Resp, error) {
		response, err := method(ctx, req)
		if err != nil {
			err = exception(err)
		}
		return response, err
	})
}

// clientServer serves ClientProtocol. The server refuses other methods by name.
func (n *nameNode) clientServer() *rpc.Server {
	security := n.env.Config.Security
	s := rpc.NewServer(rpc.ServerConfig{
		Authenticate: n.authenticate, AllowSimple: security.GetSimpleAuth(), RequirePrivacy: security.GetEncrypt(), Log: n.env.Log,
	})

	handle(s, "getServerDefaults", n.getServerDefaults)
	handle(s, "getFsStats", n.getFsStats)
	handle(s, "setSafeMode", n.setSafeMode)
	handle(s, "msync", n.msync)

	handle(s, "getFileInfo", n.getFileInfo)
	handle(s, "getFileLinkInfo", n.getFileLinkInfo)
	handle(s, "getLocatedFileInfo", n.getLocatedFileInfo)
	handle(s, "getListing", n.getListing)
	handle(s, "getBlockLocations", n.getBlockLocations)
	handle(s, "getPreferredBlockSize", n.getPreferredBlockSize)
	handle(s, "getContentSummary", n.getContentSummary)
	handle(s, "getQuotaUsage", n.getQuotaUsage)
	handle(s, "checkAccess", n.checkAccess)
	handle(s, "isFileClosed", n.isFileClosed)
	handle(s, "getEZForPath", n.getEZForPath)
	handle(s, "listEncryptionZones", n.listEncryptionZones)
	handle(s, "getErasureCodingPolicy", n.getErasureCodingPolicy)

	handle(s, "mkdirs", n.mkdirs)
	handle(s, "delete", n.delete)
	handle(s, "rename", n.rename)
	handle(s, "rename2", n.rename2)
	handle(s, "setPermission", n.setPermission)
	handle(s, "setOwner", n.setOwner)
	handle(s, "setTimes", n.setTimes)
	handle(s, "setReplication", n.setReplication)
	handle(s, "setQuota", n.setQuota)

	handle(s, "create", n.create)
	handle(s, "append", n.append)
	handle(s, "truncate", n.truncate)
	handle(s, "renewLease", n.renewLease)
	handle(s, "recoverLease", n.recoverLease)
	handle(s, "addBlock", n.addBlock)
	handle(s, "abandonBlock", n.abandonBlock)
	handle(s, "fsync", n.fsync)
	handle(s, "complete", n.complete)
	handle(s, "getAdditionalDatanode", n.getAdditionalDatanode)
	handle(s, "updateBlockForPipeline", n.updateBlockForPipeline)
	handle(s, "updatePipeline", n.updatePipeline)
	handle(s, "reportBadBlocks", n.reportBadBlocks)

	handle(s, "getDelegationToken", n.getDelegationToken)
	handle(s, "renewDelegationToken", n.renewDelegationToken)
	handle(s, "cancelDelegationToken", n.cancelDelegationToken)
	handle(s, "getDataEncryptionKey", n.getDataEncryptionKey)
	return s
}
