package consensus

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/howdah-project/howdah/internal/disk"
)

// A snapshot is a folder with Raft's description and a Pebble checkpoint. It
// travels as a tar stream of the checkpoint.
const (
	metaFile      = "meta.json"
	checkpointDir = "checkpoint"
	positionFile  = "POSITION" // in the checkpoint
	partial       = ".partial"
	keepSnapshots = 2 // the older one may still be on its way to a follower
)

// snapshots is the folder of snapshots. It is Raft's SnapshotStore.
type snapshots string

func openSnapshots(dir string) (snapshots, error) {
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), partial) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return snapshots(dir), err
}

func (s snapshots) path(id string, names ...string) string {
	return filepath.Join(append([]string{string(s), id}, names...)...)
}

func (s snapshots) meta(id string) (*raft.SnapshotMeta, error) {
	data, err := os.ReadFile(s.path(id, metaFile))
	if err != nil {
		return nil, err
	}
	meta := &raft.SnapshotMeta{}
	if err := json.Unmarshal(data, meta); err != nil {
		return nil, fmt.Errorf("%w: snapshot %s: %w", errDamaged, id, err)
	}
	return meta, nil
}

func (s snapshots) position(id string) (position, error) {
	data, err := os.ReadFile(s.path(id, checkpointDir, positionFile))
	if err != nil {
		return position{}, err
	}
	return decodePosition(data)
}

// List returns the newest first.
func (s snapshots) List() ([]*raft.SnapshotMeta, error) {
	entries, err := os.ReadDir(string(s))
	if err != nil {
		return nil, err
	}
	var metas []*raft.SnapshotMeta
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), partial) {
			continue
		}
		meta, err := s.meta(entry.Name())
		if err != nil {
			return nil, err
		}
		metas = append(metas, meta)
	}
	slices.SortFunc(metas, func(a, b *raft.SnapshotMeta) int { return cmp.Compare(b.Index, a.Index) })
	return metas, nil
}

func (s snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, err := s.meta(id)
	if err != nil {
		return nil, nil, err
	}
	dir := s.path(id, checkpointDir)
	var headers []*tar.Header
	if headers, meta.Size, err = packingList(dir); err != nil {
		return nil, nil, err
	}
	r, w := io.Pipe()
	go func() { w.CloseWithError(pack(w, dir, headers)) }() // ends when the reader is closed
	return meta, r, nil
}

func (s snapshots) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	k := &sink{snapshots: s, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d-%d", term, index, time.Now().UnixNano()),
		Index: index, Term: term, Configuration: configuration, ConfigurationIndex: configurationIndex,
	}}
	return k, os.Mkdir(k.path(), 0o700)
}

func (s snapshots) prune() error {
	metas, err := s.List()
	for _, meta := range metas[min(len(metas), keepSnapshots):] {
		doomed := s.path(meta.ID + partial)
		err = errors.Join(err, disk.Rename(s.path(meta.ID), doomed), os.RemoveAll(doomed))
	}
	return err
}

// sink is a snapshot in the making. It is filled either by a checkpoint, which
// moves in, or by the leader's stream.
type sink struct {
	snapshots snapshots
	meta      raft.SnapshotMeta
	stream    *io.PipeWriter
	unpacked  chan error
}

func (k *sink) path(names ...string) string { return k.snapshots.path(k.meta.ID+partial, names...) }

func (k *sink) ID() string { return k.meta.ID }

func (k *sink) Write(p []byte) (int, error) {
	if k.stream == nil {
		r, w := io.Pipe()
		k.stream, k.unpacked = w, make(chan error, 1)
		go func() {
			err := unpack(r, k.path(checkpointDir))
			r.CloseWithError(err)
			k.unpacked <- err
		}()
	}
	return k.stream.Write(p)
}

func (k *sink) endStream() error {
	if k.stream == nil {
		return nil
	}
	k.stream.Close()
	k.stream = nil
	return <-k.unpacked
}

func (k *sink) Cancel() error {
	_ = k.endStream() // it was cut short on purpose
	return os.RemoveAll(k.path())
}

func (k *sink) Close() error {
	meta, err := json.Marshal(k.meta)
	if err = errors.Join(err, k.endStream()); err == nil {
		err = disk.WriteFile(k.path(metaFile), meta, 0o600)
	}
	if err == nil {
		err = disk.Rename(k.path(), k.snapshots.path(k.meta.ID))
	}
	if err != nil {
		return errors.Join(err, k.Cancel())
	}
	return k.snapshots.prune()
}

// checkpoint is the folder of a Pebble checkpoint that no snapshot owns yet.
type checkpoint string

func (c checkpoint) Persist(to raft.SnapshotSink) error {
	return os.Rename(string(c), to.(*sink).path(checkpointDir))
}

func (c checkpoint) Release() { os.RemoveAll(string(c)) }

// packingList returns the tar headers for a folder and the size of the stream,
// which Raft announces before it sends.
func packingList(dir string) (headers []*tar.Header, size int64, err error) {
	const block = 512
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, 0, err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, 0, err
		}
		headers = append(headers, &tar.Header{Name: entry.Name(), Size: info.Size(), Mode: 0o600, Format: tar.FormatGNU})
		size += block + (info.Size()+block-1)/block*block
	}
	return headers, size + 2*block, nil
}

func pack(w io.Writer, dir string, headers []*tar.Header) error {
	archive := tar.NewWriter(w)
	for _, header := range headers {
		f, err := os.Open(filepath.Join(dir, header.Name))
		if err != nil {
			return err
		}
		if err = archive.WriteHeader(header); err == nil {
			_, err = io.Copy(archive, f)
		}
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return archive.Close()
}

func unpack(r io.Reader, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return disk.SyncDir(dir)
		}
		if err != nil {
			return fmt.Errorf("read a snapshot: %w", err)
		}
		f, err := os.OpenFile(filepath.Join(dir, filepath.Base(header.Name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, archive)
		if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
			return fmt.Errorf("unpack a snapshot: %w", err)
		}
	}
}
