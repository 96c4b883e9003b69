package input

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
)

// RefusedError says that a file cannot be read as text. Trying again is no use.
type RefusedError struct{ reason string }

func (e *RefusedError) Error() string { return e.reason }

// ErrReplaced keeps a job from reading parts of two different files as one.
var ErrReplaced = refuse("it has been replaced since the job was submitted")

func refuse(format string, args ...any) error {
	return &RefusedError{fmt.Sprintf(format, args...)}
}

func refuseFormat(name string) error {
	return refuse("its format is %s, and jobs read only text and gzip", name)
}

// headSize is how much of a file decides its format.
const headSize = 512

const (
	gzipMagic  = "\x1f\x8b"
	utf8BOM    = "\xef\xbb\xbf"
	utf16LEBOM = "\xff\xfe"
	utf16BEBOM = "\xfe\xff"
)

type signature struct {
	name   string
	offset int
	magic  string
}

var signatures = []signature{
	{"Parquet", 0, "PAR1"},
	{"Parquet", 0, "PARE"},
	{"ORC", 0, "ORC"},
	{"SequenceFile", 0, "SEQ"},
	{"RCFile", 0, "RCF\x01"},
	{"Avro", 0, "Obj\x01"},
	{"Arrow", 0, "ARROW1\x00"},
	{"bzip2", 0, "BZh"},
	{"zstd", 0, "\x28\xb5\x2f\xfd"},
	{"xz", 0, "\xfd7zXZ\x00"},
	{"LZ4", 0, "\x04\x22\x4d\x18"},
	{"LZO", 0, "\x89LZO"},
	{"Snappy", 0, "\xff\x06\x00\x00sNaPpY"},
	{"Snappy", 0, "\x82SNAPPY\x00"},
	{"deflate", 0, "\x78\x01"},
	{"deflate", 0, "\x78\x9c"},
	{"deflate", 0, "\x78\xda"},
	{"compress", 0, "\x1f\x9d"},
	{"gzip inside gzip", 0, gzipMagic},
	{"zip", 0, "PK\x03\x04"},
	{"7z", 0, "7z\xbc\xaf\x27\x1c"},
	{"tar", 257, "ustar"},
	{"ELF", 0, "\x7fELF"},
	{"PNG", 0, "\x89PNG"},
	{"JPEG", 0, "\xff\xd8\xff"},
	{"SQLite", 0, "SQLite format 3\x00"},
	{"UTF-32", 0, utf16LEBOM + "\x00\x00"},
	{"UTF-32", 0, "\x00\x00" + utf16BEBOM},
}

// checkHead refuses a file that begins like a known binary format.
func checkHead(head []byte) error {
	for _, s := range signatures {
		if len(head) < s.offset || !bytes.HasPrefix(head[s.offset:], []byte(s.magic)) {
			continue
		}
		// Text may begin with "ORCHID" or "SEQUOIA", so a signature alone is not proof.
		if isBinary(head) {
			return refuseFormat(s.name)
		}
	}
	return nil
}

// isBinary reports whether data has a control character that text has no use
// for. Bytes 1 to 3 are Hive's delimiters.
func isBinary(data []byte) bool {
	return slices.ContainsFunc(data, func(c byte) bool {
		return c == 0 || c > 3 && c < '\t' || c > '\r' && c < ' ' && c != 0x1b
	})
}

// checkName refuses the compressed formats by the suffixes of Hadoop's codecs,
// several of which have no signature.
func checkName(file string) error {
	switch suffix := strings.ToLower(path.Ext(file)); suffix {
	case ".snappy", ".lz4", ".lzo", ".lzo_deflate", ".deflate", ".bz2", ".zst", ".xz", ".br", ".parquet", ".orc", ".avro":
		return refuseFormat(suffix[1:])
	}
	return nil
}

func namedGzip(file string) bool { return strings.EqualFold(path.Ext(file), ".gz") }
