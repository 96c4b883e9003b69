package shuffle

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"path"
)

// Service names the shuffle in a launch context's service data, where its
// value is a token whose password is the job's key.
const Service = "mapreduce_shuffle"

const (
	protocolName    = "mapreduce"
	protocolVersion = "1.0.0"
	indexRecord     = 3 * 8
	maxIndex        = 1 << 20 * indexRecord
)

// DataPath returns where a map attempt's output is, within a local folder.
func DataPath(attempt string) string { return path.Join("output", attempt, "file.out") }

// IndexPath returns where its index is.
func IndexPath(attempt string) string { return DataPath(attempt) + ".index" }

// Index returns the index of a file whose partitions end at these offsets.
func Index(ends []int64) []byte {
	var index []byte
	var start int64
	for _, end := range ends {
		for _, v := range []int64{start, end - start, end - start} {
			index = binary.BigEndian.AppendUint64(index, uint64(v))
		}
		start = end
	}
	return binary.BigEndian.AppendUint64(index, uint64(crc32.ChecksumIEEE(index)))
}

// extent is one partition of a map's output.
type extent struct{ offset, raw, stored int64 }

func readIndex(index []byte, partition int) (extent, error) {
	n := len(index) - 8
	if n < 0 || n%indexRecord != 0 || binary.BigEndian.Uint64(index[n:]) != uint64(crc32.ChecksumIEEE(index[:n])) {
		return extent{}, errors.New("its index is damaged")
	}
	if partition < 0 || partition >= n/indexRecord {
		return extent{}, errors.New("it has no such partition")
	}
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(index[partition*indexRecord+8*i:])) }
	return extent{field(0), field(1), field(2)}, nil
}

// sign is the hash of Hadoop's SecureShuffleUtils.
func sign(key []byte, text string) string {
	mac := hmac.New(sha1.New, key)
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// appendHeader writes Hadoop's ShuffleHeader, which precedes each map's data.
func appendHeader(b []byte, attempt string, e extent, partition int) []byte {
	b = append(appendVint(b, int64(len(attempt))), attempt...)
	return appendVint(appendVint(appendVint(b, e.stored), e.raw), int64(partition))
}

// appendVint writes a number that is not negative, as WritableUtils does.
func appendVint(b []byte, v int64) []byte {
	if v <= 127 {
		return append(b, byte(v))
	}
	n := (bits.Len64(uint64(v)) + 7) / 8
	return append(append(b, byte(0x90-n)), binary.BigEndian.AppendUint64(nil, uint64(v))[8-n:]...)
}

func readVint(r io.Reader) (int64, error) {
	var b [8]byte
	if _, err := io.ReadFull(r, b[7:]); err != nil || b[7] <= 127 {
		return int64(b[7]), err
	}
	n := 0x90 - int(b[7])
	if n < 1 || n > 8 {
		return 0, errors.New("a number in the shuffle's header is negative")
	}
	_, err := io.ReadFull(r, b[8-n:])
	return int64(binary.BigEndian.Uint64(b[:])), err
}
