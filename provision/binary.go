package provision

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"

	"github.com/howdah-project/howdah/internal/platform"
)

// Binary is the executable that hosts are given.
type Binary struct {
	Path   string
	SHA256 string
	Size   int64
	needs  platform.Binary
}

// OpenBinary describes an executable, or this one if the path is empty.
func OpenBinary(path string) (b Binary, err error) {
	if b.Path = path; path == "" {
		if b.Path, err = os.Executable(); err != nil {
			return b, err
		}
	}
	if b.needs, err = platform.Inspect(b.Path); err != nil {
		return b, err
	}
	f, err := os.Open(b.Path)
	if err != nil {
		return b, err
	}
	defer f.Close()
	sum := sha256.New()
	b.Size, err = io.Copy(sum, f)
	b.SHA256 = hex.EncodeToString(sum.Sum(nil))
	return b, err
}
