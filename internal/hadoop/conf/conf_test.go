package conf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRoundTrip(t *testing.T) {
	for _, want := range []Client{{}, {
		NameNodes: []string{"a:1", "[::1]:2", "<&>:3"}, ResourceManagers: []string{"A:4"},
		Encrypt: true, CA: []byte("-----BEGIN-----\nabc\n-----END-----\n"), Replication: 2, BlockSize: 1 << 33,
	}} {
		dir := filepath.Join(t.TempDir(), "new folder")
		if err := want.Write(dir); err != nil {
			t.Fatal(err)
		}
		got, err := Load(dir)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func load(t *testing.T, properties ...string) (Client, error) {
	text := "\ufeff<?xml version=\"1.0\"?>\r\n<?xml-stylesheet href=\"c.xsl\"?>\r\n<!-- edited -->\r\n<configuration>\r\n"
	for _, p := range properties {
		name, value, _ := strings.Cut(p, "=")
		text += "<property><name> " + name + " </name><value>\r\n" + value + "\r\n</value><final>true</final></property>\r\n"
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, coreSite), []byte(text+"</configuration>"), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(dir)
}

func TestEditedFile(t *testing.T) {
	got, err := load(t, "fs.defaultFS=hdfs://nn:8020/", "dfs.blocksize=1g", "dfs.blocksize=64M")
	if diff := cmp.Diff(Client{NameNodes: []string{"nn:8020"}, BlockSize: 64 << 20}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestErrorsNameTheSetting(t *testing.T) {
	for _, p := range []string{"fs.defaultFS=file:///", "dfs.blocksize=big", "dfs.replication=-1", "howdah.encrypt=yes", "dfs.ha.namenodes.x=n1"} {
		name, _, _ := strings.Cut(p, "=")
		if _, err := load(t, "fs.defaultFS=hdfs://x", p); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", p, err)
		}
	}
}
