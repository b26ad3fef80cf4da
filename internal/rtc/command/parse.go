// Package command is `kernkiln rtc`. It needs none of the engine's libraries, which take longer to start than a hit takes.
package command

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// Command is the arguments of `kernkiln rtc`, where its own flags mix with the compilers' options.
type Command struct {
	Source, Output string
	// Options are for options.Translate, with options files read and the output's kind added.
	Options     []string
	Expressions []string
	// Record is the directory for the kernels of the program that Exec runs.
	Record string
	Exec   []string

	Report, JSON, DryRun, Help bool

	args []string
}

// kindOptions choose the output that a file's extension names.
var kindOptions = map[options.Output]string{
	options.PTX: "-ptx", options.Cubin: "-cubin", options.LTOIR: "-ltoir", options.OptiXIR: "-optix-ir",
}

// Parse reads the arguments that follow "rtc".
func Parse(args []string) (*Command, error) {
	c := &Command{args: args}
	exec := false
	for len(args) > 0 {
		name, value, attached := strings.Cut(args[0], "=")
		length := 1
		switch name {
		case "-o", "--output-file", "--name", "--record", "-optf", "--options-file":
			if !attached && len(args) > 1 {
				value, length = args[1], 2
			}
			if value == "" {
				return nil, fmt.Errorf("%s needs a value", name)
			}
			if err := c.set(name, value); err != nil {
				return nil, err
			}
		case "--report":
			c.Report = true
		case "--json":
			c.Report, c.JSON = true, true
		case "--dryrun", "-dryrun", "--dry-run":
			c.DryRun = true
		case "--help", "-h":
			return &Command{Help: true}, nil
		case "--exec":
			exec = true
		case "--":
			c.Exec, length = args[1:], len(args)
		default:
			switch {
			case args[0] != "-" && strings.HasPrefix(strings.TrimSpace(args[0]), "-"), strings.TrimSpace(args[0]) == "":
				length = options.Length(args)
				c.Options = append(c.Options, args[:length]...)
			case exec:
				c.Exec, length = args, len(args)
			case c.Source != "":
				return nil, fmt.Errorf("NVRTC compiles one source at a time, and both %s and %s are named", c.Source, args[0])
			default:
				c.Source = args[0]
			}
		}
		args = args[length:]
	}
	if kind, ok := c.namedKind(); ok && !slices.ContainsFunc(c.Options, isKindOption) {
		c.Options = append(c.Options, kindOptions[kind])
	}
	return c, c.validate(exec)
}

func isKindOption(option string) bool {
	return slices.Contains([]string{"ptx", "cubin", "ltoir", "optix-ir"}, strings.TrimLeft(option, "-"))
}

// namedKind is the kind of output that the extension of Output stands for.
func (c *Command) namedKind() (options.Output, bool) {
	kind := options.Output(strings.ToLower(strings.TrimPrefix(filepath.Ext(c.Output), ".")))
	_, ok := kindOptions[kind]
	return kind, ok
}

func (c *Command) set(flag, value string) error {
	switch flag {
	case "-o", "--output-file":
		c.Output = value
	case "--name":
		c.Expressions = append(c.Expressions, value)
	case "--record":
		c.Record = value
	default:
		parsed := cmdline.ParseIn("", []string{flag, value})
		for _, arg := range parsed.Args {
			c.Options = append(c.Options, arg.Words...)
		}
		return parsed.Problem
	}
	return nil
}

func (c *Command) validate(exec bool) error {
	switch {
	case exec && len(c.Exec) == 0:
		return errors.New("--exec needs a program: kernkiln rtc --exec -- PROGRAM ARGS…")
	case exec && (c.Source != "" || c.Output != "" || c.Options != nil || c.Expressions != nil || c.DryRun):
		return errors.New("with --exec the program gives the source and the options; only --report, --json and --record apply")
	case !exec && (c.Exec != nil || c.Record != ""):
		return errors.New("--record, and a program after --, go with --exec")
	case !exec && c.Source == "" && !c.DryRun:
		return errors.New("name a source file: kernkiln rtc FILE OPTIONS… -o OUT")
	case c.Output == "-" && (c.Report || c.Expressions != nil):
		return errors.New("-o - leaves no room on the standard output for a report or lowered names; name a file")
	}
	return nil
}
