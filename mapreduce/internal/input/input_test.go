package input

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type memFile struct{ *bytes.Reader }

func (memFile) Close() error { return nil }

// readAll reads a file in chunks of the given size through a buffer of the given size.
func readAll(name, data string, chunk, buffer int) ([]string, error) {
	r := Reader{
		Open: func(Chunk) (Source, error) { return memFile{bytes.NewReader([]byte(data))}, nil },
		buf:  make([]byte, buffer),
	}
	var lines []string
	for at := 0; at < len(data); at += chunk {
		c := Chunk{Path: name, Offset: int64(at), Length: int64(min(chunk, len(data)-at)), FileSize: int64(len(data))}
		if err := r.Read(c, func(l []byte) bool { lines = append(lines, string(l)); return true }); err != nil {
			return nil, err
		}
	}
	return lines, nil
}

func zipped(text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write([]byte(text))
	z.Close()
	return b.String()
}

func TestSameLinesAtEverySplitSize(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	parts := []string{"\n", "\r", "\r\n", "a", "bc", "é", utf8BOM, " "}
	ends := regexp.MustCompile("\r\n|\r|\n")
	for range 400 {
		var text string
		for range rng.IntN(24) {
			text += parts[rng.IntN(len(parts))]
		}
		want := ends.Split(strings.TrimPrefix(text, utf8BOM), -1)
		if want[len(want)-1] == "" {
			want = want[:len(want)-1]
		}
		for size := 1; size <= len(text); size++ {
			got, err := readAll("f", text, size, 1+rng.IntN(9))
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q in chunks of %d: got %q, %v; want %q", text, size, got, err, want)
			}
		}
	}
}

func TestEncodedFilesAreReadOnce(t *testing.T) {
	for name, data := range map[string]string{
		"gzip without its suffix": zipped("é\r\nb"),
		"gzip in two members":     zipped(utf8BOM+"é\n") + zipped("b\n"),
		"UTF-16LE":                "\xff\xfe\xe9\x00\r\x00\n\x00b\x00",
		"UTF-16BE in gzip":        zipped("\xfe\xff\x00\xe9\x00\n\x00b"),
	} {
		for _, size := range []int{1, 5, len(data)} {
			if got, err := readAll("f", data, size, 4); err != nil || !slices.Equal(got, []string{"é", "b"}) {
				t.Errorf("%s in chunks of %d: got %q, %v", name, size, got, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	z := zipped(strings.Repeat("some words\n", 500))
	for _, c := range []struct{ name, data, want string }{
		{"f", "PAR1\x15\x04\x15", "Parquet"},
		{"f", "SEQ\x06\x19org.apache", "SequenceFile"},
		{"f", "ORC\x11\x00\x00", "ORC"},
		{"f", "\x28\xb5\x2f\xfd\x04\x58", "zstd"},
		{"f", zipped(strings.Repeat("\x00", 257) + "ustar\x0000"), "tar"},
		{"f", "\xff\xfe\x00\x00a\x00\x00\x00", "UTF-32"},
		{"f.gz", "plain\n", "named like a gzip"},
		{"f.gz", z[:len(z)-9], "damaged gzip"},
		{"f.gz", z[:len(z)-5] + "\xff" + z[len(z)-4:], "damaged gzip"},
		{"f", strings.Repeat("x", MaxLine+3), "line of more than 32 MiB"},
	} {
		_, err := readAll(c.name, c.data, len(c.data), lineBuffer)
		if _, ok := errors.AsType[*RefusedError](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want a refusal that says %q", err, c.want)
		}
	}
	for _, text := range []string{"ORCHID\n", "SEQUOIA\x01tree\n", "PARENT\tchild\n"} {
		if got, err := readAll("f", text, 3, 8); err != nil || len(got) != 1 {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	if _, err := Splits([]File{{Path: "/a/part-0.snappy", Size: 1, BlockSize: 8}}); err == nil || !strings.Contains(err.Error(), "snappy") {
		t.Errorf("a .snappy file gave %v", err)
	}
}

func TestSplits(t *testing.T) {
	const block = 1 << 20
	on := func(host string) []Place { return []Place{{host, "/r"}} }
	three := []Block{{0, block, on("a")}, {block, block, on("b")}, {2 * block, 10, on("c")}}
	files := []File{
		{"/big", 0, 2*block + 10, block, three},
		{"/big.gz", 0, 2*block + 10, block, three},
		{"/empty", 0, 0, block, nil},
	}
	for i := range 300 {
		files = append(files, File{fmt.Sprint("/small", i), 0, 10, block, []Block{{0, 10, on("c")}}})
	}
	splits, err := Splits(files)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range splits {
		got = append(got, fmt.Sprintf("%d chunks, %d bytes on %s", len(s.Chunks), s.Size(), s.Places[0].Host))
	}
	want := []string{
		"1 chunks, 2097162 bytes on a", "1 chunks, 1048576 bytes on a", "1 chunks, 1048576 bytes on b",
		"256 chunks, 2560 bytes on c", "45 chunks, 450 bytes on c",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}
