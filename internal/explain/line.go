package explain

import (
	"regexp"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

var (
	// compilerEnd matches the end of the compiler's name, with its closing quote.
	compilerEnd   = regexp.MustCompile(`^(?i)nvcc(\.exe)?(["']?)[ \t]`)
	windowsPrompt = regexp.MustCompile(`\b([A-Za-z]:\\[^<>"|]*)>`)
	shellPrompt   = regexp.MustCompile(`\w@[\w.-]+:([~/][^$#]*)[$#] `)
	changeOfDir   = regexp.MustCompile(`\bcd (?:/[dD] )?("[^"]*"|'[^']*'|[^&;"']+?) *(?:&&|;)`)
	windowsPath   = regexp.MustCompile(`(^|[\s"=]|-I)[A-Za-z]:[\\/]|\.obj\b|[\w.]\\\w+\.cu\b`)
	// msbuildFailure ends the command that MSBuild quotes in error MSB3721.
	msbuildFailure = regexp.MustCompile(`" exited with code -?\d+.*$`)
)

// commandsIn finds nvcc wherever it stands in a line: after a prompt, a progress count or a launcher.
func commandsIn(line string) (found []Invocation) {
	if !strings.Contains(line, "nvcc") && !strings.Contains(line, "NVCC") {
		return nil
	}
	if strings.Contains(line, "MSB3721") {
		line = msbuildFailure.ReplaceAllString(line, "")
	}
	dir := ""
	for {
		before, program, after := cutProgram(line)
		if program == "" {
			return found
		}
		invocation := Invocation{Program: program, Dir: within(dir, directoryIn(before))}
		invocation.Windows = isWindowsProgram(program) || isWindowsRoot(invocation.Dir)
		var split cmdline.Split
		if !invocation.Windows {
			split = cmdline.SplitPOSIX(after)
			invocation.Windows = !strings.Contains(program, "/") && windowsPath.MatchString(after[:len(after)-len(split.Rest)])
		}
		if invocation.Windows {
			if strings.Contains(before, `/C "`) || strings.Contains(before, `/c "`) {
				after = strings.TrimSuffix(after, `"`) // cmd takes off the outer quotes
			}
			split = cmdline.SplitWindows(after)
		}
		invocation.Words, invocation.CutShort = split.Words, split.Unclosed
		if len(split.Words) > 0 {
			found = append(found, invocation)
		}
		if line, dir = split.Rest, invocation.Dir; len(dir) > maxDir {
			dir = ""
		}
	}
}

// maxDir bounds the directory that a chain of relative `cd`s builds up.
const maxDir = 4096

// argumentStart tells a command from prose about nvcc: an option, a variable or a file must come first.
var argumentStart = regexp.MustCompile(`^[ \t]*(["']?(--?[A-Za-z]|[$%` + "`" + `])|("[^"]*|'[^']*|\S+)\.(?i:cu|c|cc|cpp|cxx|o|obj|a|lib|ptx|cubin)["']?(\s|;|$))`)

// cutProgram splits a line around the first nvcc that has arguments. The program is empty if there is none.
func cutProgram(line string) (before, program, after string) {
	for at := 0; at+len("nvcc ") <= len(line); at++ {
		if line[at]|0x20 != 'n' || !strings.EqualFold(line[at:at+4], "nvcc") || at > 0 && !strings.ContainsAny(line[at-1:at], "/\\\"' \t>$&;(") {
			continue
		}
		match := compilerEnd.FindStringSubmatch(line[at:])
		if match == nil {
			continue
		}
		quote, end := match[2], at+len(match[0])
		if !argumentStart.MatchString(line[end:min(end+maxDir, len(line))]) {
			continue
		}
		start := strings.LastIndexAny(line[:at], " \t>&;\"") + 1
		if quote != "" {
			start = strings.LastIndex(line[:at], quote) + 1
		}
		// An assignment, as in CUDACXX=/usr/bin/nvcc, only names the compiler.
		if program = line[start : end-1-len(quote)]; !strings.Contains(program, "=") {
			return line[:start], program, line[end:]
		}
		at = end - 1
	}
	return "", "", ""
}

// directoryIn reads where a command ran from the text before it.
func directoryIn(before string) (dir string) {
	if strings.ContainsAny(before, ">@") { // searching for a prompt is slow
		for _, prompt := range []*regexp.Regexp{windowsPrompt, shellPrompt} {
			if match := prompt.FindStringSubmatch(before); match != nil {
				dir = match[1]
			}
		}
	}
	if match := changeOfDir.FindStringSubmatch(before); match != nil {
		dir = within(dir, strings.Trim(match[1], `"'`))
	}
	return dir
}
