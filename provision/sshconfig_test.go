package provision

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/spec"
)

func TestRouteComesFromTheSpecThenTheConfig(t *testing.T) {
	t.Setenv("HOME", "/home/op")
	config := filepath.Join(t.TempDir(), "config")
	const text = "Host web\r\n  HostName %h.example.com\r\n  Port 2222\r\n  IdentityFile ~/keys/%r\r\n  HostKeyAlias www\r\n" +
		"Host far\r\n  ProxyJump web\r\n" +
		"Host *\r\n  User deploy\r\n  Port 22\r\n  StrictHostKeyChecking accept-new\r\n  UserKnownHostsFile ~/hosts\r\n"
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	known := []string{"/home/op/hosts", "/etc/ssh/ssh_known_hosts"}
	for given, want := range map[spec.SSH]route{
		{Host: "web"}: {
			address: "web.example.com:2222", keyAddress: "www:22", user: "deploy",
			identities: []string{"/home/op/keys/deploy"}, knownHosts: known, acceptNew: true,
		},
		{User: "root", Port: 23, IdentityFile: "/k%h"}: {
			address: "[fd00::1]:23", keyAddress: "[fd00::1]:23", user: "root",
			identities: []string{"/k%h"}, namedIdentity: true, knownHosts: known, acceptNew: true,
		},
	} {
		given.ConfigFile = config
		if got, err := resolve(given, "fd00::1"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v:\n got %+v, %v\nwant %+v", given, got, err, want)
		}
	}
	if _, err := resolve(spec.SSH{ConfigFile: config}, "far"); err == nil || !strings.Contains(err.Error(), "ProxyJump") {
		t.Errorf("a host behind a jump host gave %v", err)
	}
}
