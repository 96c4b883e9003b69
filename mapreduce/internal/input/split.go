package input

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Place is where a replica is.
type Place struct{ Host, Rack string }

// Block is one block of a File.
type Block struct {
	Offset, Length int64
	Places         []Place
}

// File is an input file. Its blocks are in order and may stop short of Size.
type File struct {
	Path            string
	ID              uint64
	Size, BlockSize int64
	Blocks          []Block
}

// Chunk is a range of a file.
type Chunk struct {
	Path                     string
	Offset, Length, FileSize int64
	// FileID tells the file from another that has taken its path.
	FileID uint64
}

// Split is the input of one map task.
type Split struct {
	Chunks []Chunk
	// Where most of its bytes are.
	Places []Place
}

// Size returns the split's stored bytes.
func (s Split) Size() (n int64) {
	for _, c := range s.Chunks {
		n += c.Length
	}
	return n
}

const (
	// filesPerSplit bounds how many small files are packed together.
	filesPerSplit  = 256
	placesPerSplit = 3
)

type piece struct {
	Chunk
	places []Place
	// The share of a split that it fills. Opening a file has a cost too.
	weight float64
}

// Splits makes a split of each full block and of each large gzip file, and
// packs what is left into splits of about a block. The largest come first.
func Splits(files []File) ([]Split, error) {
	var splits []Split
	var small []piece
	for _, f := range files {
		if f.Size == 0 {
			continue
		}
		if err := checkName(f.Path); err != nil {
			return nil, fmt.Errorf("read %s: %w", f.Path, err)
		}
		for _, p := range pieces(f) {
			if p.weight >= 1 {
				splits = append(splits, join([]piece{p}))
			} else {
				small = append(small, p)
			}
		}
	}
	slices.SortStableFunc(small, func(a, b piece) int { return cmp.Compare(firstHost(a), firstHost(b)) })
	for len(small) > 0 {
		n, weight := 1, small[0].weight
		for ; n < len(small) && weight+small[n].weight <= 1; n++ {
			weight += small[n].weight
		}
		splits, small = append(splits, join(small[:n])), small[n:]
	}
	slices.SortStableFunc(splits, func(a, b Split) int { return cmp.Compare(b.Size(), a.Size()) })
	return splits, nil
}

// gzipRatio is a guess at how much text a byte of gzip holds.
const gzipRatio = 4

// TextSize estimates the bytes of text in the splits.
func TextSize(splits []Split) (n int64) {
	for _, s := range splits {
		for _, c := range s.Chunks {
			n += c.textSize()
		}
	}
	return n
}

func (c Chunk) textSize() int64 {
	if namedGzip(c.Path) {
		return gzipRatio * c.Length
	}
	return c.Length
}

func pieces(f File) []piece {
	blocks := f.Blocks
	if len(blocks) == 0 {
		blocks = []Block{{}}
	} else if namedGzip(f.Path) {
		blocks = blocks[:1]
	}
	var all []piece
	for i, b := range blocks {
		end := f.Size
		if i+1 < len(blocks) {
			end = min(end, blocks[i+1].Offset)
		}
		if end > b.Offset {
			c := Chunk{Path: f.Path, Offset: b.Offset, Length: end - b.Offset, FileSize: f.Size, FileID: f.ID}
			all = append(all, piece{c, b.Places, max(float64(c.textSize())/float64(f.BlockSize), 1.0/filesPerSplit)})
		}
	}
	return all
}

func firstHost(p piece) string {
	if len(p.places) == 0 {
		return ""
	}
	return p.places[0].Host
}

func join(pieces []piece) Split {
	var s Split
	held := map[Place]int64{}
	for _, p := range pieces {
		s.Chunks = append(s.Chunks, p.Chunk)
		for _, place := range p.places {
			held[place] += p.Length
		}
	}
	s.Places = slices.SortedFunc(maps.Keys(held), func(a, b Place) int {
		return cmp.Or(cmp.Compare(held[b], held[a]), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Rack, b.Rack))
	})
	s.Places = s.Places[:min(len(s.Places), placesPerSplit)]
	return s
}

// Sample returns about n short chunks, evenly spread over the splits' bytes.
func Sample(splits []Split, n int, length int64) []Chunk {
	var total int64
	for _, s := range splits {
		total += s.Size()
	}
	step := max(total/int64(n), length)
	var sample []Chunk
	var at int64 // of the next sample, within the chunk at hand
	for _, s := range splits {
		for _, c := range s.Chunks {
			for ; at < c.Length; at += step {
				part := c
				part.Offset, part.Length = c.Offset+at, min(length, c.Length-at)
				if namedGzip(c.Path) {
					part.Offset = 0 // nothing else can be reached cheaply
				}
				sample = append(sample, part)
			}
			at -= c.Length
		}
	}
	return sample
}
