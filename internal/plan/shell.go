package plan

import (
	"io"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// ArchiverOf starts the Program of a step that runs the archiver of the host compiler named after it.
const ArchiverOf = "\x00ar of "

// words splits a line of the dry run as the shell would, and notes each variable that it reads.
func (p *Plan) words(line string) ([]string, error) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX), syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, Unsupportedf("shell-syntax", "%v", err)
	}
	arguments, ok := simpleCommand(file)
	if !ok {
		return nil, Unsupportedf("shell-syntax", "an argument holds an operator or a pattern")
	}
	named := func(name string) string {
		if !strings.Contains(line, name) {
			return "" // the expander asks for PWD and its kin by itself, and they are no inputs
		}
		return p.variable(name)
	}
	config := &expand.Config{Env: expand.FuncEnviron(named), CmdSubst: p.substitute}
	words, err := expand.Fields(config, arguments...)
	if err != nil || len(words) == 0 {
		return nil, Unsupportedf("shell-syntax", "an argument runs a command")
	}
	return words, nil
}

func simpleCommand(file *syntax.File) ([]*syntax.Word, bool) {
	if len(file.Stmts) != 1 || len(file.Last) > 0 {
		return nil, false
	}
	statement := file.Stmts[0]
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || statement.Negated || statement.Background || len(statement.Redirs)+len(statement.Comments)+len(call.Assigns) > 0 {
		return nil, false
	}
	for _, word := range call.Args {
		for i, part := range word.Parts {
			if literal, bare := part.(*syntax.Lit); bare && (strings.ContainsAny(literal.Value, "*?[{") || i == 0 && strings.HasPrefix(literal.Value, "~")) {
				return nil, false
			}
		}
		syntax.Walk(word, func(node syntax.Node) bool {
			// $$, $0 and their kin belong to a shell that never runs.
			if parameter, is := node.(*syntax.ParamExp); is && (parameter.Param == nil || !syntax.ValidName(parameter.Param.Value) || isShellOwn(parameter.Param.Value)) {
				ok = false
			}
			return ok
		})
	}
	return call.Args, ok
}

func isShellOwn(name string) bool {
	return slices.Contains([]string{"_", "PPID", "RANDOM", "SECONDS", "LINENO", "OLDPWD", "SHLVL", "HOSTNAME", "UID", "EUID"}, name) || strings.HasPrefix(name, "BASH")
}

func (p *Plan) variable(name string) string {
	if name == "IFS" {
		return ""
	}
	if value := p.Getenv(name); value != "" && name != "PATH" {
		return value
	}
	if !slices.Contains(p.Variables, name) {
		p.Variables = append(p.Variables, name)
	}
	if name == "PATH" {
		return p.Getenv(name)
	}
	return os.Getenv(name)
}

// substitute allows the one command that nvcc itself substitutes.
func (p *Plan) substitute(out io.Writer, command *syntax.CmdSubst) error {
	arguments, ok := simpleCommand(&syntax.File{Stmts: command.Stmts})
	if !ok || len(arguments) != 2 || arguments[1].Lit() != "-print-prog-name=ar" {
		return expand.UnexpectedCommandError{Node: command}
	}
	compiler, err := expand.Literal(nil, arguments[0])
	if err == nil {
		_, err = io.WriteString(out, archiverMark+compiler)
	}
	return err
}

// archiverMark is ArchiverOf within the shell's words, which cannot hold its first byte.
const archiverMark = "kernkilnarchiver"
