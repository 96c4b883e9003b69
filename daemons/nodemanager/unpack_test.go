package nodemanager

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

func zipOf(names ...string) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for _, name := range names {
		w, _ := z.Create(name)
		_, _ = w.Write([]byte(name))
	}
	z.Close()
	return b.Bytes()
}

func tarOf(headers ...tar.Header) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range headers {
		_ = w.WriteHeader(&h)
	}
	w.Close()
	return b.Bytes()
}

func TestUnpack(t *testing.T) {
	const file, archive, pattern = yarnpb.LocalResourceTypeProto_FILE, yarnpb.LocalResourceTypeProto_ARCHIVE, yarnpb.LocalResourceTypeProto_PATTERN
	for _, c := range []struct {
		name string
		kind yarnpb.LocalResourceTypeProto
		data []byte
		want string // the files, or the error
	}{
		{"a.zip", file, zipOf("x"), "entry/a.zip"},
		{"a.txt", archive, []byte("text"), "entry/a.txt"},
		{"a.ZIP", archive, zipOf("x", "d/e/y"), "entry/a.ZIP/d/e/y entry/a.ZIP/x"},
		{"job.jar", pattern, zipOf("A.class", "lib/b.jar"), "entry/job.jar/job.jar entry/job.jar/lib/b.jar"},
		{"a.tar", archive, tarOf(
			tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "./bin/python3"},
			tar.Header{Name: "bin/python", Typeflag: tar.TypeSymlink, Linkname: "python3"},
			tar.Header{Name: "py", Typeflag: tar.TypeLink, Linkname: "./bin/python3"},
		), "entry/a.tar/bin/python entry/a.tar/bin/python3 entry/a.tar/py"},
		{"a.zip", archive, zipOf("../../out"), "leads out of its folder"},
		{"a.tar", archive, tarOf(tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: "../.."}, tar.Header{Name: "up/out"}), "escapes"},
		{"a.tgz", archive, []byte("this is not gzip"), "invalid header"},
	} {
		dir := t.TempDir()
		_ = os.Mkdir(filepath.Join(dir, "entry"), 0o700)
		root, err := os.OpenRoot(filepath.Join(dir, "entry"))
		if err != nil {
			t.Fatal(err)
		}
		resource := &yarnpb.LocalResourceProto{Type: &c.kind, Size: new(int64(len(c.data))), Pattern: new("(?:classes/|lib/).*")}
		err = unpacker{root, scratch{dirs: []string{dir}, small: true, room: disk.Room}}.localize(c.name, bytes.NewReader(c.data), resource)
		root.Close()
		var files []string
		_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, _ error) error {
			if !entry.IsDir() {
				files = append(files, path)
			}
			return nil
		})
		got := strings.Join(files, " ")
		if err == nil && got != c.want || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(got, "out")) {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}
