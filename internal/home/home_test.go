package home

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
)

func deployment(name string) *api.Deployment {
	return &api.Deployment{ClusterId: "id-" + name, Admin: "ann", Spec: &api.Spec{Name: name}}
}

func create(t *testing.T, h Home, name string) *Cluster {
	t.Helper()
	c, err := h.Create(deployment(name), false)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestFind(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	for _, c := range []struct{ own, xdg, want string }{
		{"/own/", "/xdg", "/own"}, {"", "/xdg", "/xdg/howdah"}, {"", "relative", "/home/ann/.local/share/howdah"},
	} {
		t.Setenv("HOWDAH_HOME", c.own)
		t.Setenv("XDG_DATA_HOME", c.xdg)
		if got, err := Find(); string(got) != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestWhichClusterIsChosen(t *testing.T) {
	h := Home(t.TempDir() + "/new")
	expect := func(flag, variable, want string) {
		t.Helper()
		t.Setenv("HOWDAH_CLUSTER", variable)
		c, err := h.Choose(flag)
		if err == nil && c.Name != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %v; want %s", c, err, want)
		}
	}
	expect("", "", "no cluster yet")
	create(t, h, "first")
	second := create(t, h, "second")
	expect("", "", "first")
	expect("", "second", "second")
	expect("first", "second", "first")
	expect("../clusters/first", "", "(known: first, second)")
	if err := h.Use("typo"); err == nil {
		t.Error("an unknown cluster became current")
	}
	if err := h.Use("second"); err != nil {
		t.Fatal(err)
	}
	expect("", "", "second")
	if err := second.Forget(); err != nil {
		t.Fatal(err)
	}
	create(t, h, "third")
	expect("", "", "picks one of first, third")
}

func TestCredentialsAreKept(t *testing.T) {
	h := Home(t.TempDir())
	made := create(t, h, "c")
	if _, err := h.Create(deployment("c"), false); err == nil {
		t.Error("a known cluster was made again")
	}
	c, err := h.Open("c")
	if err != nil || string(c.Identity.CA()) != string(made.Identity.CA()) || c.Identity.Peer().User != "ann" {
		t.Fatalf("got %v, %v", c, err)
	}
	if info, err := os.Stat(c.Dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder: %v, %v", info, err)
	}
	for _, held := range []bool{true, false} {
		if authority, err := c.Authority(); (authority != nil) != held || errors.Join(err, c.DropAuthority()) != nil {
			t.Errorf("want the signing key held: %v (%v)", held, err)
		}
	}
	c.Format++
	if err := c.Save(); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Open("c"); !strings.Contains(fmt.Sprint(err), "format 2") {
		t.Errorf("a newer record: %v", err)
	}
}

func TestOneCommandAtATime(t *testing.T) {
	h := Home(t.TempDir())
	for _, name := range []string{"a", "b"} {
		lock, err := h.Lock(name)
		if err != nil {
			t.Fatal(err)
		}
		defer lock.Close()
	}
	if _, err := h.Lock("a"); !strings.Contains(fmt.Sprint(err), "another howdah command") {
		t.Errorf("got %v", err)
	}
}
