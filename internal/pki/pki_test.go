package pki

import (
	"os"
	"testing"
)

func newAuthority(t *testing.T) *Authority {
	t.Helper()
	made, err := NewAuthority("c1")
	if err != nil {
		t.Fatal(err)
	}
	return made
}

func TestIdentityNamesItsHolder(t *testing.T) {
	authority := newAuthority(t)
	for _, peer := range []Peer{
		{Role: "datanode", Host: "h1"},
		{Role: User, User: `CORP\José O'Neil`},
		{Role: User, User: "../manager/h1?x#y%2f"},
		{Cluster: "claimed", Role: User, User: "a"},
	} {
		dir := t.TempDir()
		if _, err := authority.Issue(dir, peer, "10.0.0.1"); err != nil {
			t.Fatal(err)
		}
		id, err := Load(dir, peer.Role)
		if err != nil {
			t.Fatal(err)
		}
		if peer.Cluster = "c1"; id.Peer() != peer || string(id.CA()) != string(authority.Certificate()) {
			t.Errorf("got %#v, want %#v", id.Peer(), peer)
		}
		if info, err := os.Stat(KeyFile(dir, peer.Role)); err != nil || info.Mode() != 0o600 {
			t.Errorf("the key: %v, %v", info, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	authority, dir, peer := newAuthority(t), t.TempDir(), Peer{Role: "datanode", Host: "h1"}
	request, err := Request(t.TempDir(), peer.Role)
	if err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{"manager.howdah", "*.HOWDAH", "manager.howdah."} {
		if _, err := authority.Sign(request, peer, address); err == nil {
			t.Errorf("a DataNode at %s could pass for a manager", address)
		}
	}
	for _, damaged := range [][]byte{nil, authority.Certificate()} {
		if _, err := authority.Sign(damaged, peer, ""); err == nil {
			t.Errorf("signed %q", damaged)
		}
	}
	if _, err := ParseAuthority(authority.Certificate(), newAuthority(t).Key()); err == nil {
		t.Error("an authority opened with another's key")
	}

	foreign, err := authority.Sign(request, peer, "")
	if _, issueErr := authority.Issue(dir, peer, ""); err != nil || issueErr != nil {
		t.Fatal(err, issueErr)
	}
	if _, err := Install(dir, peer.Role, foreign); err == nil {
		t.Error("another key's certificate was installed")
	}
	if _, err := Load(dir, peer.Role); err != nil {
		t.Errorf("the refusal damaged the identity: %v", err)
	}
}
