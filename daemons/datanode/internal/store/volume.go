package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/howdah-project/howdah/internal/disk"
)

const (
	// Runs of 256 block ids share one of this many folders, so that files made
	// at about the same time share the syncs of their folder.
	folders = 1024

	finalizedSuffix  = ".meta"
	unfinishedSuffix = ".open"
	incomingName     = "incoming"
	termName         = "term"
)

// A volume is one block pool's folder on one disk.
type volume struct {
	dir   string
	small bool
	// scanned is the folder as it was when its replicas were found.
	scanned fs.FileInfo

	making sync.Mutex
	made   [folders]atomic.Bool // the folder is known to be durable
}

func folderOf(block uint64) uint64 { return block >> 8 % folders }

func (v *volume) folder(block uint64) string { return fmt.Sprintf("%s/%03x", v.dir, folderOf(block)) }

func (v *volume) dataPath(block uint64) string {
	return v.folder(block) + "/blk_" + strconv.FormatUint(block, 10)
}

func (v *volume) metaPath(block uint64, r replica) string {
	suffix := unfinishedSuffix
	if r.phase == finalized {
		suffix = finalizedSuffix
	}
	return v.dataPath(block) + "_" + strconv.FormatUint(r.stamp, 10) + suffix
}

// parseName is the inverse of dataPath, for which r is nil, and of metaPath.
func (v *volume) parseName(folder, name string) (block uint64, r *replica, ok bool) {
	id, rest, isMeta := strings.Cut(strings.TrimPrefix(name, "blk_"), "_")
	block, _ = strconv.ParseUint(id, 10, 64) // A name that does not parse fails the comparison.
	if !isMeta {
		return block, nil, v.dataPath(block) == folder+"/"+name
	}
	r = &replica{phase: interrupted}
	if strings.HasSuffix(rest, finalizedSuffix) {
		r.phase = finalized
	}
	r.stamp, _ = strconv.ParseUint(strings.TrimSuffix(rest, filepath.Ext(rest)), 10, 64)
	return block, r, v.metaPath(block, *r) == folder+"/"+name
}

// makeFolder makes sure that a block's folder exists and is durable.
func (v *volume) makeFolder(fsys FS, block uint64) error {
	made := &v.made[folderOf(block)]
	if made.Load() {
		return nil
	}
	v.making.Lock()
	defer v.making.Unlock()
	if made.Load() {
		return nil
	}
	// One that exists may have been made by a process that died before the sync.
	if err := os.Mkdir(v.folder(block), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := fsys.SyncDir(v.dir); err != nil {
		return err
	}
	made.Store(true)
	return nil
}

// room returns how many bytes may still be written.
func (v *volume) room() uint64 {
	space, _ := disk.Room(v.dir, v.small) // A disk that cannot be measured has none.
	return space.Available
}

// CheckFolders fails if a folder was wiped or unmounted, so that the store
// would vouch for replicas that it no longer has.
func (s *Store) CheckFolders() error {
	for _, v := range s.volumes {
		if now, err := os.Stat(v.dir); errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, v.scanned) {
			return fmt.Errorf("%s was removed or its disk unmounted: the next start reports the replicas that are left", v.dir)
		}
	}
	return nil
}

func (v *volume) readTerm() (uint64, error) {
	path := filepath.Join(v.dir, termName)
	b, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	term, err := strconv.ParseUint(strings.TrimSpace(string(b)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", path, err)
	}
	return term, nil
}

func (v *volume) writeTerm(term uint64) error {
	return disk.WriteFile(filepath.Join(v.dir, termName), fmt.Appendln(nil, term), 0o600)
}
