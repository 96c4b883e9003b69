package namenode

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
)

const (
	// pageSize is the most names in a page of a listing. A page also ends once
	// it has located so many blocks.
	pageSize = 1000
	// fewBlocks is the most that a file may have to be located while writers wait.
	fewBlocks = 64
)

func (n *nameNode) getServerDefaults(context.Context, *hdfspb.GetServerDefaultsRequestProto) (*hdfspb.GetServerDefaultsResponseProto, error) {
	c := n.env.Config
	return &hdfspb.GetServerDefaultsResponseProto{ServerDefaults: &hdfspb.FsServerDefaultsProto{
		BlockSize: new(c.Storage.GetBlockSize()), Replication: new(c.Storage.GetReplication()),
		BytesPerChecksum: new(uint32(512)), ChecksumType: hdfspb.ChecksumTypeProto_CHECKSUM_CRC32C.Enum(),
		WritePacketSize: new(uint32(64 << 10)), FileBufferSize: new(uint32(4096)),
		EncryptDataTransfer: new(c.Security.GetEncrypt()),
	}}, nil
}

func (n *nameNode) msync(ctx context.Context, _ *hdfspb.MsyncRequestProto) (*hdfspb.MsyncResponseProto, error) {
	return new(hdfspb.MsyncResponseProto), n.group.Verify(ctx)
}

func (n *nameNode) stat(ctx context.Context, path string, access namespace.Access) (in *statepb.Inode, err error) {
	err = n.read(ctx, func(v namespace.View) error {
		in, err = v.Stat(n.caller(ctx), path, access)
		return err
	})
	return in, err
}

func (n *nameNode) statFile(ctx context.Context, path string, access namespace.Access) (in *statepb.Inode, err error) {
	err = n.read(ctx, func(v namespace.View) error {
		in, err = v.StatFile(n.caller(ctx), path, access)
		return err
	})
	return in, err
}

// unlessMissing is for the calls that answer a missing path with an absent field.
func unlessMissing(err error) error {
	if namespace.ReasonOf(err) == namespace.NotFound {
		return nil
	}
	return err
}

func (n *nameNode) getFileInfo(ctx context.Context, req *hdfspb.GetFileInfoRequestProto) (*hdfspb.GetFileInfoResponseProto, error) {
	in, err := n.stat(ctx, req.GetSrc(), 0)
	if err != nil {
		return new(hdfspb.GetFileInfoResponseProto), unlessMissing(err)
	}
	return &hdfspb.GetFileInfoResponseProto{Fs: status(in, "")}, nil
}

// getFileLinkInfo is getFileInfo, since there are no symbolic links.
func (n *nameNode) getFileLinkInfo(ctx context.Context, req *hdfspb.GetFileLinkInfoRequestProto) (*hdfspb.GetFileLinkInfoResponseProto, error) {
	info, err := n.getFileInfo(ctx, &hdfspb.GetFileInfoRequestProto{Src: req.Src})
	return &hdfspb.GetFileLinkInfoResponseProto{Fs: info.Fs}, err
}

// readSpan finds the blocks that hold part of a file. A directory has none.
func (n *nameNode) readSpan(ctx context.Context, path string, access namespace.Access, offset, end uint64) (sp span, err error) {
	errMany := errors.New("the file has many blocks")
	find := func(most uint32) func(namespace.View) error {
		return func(v namespace.View) (err error) {
			if sp.file, err = v.Stat(n.caller(ctx), path, access); err != nil {
				return err
			}
			if sp.file.File.GetBlocks() > most {
				return errMany
			}
			sp.blocks, sp.last, err = v.Blocks(sp.file, offset, end)
			return err
		}
	}
	if err = n.read(ctx, find(fewBlocks)); errors.Is(err, errMany) {
		err = n.scan(find(namespace.MaxFileBlocks))
	}
	return sp, err
}

// awaitReports holds a reader while its blocks have no known replica and the
// DataNodes are still reporting.
func (n *nameNode) awaitReports(ctx context.Context, blocks []*statepb.Block) error {
	s, why := n.soft, ""
	unreported := func(b *statepb.Block) bool { return len(s.blocks.Holders(b)) == 0 }
	if s.await(ctx, time.Now().Add(patience), func(time.Time) bool {
		why = s.safeMode()
		return why == "" || !slices.ContainsFunc(blocks, unreported)
	}) {
		return nil
	}
	return rpc.Errorf(rpc.Retriable, "No DataNode has reported the file's blocks yet. The NameNode is in safe mode: %s", why)
}

func (n *nameNode) getBlockLocations(ctx context.Context, req *hdfspb.GetBlockLocationsRequestProto) (*hdfspb.GetBlockLocationsResponseProto, error) {
	offset, length := req.GetOffset(), req.GetLength()
	if offset > math.MaxInt64 || length > math.MaxInt64 {
		return nil, namespace.Refuse(namespace.InvalidArgument, "Negative offset or length is not supported. File: %s", req.GetSrc())
	}
	// As in HDFS, an empty range still gives the block that holds its offset.
	sp, err := n.readSpan(ctx, req.GetSrc(), namespace.Read, offset, offset+max(length, 1))
	if err != nil {
		return nil, err
	}
	if sp.file.File == nil {
		return nil, namespace.Refuse(namespace.NotFound, "Path is not a file: %s", req.GetSrc())
	}
	if err := n.awaitReports(ctx, sp.blocks); err != nil {
		return nil, err
	}
	return &hdfspb.GetBlockLocationsResponseProto{Locations: n.locations(ctx, sp, token.Read)}, nil
}

func (n *nameNode) getLocatedFileInfo(ctx context.Context, req *hdfspb.GetLocatedFileInfoRequestProto) (*hdfspb.GetLocatedFileInfoResponseProto, error) {
	var need namespace.Access
	var grant token.Access
	if req.GetNeedBlockToken() {
		need, grant = namespace.Read, token.Read
	}
	sp, err := n.readSpan(ctx, req.GetSrc(), need, 0, math.MaxUint64)
	if err == nil {
		err = n.awaitReports(ctx, sp.blocks)
	}
	if err != nil {
		return new(hdfspb.GetLocatedFileInfoResponseProto), unlessMissing(err)
	}
	info := status(sp.file, "")
	if sp.file.File != nil {
		info.Locations = n.locations(ctx, sp, grant)
	}
	return &hdfspb.GetLocatedFileInfoResponseProto{Fs: info}, nil
}

func (n *nameNode) getListing(ctx context.Context, req *hdfspb.GetListingRequestProto) (*hdfspb.GetListingResponseProto, error) {
	if err := n.group.Verify(ctx); err != nil {
		return nil, err
	}
	page := &hdfspb.DirectoryListingProto{RemainingEntries: new(uint32(0))}
	err := n.scan(func(v namespace.View) error {
		located := 0
		add := func(in *statepb.Inode, name string) (err error) {
			info := status(in, name)
			page.PartialListing = append(page.PartialListing, info)
			if in.File == nil || !req.GetNeedLocation() {
				return nil
			}
			sp := span{file: in}
			if sp.blocks, sp.last, err = v.Blocks(in, 0, math.MaxUint64); err == nil {
				// The right to list is not the right to read, so there are no tokens.
				info.Locations = n.locations(ctx, sp, 0)
				located += len(sp.blocks)
			}
			return err
		}
		dir, err := v.StatListable(n.caller(ctx), req.GetSrc())
		if err != nil {
			return err
		}
		if dir.Directory == nil {
			return add(dir, "")
		}
		return v.Children(dir, string(req.StartAfter), func(child *statepb.Inode) (bool, error) {
			if len(page.PartialListing) == pageSize || located >= pageSize {
				// Clients only ask whether there are more. Past the first page,
				// this is an upper bound, since an exact count would take a scan.
				*page.RemainingEntries = uint32(dir.Directory.Children) - uint32(len(page.PartialListing))
				return false, nil
			}
			return true, add(child, child.Name)
		})
	})
	if err != nil {
		return new(hdfspb.GetListingResponseProto), unlessMissing(err)
	}
	return &hdfspb.GetListingResponseProto{DirList: page}, nil
}

func (n *nameNode) getPreferredBlockSize(ctx context.Context, req *hdfspb.GetPreferredBlockSizeRequestProto) (*hdfspb.GetPreferredBlockSizeResponseProto, error) {
	in, err := n.statFile(ctx, req.GetFilename(), 0)
	return &hdfspb.GetPreferredBlockSizeResponseProto{Bsize: new(in.GetFile().GetBlockSize())}, err
}

func (n *nameNode) getContentSummary(ctx context.Context, req *hdfspb.GetContentSummaryRequestProto) (*hdfspb.GetContentSummaryResponseProto, error) {
	var in *statepb.Inode
	if err := n.read(ctx, func(v namespace.View) (err error) {
		in, err = v.StatListable(n.caller(ctx), req.GetPath())
		return err
	}); err != nil {
		return nil, err
	}
	u := namespace.UsageOf(in)
	summary := &hdfspb.ContentSummaryProto{
		Length: new(uint64(u.Bytes)), FileCount: new(uint64(u.Files)), DirectoryCount: new(uint64(u.Directories)),
		SpaceConsumed: new(uint64(u.Space)), Quota: quota(nil), SpaceQuota: quota(nil),
	}
	if d := in.Directory; d != nil {
		summary.Quota, summary.SpaceQuota = quota(d.NameQuota), quota(d.SpaceQuota)
	}
	return &hdfspb.GetContentSummaryResponseProto{Summary: summary}, nil
}

// quota encodes no limit as Hadoop's -1.
func quota(limit *int64) *uint64 {
	if limit == nil {
		return new(uint64(math.MaxUint64))
	}
	return new(uint64(*limit))
}

func (n *nameNode) getQuotaUsage(ctx context.Context, req *hdfspb.GetQuotaUsageRequestProto) (*hdfspb.GetQuotaUsageResponseProto, error) {
	content, err := n.getContentSummary(ctx, &hdfspb.GetContentSummaryRequestProto{Path: req.Path})
	if err != nil {
		return nil, err
	}
	s := content.Summary
	return &hdfspb.GetQuotaUsageResponseProto{Usage: &hdfspb.QuotaUsageProto{
		FileAndDirectoryCount: new(s.GetFileCount() + s.GetDirectoryCount()), Quota: s.Quota, SpaceConsumed: s.SpaceConsumed, SpaceQuota: s.SpaceQuota,
	}}, nil
}

func (n *nameNode) checkAccess(ctx context.Context, req *hdfspb.CheckAccessRequestProto) (*hdfspb.CheckAccessResponseProto, error) {
	_, err := n.stat(ctx, req.GetPath(), namespace.Access(req.GetMode()))
	return new(hdfspb.CheckAccessResponseProto), err
}

func (n *nameNode) isFileClosed(ctx context.Context, req *hdfspb.IsFileClosedRequestProto) (*hdfspb.IsFileClosedResponseProto, error) {
	in, err := n.statFile(ctx, req.GetSrc(), 0)
	return &hdfspb.IsFileClosedResponseProto{Result: new(in.GetFile().GetWriter() == nil)}, err
}

// Clients ask about encryption zones and erasure coding in the course of plain
// commands. The true answer is that there are none.

func (n *nameNode) getEZForPath(ctx context.Context, req *hdfspb.GetEZForPathRequestProto) (*hdfspb.GetEZForPathResponseProto, error) {
	_, err := n.stat(ctx, req.GetSrc(), 0)
	return new(hdfspb.GetEZForPathResponseProto), unlessMissing(err)
}

func (n *nameNode) listEncryptionZones(context.Context, *hdfspb.ListEncryptionZonesRequestProto) (*hdfspb.ListEncryptionZonesResponseProto, error) {
	return &hdfspb.ListEncryptionZonesResponseProto{HasMore: new(false)}, nil
}

func (n *nameNode) getErasureCodingPolicy(ctx context.Context, req *hdfspb.GetErasureCodingPolicyRequestProto) (*hdfspb.GetErasureCodingPolicyResponseProto, error) {
	_, err := n.stat(ctx, req.GetSrc(), 0)
	return new(hdfspb.GetErasureCodingPolicyResponseProto), err
}
