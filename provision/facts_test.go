package provision

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/platform"
)

func TestFactsOfThisMachine(t *testing.T) {
	dir := filepath.Join(t.TempDir(), `it's $HOME; "a" *`)
	if err := os.MkdirAll(filepath.Join(dir, "logs"), 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	f, err := gather(t.Context(), &localShell{}, dir, "sum")
	if err != nil {
		t.Fatal(err)
	}
	if f.dir != dir || f.platform != platform.Local() || !slices.Equal(f.taken, []string{"logs"}) || f.uploaded || f.enrolment != nil {
		t.Errorf("found %+v", f)
	}
	if runtime.GOOS == "linux" && !slices.Contains(f.listening, listener.Addr().(*net.TCPAddr).AddrPort()) {
		t.Errorf("%s is not among %v", listener.Addr(), f.listening)
	}
}

func TestBusyPorts(t *testing.T) {
	host := &api.Host{Address: "10.0.0.11", PortBase: 19000, Roles: []string{api.DataNode}}
	for _, c := range []struct{ name, facts, want string }{
		{"on its address", "listening=0B00000A:4A3B\n", "port 19003 (for the datanode)"},
		{"on every address", "listening=00000000:4A38\n", "port 19000 (for the agent)"},
		{"on every IPv6 address", "listening=" + strings.Repeat("0", 32) + ":4A3B\n", "port 19003"},
		{"mapped into IPv6", "listening=0000000000000000FFFF00000B00000A:4A3B\n", "port 19003"},
		{"on another address", "listening=0100007F:4A3B\n", ""},
		{"of a role that is elsewhere", "listening=0B00000A:4A3A\n", ""},
		{"by the role itself", "listening=0B00000A:4A3B\ninstallation={\"running\":[\"datanode\"]}\n", ""},
	} {
		f, err := parseFacts(c.facts)
		if err == nil {
			err = f.checkPorts(host)
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}
