package fsshell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/howdah-project/howdah/hdfs"
	"github.com/howdah-project/howdah/internal/plain"
)

// An action is a command whose arguments have been checked.
type action func(context.Context, *shell) error

type command struct {
	name, usage, help string
	// flags lists the options, without their dash. One that takes a value ends in "=".
	flags string
	// fewest and most bound the operands. A negative most is no bound.
	fewest, most int
	// dashedOperand lets the first operand look like an option, as a mode may.
	dashedOperand bool
	json, offline bool
	// prepare checks what the fields above cannot. Its error is a usage error.
	prepare func(*invocation) (action, error)
}

// An invocation is a parsed command line.
type invocation struct {
	command *command
	options []option
	args    []string
	json    bool
	// layout is what -D says of new files.
	layout hdfs.CreateOptions
}

type option struct{ name, value string }

func (v *invocation) has(name string) bool {
	_, given := v.value(name)
	return given
}

func (v *invocation) value(name string) (value string, given bool) {
	for _, o := range v.options {
		if o.name == name {
			value, given = o.value, true
		}
	}
	return value, given
}

func always(a action) func(*invocation) (action, error) {
	return func(*invocation) (action, error) { return a, nil }
}

var errNoCommand = errors.New("no command")

func (v *invocation) parse(args []string) (action, error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-D") {
		setting := args[0][2:]
		if args = args[1:]; setting == "" && len(args) > 0 {
			setting, args = args[0], args[1:]
		}
		if err := v.define(setting); err != nil {
			return nil, fmt.Errorf("-D %s: %w", setting, err)
		}
	}
	if len(args) == 0 {
		return nil, errNoCommand
	}
	name := args[0]
	if name == "--help" || name == "-h" {
		name = "-help"
	}
	if v.command = find(strings.TrimPrefix(name, "-")); v.command == nil || name[0] != '-' {
		v.command = nil
		return nil, unknownCommand(name)
	}
	if err := v.parseOptions(args[1:]); err != nil {
		return nil, err
	}
	switch c := v.command; {
	case len(v.args) < c.fewest:
		return nil, sentence("Not enough arguments: expected %d but got %d", c.fewest, len(v.args))
	case c.most >= 0 && len(v.args) > c.most:
		return nil, sentence("Too many arguments: expected %d but got %d", c.most, len(v.args))
	case slices.Contains(v.args, ""):
		// An unset variable must not stand for the home directory.
		return nil, sentence("Can not create a Path from an empty string")
	}
	return v.command.prepare(v)
}

func unknownCommand(name string) error {
	switch {
	case find(name) != nil:
		return sentence("%s: Unknown command\nDid you mean -%[1]s?  This command begins with a dash.", name)
	case slices.Contains(strings.Fields(unsupportedCommands), name):
		return sentence("%s: Howdah does not support this command", name)
	}
	return sentence("%s: Unknown command", plain.Line(name))
}

// parseOptions stops at the first operand, as Hadoop does. Only --json may follow it.
func (v *invocation) parseOptions(args []string) error {
	flags := strings.Fields(v.command.flags)
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch name := strings.TrimPrefix(arg, "-"); {
		case arg == "--json" && v.command.json:
			v.json = true
		case len(v.args) > 0 || name == arg || name == "":
			v.args = append(v.args, arg)
		case arg == "--":
			v.args, args = args, nil
		case slices.Contains(flags, name+"="):
			if len(args) == 0 {
				return sentence("Option %s needs a value", arg)
			}
			v.options, args = append(v.options, option{name, args[0]}), args[1:]
		case slices.Contains(flags, name):
			v.options = append(v.options, option{name: name})
		case v.command.dashedOperand:
			v.args = append(v.args, arg)
		default:
			return sentence("Illegal option %s", arg)
		}
	}
	return nil
}

func (v *invocation) define(setting string) (err error) {
	switch key, value, _ := strings.Cut(setting, "="); key {
	case "dfs.replication":
		if v.layout.Replication, err = strconv.Atoi(value); err != nil || v.layout.Replication < 1 {
			return errors.New("expected a positive number")
		}
	case "dfs.blocksize", "dfs.block.size":
		// Hadoop's suffixes are binary.
		if value = strings.ToLower(value); strings.ContainsAny(value, "kmg") {
			value += "ib"
		}
		size, err := humanize.ParseBytes(value)
		if v.layout.BlockSize = int64(size); err != nil || v.layout.BlockSize < 1 {
			return errors.New("expected a size such as 134217728 or 128m")
		}
	default:
		return errors.New("only dfs.replication and dfs.blocksize can be set")
	}
	return nil
}
