package namenode

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/howdah-project/howdah/daemons/namenode/internal/blockmap"
	"github.com/howdah-project/howdah/daemons/namenode/internal/namespace"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/consensus"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

// ReportStorage implements api.StorageReportServiceHandler.
func (n *nameNode) ReportStorage(ctx context.Context, _ *api.ReportStorageRequest) (*api.StorageReport, error) {
	report, err := n.report(ctx)
	return report, consensus.ConnectError(err)
}

func (n *nameNode) report(ctx context.Context) (*api.StorageReport, error) {
	var usage namespace.Usage
	if err := n.read(ctx, func(v namespace.View) (err error) {
		usage, err = v.Usage()
		return err
	}); err != nil {
		return nil, err
	}
	s := n.soft
	s.mu.Lock()
	defer s.mu.Unlock()
	c, now := s.blocks.Census(), time.Now()
	r := &api.StorageReport{
		Files: uint64(usage.Files), Directories: uint64(usage.Directories), Blocks: c.Blocks,
		UnderReplicated: c.UnderReplicated, Unplaceable: c.Unplaceable, Missing: c.Missing, Corrupt: c.Corrupt,
		Copying: c.Copying, Copied: c.Copied, BlocksByReplicas: c.ByReplicas, SafeMode: s.safeMode(), UnknownReplicas: c.Unknown,
	}
	for _, node := range s.blocks.Nodes() {
		r.Datanodes = append(r.Datanodes, describeLoad(node, now))
	}
	// A host that was enrolled anew has two ids. The livelier one stands for it.
	slices.SortFunc(r.Datanodes, func(a, b *api.DataNodeReport) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Liveness, b.Liveness))
	})
	r.Datanodes = slices.CompactFunc(r.Datanodes, func(a, b *api.DataNodeReport) bool { return a.Host == b.Host })
	for _, d := range r.Datanodes {
		r.CapacityBytes += d.CapacityBytes
		r.UsedBytes += d.UsedBytes
		r.RemainingBytes += d.RemainingBytes
	}
	return r, nil
}

func describeLoad(node *blockmap.Node, now time.Time) *api.DataNodeReport {
	d := &api.DataNodeReport{Host: node.Info.Host, Rack: node.Info.Rack, Liveness: api.Liveness_LIVENESS_DEAD}
	if node.Info.Dead {
		return d
	}
	d.Liveness = api.Liveness_LIVENESS_SILENT
	if node.Up(now) {
		d.Liveness = api.Liveness_LIVENESS_UP
	}
	d.CapacityBytes, d.UsedBytes, d.RemainingBytes = node.Load.GetCapacityBytes(), node.Load.GetUsedBytes(), node.Load.GetRemainingBytes()
	d.Blocks = uint64(node.Replicas())
	return d
}

// safeMode says why blocks that seem to be missing may yet be reported, or
// nothing. It stops no write. It ends once every block has a replica, or every
// DataNode has reported or is dead.
func (s *softState) safeMode() string {
	if s.loadFrom != 0 {
		return "the block map is being loaded"
	}
	awaited := s.blocks.Awaited()
	if len(awaited) == 0 {
		return ""
	}
	c := s.blocks.Census()
	if c.Missing == 0 {
		return ""
	}
	const named = 3
	var hosts []string
	for _, node := range awaited[:min(len(awaited), named)] {
		hosts = append(hosts, node.Info.Host)
	}
	slices.Sort(hosts)
	if len(awaited) > named {
		hosts = append(hosts, fmt.Sprintf("and %d more", len(awaited)-named))
	}
	return fmt.Sprintf("%d of %d blocks are reported; waiting for %s", c.Blocks-c.Missing, c.Blocks, strings.Join(hosts, ", "))
}

func (n *nameNode) getFsStats(ctx context.Context, _ *hdfspb.GetFsStatusRequestProto) (*hdfspb.GetFsStatsResponseProto, error) {
	r, err := n.report(ctx)
	if err != nil {
		return nil, err
	}
	return &hdfspb.GetFsStatsResponseProto{
		Capacity: &r.CapacityBytes, Used: &r.UsedBytes, Remaining: &r.RemainingBytes,
		UnderReplicated: &r.UnderReplicated, CorruptBlocks: &r.Corrupt, MissingBlocks: &r.Missing,
	}, nil
}

func (n *nameNode) setSafeMode(ctx context.Context, req *hdfspb.SetSafeModeRequestProto) (*hdfspb.SetSafeModeResponseProto, error) {
	if req.GetAction() != hdfspb.SafeModeActionProto_SAFEMODE_GET {
		return nil, unsupported("entering or leaving safe mode by hand")
	}
	r, err := n.report(ctx)
	return &hdfspb.SetSafeModeResponseProto{Result: new(r.GetSafeMode() != "")}, err
}
