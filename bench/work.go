package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A payload is a local folder of files named 0, 1 and so on.
type payload struct {
	title, name string
	files       int
	size        int64
}

func (b *bench) payloads() []payload {
	return []payload{
		{fmt.Sprintf("%d MiB", b.mib), "large", 1, int64(b.mib) << 20},
		{"one 4 KiB file", "small", 1, 4 << 10},
		{"1,000 4 KiB files", "many", 1000, 4 << 10},
	}
}

func (b *bench) makeFiles() {
	random := rand.NewChaCha8([32]byte{})
	for _, p := range b.payloads() {
		b.check(os.Mkdir(filepath.Join(b.dir, p.name), 0o755))
		for i := 0; i < p.files && b.wants("shell"); i++ {
			f, err := os.Create(filepath.Join(b.dir, p.name, strconv.Itoa(i)))
			if b.check(err); err == nil {
				_, err = io.CopyN(f, random, p.size)
				b.check(err)
				b.check(f.Close())
			}
		}
	}
}

// A shell copies a payload's folder to a remote folder and back, and removes the remote one.
type shell struct {
	put, get func(p payload, from, to string)
	remove   func(remote string)
}

// hadoopShell is `hadoop fs`, or anything that takes its arguments.
func (b *bench) hadoopShell(env []string, command ...string) shell {
	fs := func(args ...string) { b.output(env, append(command[:len(command):len(command)], args...)...) }
	return shell{
		put:    func(_ payload, from, to string) { fs("-put", from, to) },
		get:    func(_ payload, from, to string) { fs("-get", from, to) },
		remove: func(remote string) { fs("-rm", "-r", remote) },
	}
}

func (b *bench) timeShell(column string, s shell) {
	for _, p := range b.payloads() {
		local, back := filepath.Join(b.dir, p.name), filepath.Join(b.dir, "back")
		for i := 0; i < b.runs && b.wants("shell"); i++ {
			remote := fmt.Sprint("/bench-", p.name, i)
			b.time(cell{shellTable, "put " + p.title, column}, func() { s.put(p, local, remote) })
			b.time(cell{shellTable, "get " + p.title, column}, func() { s.get(p, remote, back) })
			b.output(nil, "diff", "-rq", "-x", ".*.crc", local, back)
			b.check(os.RemoveAll(back))
			s.remove(remote)
		}
	}
}

// timeJava runs the peers' own driver, which checks what it reads.
func (b *bench) timeJava(column string, env []string, uri string, pids []string) {
	for _, args := range [][]string{{"io", uri, "--mib", strconv.Itoa(b.mib)}, {"meta", uri, "--ops", "5000", "--small", "500"}} {
		if !b.wants("java") {
			return
		}
		for _, f := range b.figures(env, append(args, "--runs", strconv.Itoa(b.runs), "--pids", strings.Join(pids, ","))...) {
			if f.Unit == "us" {
				continue
			}
			b.record(cell{javaTable, f.Name, column}, f.Unit, f.Value)
			if f.Name == "read" || f.Name == "stat" { // which the client limits
				b.record(cell{javaTable, f.Name + ", server CPU", column}, "s", f.ServerCPU)
			}
		}
	}
}

// jobNames are the names of the inputs that the peers' generator makes.
var jobNames = []string{"trivial", "wordcount", "sort"}

// generate writes the jobs' inputs, which are the same every time.
func (b *bench) generate(env []string, uri string) {
	b.figures(env, "gen", uri, "--mib", strconv.Itoa(b.mib), "--records", strconv.Itoa(b.mib*10_000_000/1024))
}
