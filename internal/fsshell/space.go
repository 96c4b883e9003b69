package fsshell

import (
	"context"
	"fmt"
	"math"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/plain"
)

type usageJSON struct {
	Path          string `json:"path"`
	Size          int64  `json:"size"`
	SpaceConsumed int64  `json:"space_consumed"`
	Files         int64  `json:"files"`
	Directories   int64  `json:"directories"`
	NameQuota     *int64 `json:"name_quota"`
	SpaceQuota    *int64 `json:"space_quota"`
}

func describeUsage(it item, c hdfs.ContentSummary) usageJSON {
	quota := func(limit int64) *int64 {
		if limit == hdfs.NoQuota {
			return nil
		}
		return &limit
	}
	return usageJSON{it.path, c.Length, c.SpaceConsumed, c.Files, c.Directories, quota(c.NameQuota), quota(c.SpaceQuota)}
}

func (s *shell) summarize(ctx context.Context, it item) (hdfs.ContentSummary, error) {
	if it.isDir() {
		return s.client.ContentSummary(ctx, it.path)
	}
	// The listing has said all that there is to say of a file.
	size := it.info.Size()
	return hdfs.ContentSummary{
		Length: size, SpaceConsumed: size * int64(it.remote().Replication()), Files: 1, NameQuota: hdfs.NoQuota, SpaceQuota: hdfs.NoQuota,
	}, nil
}

func du(ctx context.Context, s *shell) error {
	array := jsonArray[usageJSON]{w: s.out}
	var rows [][]string
	if s.has("v") {
		rows = append(rows, []string{"SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"})
	}
	measure := func(it item) error {
		c, err := s.summarize(ctx, it)
		if err != nil {
			return err
		}
		if s.json {
			return array.add(describeUsage(it, c))
		}
		rows = append(rows, []string{s.size(c.Length), s.size(c.SpaceConsumed), plain.Line(it.shown)})
		return nil
	}
	s.eachExisting(ctx, s.argsOr("."), func(it item) error {
		if !it.isDir() || s.has("s") {
			return measure(it)
		}
		s.children(ctx, it, measure)
		return nil
	})
	if s.json {
		array.end()
	} else {
		printTable(s.out, rows, false)
	}
	return nil
}

func count(ctx context.Context, s *shell) error {
	printRow := func(quotas [4]string, counts [3]string, name string) {
		if s.has("q") || s.has("u") {
			fmt.Fprintf(s.out, "%12s %15s %15s %15s ", quotas[0], quotas[1], quotas[2], quotas[3])
		}
		if !s.has("u") {
			fmt.Fprintf(s.out, "%12s %12s %18s ", counts[0], counts[1], counts[2])
		}
		fmt.Fprintln(s.out, plain.Line(name))
	}
	array := jsonArray[usageJSON]{w: s.out}
	if s.json {
		defer array.end()
	} else if s.has("v") {
		printRow([4]string{"QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"}, [3]string{"DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"}, "PATHNAME")
	}
	s.eachExisting(ctx, s.args, func(it item) error {
		c, err := s.summarize(ctx, it)
		if err != nil {
			return err
		}
		if s.json {
			return array.add(describeUsage(it, c))
		}
		quotas := [4]string{"none", "inf", "none", "inf"}
		if c.NameQuota != hdfs.NoQuota {
			quotas[0], quotas[1] = s.size(c.NameQuota), s.size(c.NameQuota-c.Files-c.Directories)
		}
		if c.SpaceQuota != hdfs.NoQuota {
			quotas[2], quotas[3] = s.size(c.SpaceQuota), s.size(c.SpaceQuota-c.SpaceConsumed)
		}
		printRow(quotas, [3]string{s.size(c.Directories), s.size(c.Files), s.size(c.Length)}, it.shown)
		return nil
	})
	return nil
}

type capacityJSON struct {
	Filesystem string `json:"filesystem"`
	Size       int64  `json:"size"`
	Used       int64  `json:"used"`
	Available  int64  `json:"available"`
}

func df(ctx context.Context, s *shell) error {
	array := jsonArray[capacityJSON]{w: s.out}
	rows := [][]string{{"Filesystem", "Size", "Used", "Available", "Use%"}}
	s.eachExisting(ctx, s.argsOr("/"), func(item) error {
		status, err := s.client.Status(ctx)
		if err != nil {
			return err
		}
		if s.json {
			return array.add(capacityJSON{clusterURI, status.Capacity, status.Used, status.Remaining})
		}
		percent := math.Round(100 * float64(status.Used) / float64(max(status.Capacity, 1)))
		rows = append(rows, []string{clusterURI, s.size(status.Capacity), s.size(status.Used), s.size(status.Remaining), fmt.Sprintf("%.0f%%", percent)})
		return nil
	})
	if s.json {
		array.end()
	} else if len(rows) > 1 {
		printTable(s.out, rows, true)
	}
	return nil
}
