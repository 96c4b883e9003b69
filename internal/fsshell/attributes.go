package fsshell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/plain"
)

const stickyBit = 0o1000

func unixMode(mode fs.FileMode) uint32 {
	if mode&fs.ModeSticky != 0 {
		return uint32(mode.Perm()) | stickyBit
	}
	return uint32(mode.Perm())
}

func fileMode(mode uint32) fs.FileMode {
	if mode&stickyBit != 0 {
		return fs.FileMode(mode).Perm() | fs.ModeSticky
	}
	return fs.FileMode(mode)
}

// parseMode returns what a mode makes of a file's old one, or nil if it is malformed.
func parseMode(text string) func(old uint32, dir bool) uint32 {
	if regexp.MustCompile(`^\+?[01]?[0-7]{3}$`).MatchString(text) {
		mode, _ := strconv.ParseUint(strings.TrimPrefix(text, "+"), 8, 32) // it has matched
		return func(uint32, bool) uint32 { return uint32(mode) }
	}
	syntax := regexp.MustCompile(`^\s*([ugoa]*)([+=-])([rwxXt]*)\s*$`)
	var clauses [][]string
	for clause := range strings.SplitSeq(text, ",") {
		parts := syntax.FindStringSubmatch(clause)
		if parts == nil || parts[3] == "" && parts[2] != "=" {
			return nil
		}
		clauses = append(clauses, parts[1:])
	}
	return func(mode uint32, dir bool) uint32 {
		var executable uint32
		if dir || mode&0o111 != 0 {
			executable = 0o111
		}
		for _, clause := range clauses {
			who := bitsOf(cmp.Or(clause[0], "a"), "ugoa", 0o700, 0o070, 0o007, 0o777)
			bits := bitsOf(clause[2], "rwxXt", 0o444, 0o222, 0o111, executable, stickyBit) & (who | stickyBit)
			switch clause[1] {
			case "+":
				mode |= bits
			case "-":
				mode &^= bits
			default:
				mode = mode&^who | bits
			}
		}
		return mode
	}
}

// bitsOf joins the values of the letters in a text.
func bitsOf(text, letters string, values ...uint32) (bits uint32) {
	for _, letter := range text {
		bits |= values[strings.IndexRune(letters, letter)]
	}
	return bits
}

// changing returns the action that applies a change to the paths after the
// first operand, and with -R to all below them.
func changing(what string, change func(context.Context, *shell, *hdfs.FileInfo) error) action {
	return func(ctx context.Context, s *shell) error {
		do := func(it item) error {
			if err := change(ctx, s, it.remote()); err != nil {
				s.fail(fmt.Errorf("changing %s of '%s': %s", what, it.shown, describe(err)))
				return errSilent
			}
			return nil
		}
		if s.has("R") {
			do = s.descending(ctx, do)
		}
		s.eachExisting(ctx, s.args[1:], do)
		return nil
	}
}

func prepareChmod(v *invocation) (action, error) {
	next := parseMode(v.args[0])
	if next == nil {
		return nil, sentence("chmod : mode '%s' does not match the expected pattern.", v.args[0])
	}
	return changing("permissions", func(ctx context.Context, s *shell, info *hdfs.FileInfo) error {
		old := unixMode(info.Mode())
		if mode := next(old, info.IsDir()); mode != old {
			return s.client.Chmod(ctx, info.Path(), fileMode(mode))
		}
		return nil
	}), nil
}

const principal = `[-_./@\pL\pN]+`

func prepareChown(v *invocation) (action, error) {
	parts := regexp.MustCompile(`^\s*(` + principal + `)?(?::(` + principal + `)?)?\s*$`).FindStringSubmatch(v.args[0])
	if parts == nil || parts[1]+parts[2] == "" {
		return nil, sentence("'%s' does not match expected pattern for [owner][:group].", v.args[0])
	}
	return changeOwner(parts[1], parts[2]), nil
}

func prepareChgrp(v *invocation) (action, error) {
	parts := regexp.MustCompile(`^\s*(` + principal + `)\s*$`).FindStringSubmatch(v.args[0])
	if parts == nil {
		return nil, sentence("'%s' does not match expected pattern for group", v.args[0])
	}
	return changeOwner("", parts[1]), nil
}

func changeOwner(owner, group string) action {
	ifNew := func(name, old string) string {
		if name == old {
			return ""
		}
		return name
	}
	return changing("ownership", func(ctx context.Context, s *shell, info *hdfs.FileInfo) error {
		if owner, group := ifNew(owner, info.Owner()), ifNew(group, info.Group()); owner+group != "" {
			return s.client.Chown(ctx, info.Path(), owner, group)
		}
		return nil
	})
}

func prepareSetrep(v *invocation) (action, error) {
	replicas, err := strconv.Atoi(v.args[0])
	if err != nil {
		return nil, sentence("Illegal replication %q, a positive integer expected", v.args[0])
	}
	if replicas < 1 {
		return nil, errors.New("replication must be >= 1")
	}
	return func(ctx context.Context, s *shell) error {
		var changed []item
		s.eachExisting(ctx, s.args[1:], s.descending(ctx, func(it item) error {
			if it.isDir() {
				return nil
			}
			if err := s.client.SetReplication(ctx, it.path, replicas); err != nil {
				return err
			}
			fmt.Fprintf(s.out, "Replication %d set: %s\n", replicas, plain.Line(it.shown))
			if s.has("w") {
				changed = append(changed, it)
			}
			return nil
		}))
		for _, it := range changed {
			s.fail(it.fault(s.awaitReplicas(ctx, it, replicas)))
		}
		return nil
	}, nil
}

// stallAfter is how long -setrep -w sees no new replica before it says so.
const stallAfter = 5 * time.Second

func (s *shell) awaitReplicas(ctx context.Context, it item, replicas int) error {
	fmt.Fprintf(s.out, "Waiting for %s ...", plain.Line(it.shown))
	before, since, told := 0, time.Now(), false
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		s.out.Flush()
		blocks, err := s.client.Blocks(ctx, it.path)
		if err == nil && !slices.ContainsFunc(blocks, func(b hdfs.Block) bool { return len(b.Replicas) != replicas }) {
			fmt.Fprintln(s.out, " done")
			return nil
		}
		total, fewest := 0, replicas
		for _, b := range blocks {
			total, fewest = total+len(b.Replicas), min(fewest, len(b.Replicas))
		}
		if total != before {
			before, since = total, time.Now()
		} else if !told && fewest < replicas && time.Since(since) >= stallAfter {
			told = true
			fmt.Fprintf(s.errors, "\nsetrep: a block of %s still has %d of %d replicas. This cannot finish unless %[3]d DataNodes are up and have room: "+
				"`howdah status` lists them. Ctrl-C ends the wait and keeps the setting.\n", plain.Line(it.shown), fewest, replicas)
		}
		if err != nil || !clock.Sleep(ctx, pause) {
			fmt.Fprintln(s.out)
			return err
		}
	}
}
