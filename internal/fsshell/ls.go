package fsshell

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/howdah-project/howdah/internal/plain"
)

// lsBatch is how many entries of a recursive listing are aligned at a time.
const lsBatch = 100

type fileJSON struct {
	Path        string    `json:"path"`
	Type        string    `json:"type"`
	Size        int64     `json:"size"`
	Replication int       `json:"replication"`
	BlockSize   int64     `json:"block_size"`
	Owner       string    `json:"owner"`
	Group       string    `json:"group"`
	Mode        string    `json:"mode"`
	Modified    time.Time `json:"modified"`
}

type lister struct {
	*shell
	array     jsonArray[fileJSON]
	recursive bool
	// As in Hadoop, the columns only ever widen.
	replicas, owner, group, length int
}

func ls(ctx context.Context, s *shell) error {
	l := &lister{shell: s, array: jsonArray[fileJSON]{w: s.out}, recursive: s.has("R") && !s.has("d"), replicas: 3, length: 10}
	if s.json {
		defer l.array.end()
	}
	s.eachExisting(ctx, s.argsOr("."), func(it item) error {
		if it.isDir() && !s.has("d") {
			l.directory(ctx, it)
		} else {
			l.print(ctx, []item{it})
		}
		return nil
	})
	return nil
}

func (l *lister) directory(ctx context.Context, dir item) {
	streaming := (l.recursive || l.has("C") || l.json) && !l.has("t") && !l.has("S") && !l.has("r")
	var items []item
	l.children(ctx, dir, func(it item) error {
		if items = append(items, it); streaming && len(items) == lsBatch {
			l.print(ctx, items)
			items = nil
		}
		return nil
	})
	if len(items) > 0 && !l.recursive && !l.has("C") && !l.json {
		fmt.Fprintf(l.out, "Found %d items\n", len(items))
	}
	direction := 1
	if l.has("r") {
		direction = -1
	}
	switch {
	case l.has("t"):
		slices.SortStableFunc(items, func(a, b item) int { return direction * l.time(b).Compare(l.time(a)) })
	case l.has("S"):
		slices.SortStableFunc(items, func(a, b item) int { return direction * cmp.Compare(b.info.Size(), a.info.Size()) })
	case l.has("r"):
		slices.Reverse(items)
	}
	l.print(ctx, items)
}

func (l *lister) time(it item) time.Time {
	if l.has("u") {
		return it.remote().AccessTime()
	}
	return it.info.ModTime()
}

func (l *lister) print(ctx context.Context, items []item) {
	for _, it := range items {
		info := it.remote()
		l.replicas, l.length = max(l.replicas, len(strconv.Itoa(info.Replication()))), max(l.length, len(strconv.FormatInt(info.Size(), 10)))
		l.owner, l.group = max(l.owner, utf8.RuneCountInString(info.Owner())), max(l.group, utf8.RuneCountInString(info.Group()))
	}
	for _, it := range items {
		if l.json {
			l.fail(l.array.add(describeFile(it)))
		} else {
			l.printLine(it)
		}
		if l.recursive && it.isDir() {
			l.directory(ctx, it)
		}
	}
}

func (l *lister) printLine(it item) {
	info, name := it.remote(), it.shown
	if l.has("q") {
		name = strings.Map(func(r rune) rune {
			if unicode.IsGraphic(r) {
				return r
			}
			return '?'
		}, name)
	}
	if !l.has("C") {
		replicas := "-"
		if !info.IsDir() {
			replicas = strconv.Itoa(info.Replication())
		}
		fmt.Fprintf(l.out, "%s %*s %-*s %-*s %*s %s ", modeString(info.Mode()), l.replicas, replicas, l.owner, plain.Line(info.Owner()),
			l.group, plain.Line(info.Group()), l.length, l.size(info.Size()), l.time(it).Local().Format("2006-01-02 15:04"))
	}
	fmt.Fprintln(l.out, plain.Line(name))
}

func modeString(mode fs.FileMode) string {
	text := []byte((mode & (fs.ModeDir | fs.ModePerm)).String())
	if mode&fs.ModeSticky != 0 {
		text[9] = "Tt"[mode&1]
	}
	return string(text)
}

func describeFile(it item) fileJSON {
	info, kind := it.remote(), "file"
	if info.IsDir() {
		kind = "directory"
	}
	return fileJSON{
		Path: it.path, Type: kind, Size: info.Size(), Replication: info.Replication(), BlockSize: info.BlockSize(),
		Owner: info.Owner(), Group: info.Group(), Mode: fmt.Sprintf("%04o", unixMode(info.Mode())), Modified: info.ModTime().UTC(),
	}
}
