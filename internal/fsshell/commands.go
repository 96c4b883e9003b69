package fsshell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/howdah-project/howdah/internal/plain"
)

// unsupportedCommands are the rest of Hadoop's.
const unsupportedCommands = `-appendToFile -checksum -concat -createSnapshot -deleteSnapshot -expunge -find -getfacl -getfattr
	-getmerge -head -moveFromLocal -moveToLocal -renameSnapshot -setfacl -setfattr -stat -tail -text -touch -truncate`

const copyHelp = `
-f  Replace files that exist.
-p  Keep the times, owner, group and mode.
-t  Copy so many files at once. The default is 16.`

func commands() []command {
	put := command{
		name: "put", usage: "[-f] [-p] [-t <thread count>] <localsrc> ... <dst>", flags: "f p d t= q=", fewest: 1, most: -1, prepare: preparePut,
		help: "Copy local files and directories into the cluster. A <localsrc> of - is standard input." + copyHelp,
	}
	get := command{
		name: "get", usage: "[-f] [-p] [-t <thread count>] <src> ... <localdst>", flags: "f p t= q=", fewest: 1, most: -1, prepare: prepareGet,
		help: "Copy files and directories out of the cluster." + copyHelp,
	}
	alias := func(name string, c command) command {
		c.name, c.help = name, "The same as -"+c.name+"."
		return c
	}
	return []command{
		{name: "cat", usage: "<src> ...", fewest: 1, most: -1, prepare: always(cat), help: "Write files to standard output."},
		{
			name: "chgrp", usage: "[-R] GROUP PATH...", flags: "R", fewest: 2, most: -1, prepare: prepareChgrp,
			help: "Set the group.\n-R  Also of all that lies below.",
		},
		{
			name: "chmod", usage: "[-R] <MODE[,MODE]... | OCTALMODE> PATH...", flags: "R", fewest: 2, most: -1, dashedOperand: true, prepare: prepareChmod,
			help: "Set the mode, such as 750, 1777 or u+rwX,go-w.\n-R  Also of all that lies below.",
		},
		{
			name: "chown", usage: "[-R] [OWNER][:[GROUP]] PATH...", flags: "R", fewest: 2, most: -1, prepare: prepareChown,
			help: "Set the owner, the group or both. Only the admin can give a file away.\n-R  Also of all that lies below.",
		},
		alias("copyFromLocal", put),
		alias("copyToLocal", get),
		{
			name: "count", usage: "[-q] [-h] [-v] [-u] [--json] <path> ...", flags: "q h v u x", fewest: 1, most: -1, json: true, prepare: always(count),
			help: `Count the directories, files and bytes under each path.
-q  Show the quotas, and what is left of them, first.
-u  Show only those.
-h  Write sizes as 1.5 M.
-v  Print a header.`,
		},
		{
			name: "cp", usage: "[-f] [-p] [-t <thread count>] <src> ... <dst>", flags: "f p d t= q=", fewest: 2, most: -1, prepare: prepareCp,
			help: "Copy within the cluster. A file:// path is local." + copyHelp,
		},
		{
			name: "df", usage: "[-h] [--json] [<path> ...]", flags: "h", most: -1, json: true, prepare: always(df),
			help: "Show the cluster's size and free space, in bytes on disk.\n-h  Write sizes as 1.5 M.",
		},
		{
			name: "du", usage: "[-s] [-h] [-v] [--json] <path> ...", flags: "s h v x", most: -1, json: true, prepare: always(du),
			help: `Show the size of what is in each directory, without and with its replicas.
-s  Show each path's total instead.
-h  Write sizes as 1.5 M.
-v  Print a header.`,
		},
		get,
		{name: "help", usage: "[cmd ...]", most: -1, dashedOperand: true, offline: true, prepare: prepareHelp, help: "Describe these commands, or all."},
		{
			name: "ls", usage: "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [--json] [<path> ...]", flags: "C d h q R t S r u", most: -1, json: true, prepare: always(ls),
			help: `List files and directories, or your home: mode, replicas, owner, group, size, time and path.
-C  Print only the paths.
-d  Show a directory itself.
-h  Write sizes as 1.5 M.
-q  Print ? for a character that cannot be shown, instead of its escape.
-R  List all that lies below.
-t  Sort by time, newest first.
-S  Sort by size, largest first.
-r  Reverse the order.
-u  Use the access time.`,
		},
		{
			name: "mkdir", usage: "[-p] <path> ...", flags: "p", fewest: 1, most: -1, prepare: always(mkdir),
			help: "Make directories.\n-p  Make their parents too, and accept those that exist.",
		},
		{name: "mv", usage: "<src> ... <dst>", fewest: 2, most: -1, prepare: always(mv), help: "Rename a path, or move paths into a directory. Nothing is replaced."},
		put,
		{
			name: "rm", usage: "[-f] [-r|-R] [-skipTrash] [-safely] <src> ...", flags: "f r R skipTrash safely", fewest: 1, most: -1, prepare: always(rm),
			help: `Delete files for good. There is no trash.
-f       Accept paths that do not exist.
-r, -R   Delete directories, with all that is in them.
-safely  Ask before deleting more than 100 files. Without a terminal, refuse.`,
		},
		{
			name: "rmdir", usage: "[--ignore-fail-on-non-empty] <dir> ...", flags: "-ignore-fail-on-non-empty", fewest: 1, most: -1, prepare: always(rmdir),
			help: "Delete directories that are empty.",
		},
		{
			name: "setrep", usage: "[-R] [-w] <rep> <path> ...", flags: "R w", fewest: 2, most: -1, prepare: prepareSetrep,
			help: "Set how many replicas a file has, or each file below a directory.\n-w  Wait until it has that many.",
		},
		{
			name: "test", usage: "-[defswrz] <path>", flags: "d e f s w r z", fewest: 1, most: 1, prepare: prepareTest,
			help: `Exit with 0 if the path passes the test, and with 1 if not.
-e  It exists.
-d  It is a directory.
-f  It is a file.
-s  Its length is not zero.
-z  Its length is zero.
-r  You may read it.
-w  You may write to it.`,
		},
		{name: "touchz", usage: "<path> ...", fewest: 1, most: -1, prepare: always(touchz), help: "Make empty files. A file that holds data is refused."},
		{name: "usage", usage: "[cmd ...]", most: -1, dashedOperand: true, offline: true, prepare: prepareHelp, help: "Show the syntax of these commands, or of all."},
	}
}

// find returns nil if no command has the name.
func find(name string) *command {
	for _, c := range commands() {
		if c.name == name {
			return &c
		}
	}
	return nil
}

func (c *command) printUsage(w io.Writer) {
	fmt.Fprintf(w, "Usage: howdah fs -%s %s\n", c.name, c.usage)
}

func printOverview(w io.Writer) {
	fmt.Fprintln(w, "Usage: howdah fs [-D dfs.replication=N] [-D dfs.blocksize=SIZE]")
	for _, c := range commands() {
		fmt.Fprintf(w, "\t[-%s %s]\n", c.name, c.usage)
	}
}

// explain prints a usage error.
func (s *shell) explain(err error) {
	if s.command != nil {
		fmt.Fprintf(s.errors, "-%s: %s\n", s.command.name, plain.Line(err.Error()))
		s.command.printUsage(s.errors)
		return
	}
	if !errors.Is(err, errNoCommand) {
		fmt.Fprintln(s.errors, plain.Text(err.Error()))
	}
	printOverview(s.errors)
}

// prepareHelp serves -help and -usage.
func prepareHelp(v *invocation) (action, error) {
	var topics []command
	for _, name := range v.args {
		c := find(strings.TrimPrefix(name, "-"))
		if c == nil {
			return nil, fmt.Errorf("`%s': Unknown command", name)
		}
		topics = append(topics, *c)
	}
	return func(_ context.Context, s *shell) error {
		detailed := s.command.name == "help"
		if topics == nil {
			if printOverview(s.out); detailed {
				topics = commands()
				fmt.Fprintln(s.out)
			}
		}
		for _, c := range topics {
			if detailed {
				fmt.Fprintf(s.out, "-%s %s :\n  %s\n\n", c.name, c.usage, strings.ReplaceAll(c.help, "\n", "\n    "))
			} else {
				c.printUsage(s.out)
			}
		}
		return nil
	}, nil
}
