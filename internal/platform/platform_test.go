package platform

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestRunsOn(t *testing.T) {
	debian, alpine := Describe("Linux", "x86_64", "glibc 2.31\n"), Describe("Linux", "x86_64", "")
	static, musl := Binary{OS: "linux", Arch: "amd64"}, Binary{OS: "linux", Arch: "amd64", Dynamic: true}
	glibc := func(version string) Binary { return Binary{OS: "linux", Arch: "amd64", Dynamic: true, Glibc: version} }
	for _, c := range []struct {
		binary Binary
		host   Host
		want   string
	}{
		{static, debian, "<nil>"},
		{static, alpine, "<nil>"},
		{musl, alpine, "<nil>"},
		{glibc("2.4"), debian, "<nil>"},
		{glibc("2.31"), debian, "<nil>"},
		{glibc("2.34"), debian, "needs glibc 2.34 and the host has 2.31"},
		{glibc("2.4"), alpine, "the host has no glibc"},
		{musl, debian, "a libc other than"},
		{static, Describe("Linux", "aarch64", ""), "GOOS=linux GOARCH=arm64"},
		{Binary{OS: "darwin", Arch: "amd64"}, debian, "built for darwin/amd64"},
	} {
		if err := c.binary.RunsOn(c.host); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v on %+v: got %v, want %q", c.binary, c.host, err, c.want)
		}
	}
}

func TestInspect(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	if binary, err := Inspect(self); err != nil || binary.RunsOn(Local()) != nil {
		t.Errorf("this test is %+v (%v), which would not run on %+v", binary, err, Local())
	}
	if _, err := Inspect("platform.go"); !strings.Contains(fmt.Sprint(err), "not an executable") {
		t.Errorf("a text file: %v", err)
	}
}
