package explain

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// maxLine is several times the longest command that any system can run.
const maxLine = 16 << 20

// Read finds the nvcc commands in a build log, pasted text or a compile_commands.json.
// The name says where each came from. Finding none is not an error.
func Read(name string, r io.Reader) ([]Invocation, error) {
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	read := readLog
	if head, _ := text.Peek(1024); databaseStart.Match(head) {
		read = readDatabase
	}
	found, err := read(name, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return found, nil
}

var (
	colours = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
	// margin is what CI services, MSBuild and shells put before every line, a continued one too.
	margin        = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT[\d:.]+Z )?\s*(\d+>|>+ )?`)
	makeDirectory = regexp.MustCompile("(?:make|ninja)\\S*: (Entering|Leaving) directory [`'‘\"](.*)['’\"]")
)

func readLog(name string, r io.Reader) ([]Invocation, error) {
	var (
		found   []Invocation
		entered []string
		joined  strings.Builder
		first   int
	)
	finish := func() {
		for _, invocation := range commandsIn(joined.String()) {
			if len(entered) > 0 {
				invocation.Dir = within(entered[len(entered)-1], invocation.Dir)
			}
			invocation.Origin = fmt.Sprintf("%s:%d", name, first)
			found = append(found, invocation)
		}
		joined.Reset()
	}
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, maxLine)
	number := 0
	for scanner.Scan() {
		number++
		line := cleanLine(scanner.Text())
		if joined.Len() > 0 {
			line = line[len(margin.FindString(line)):]
		} else if first = number; strings.Contains(line, "ing directory ") {
			if match := makeDirectory.FindStringSubmatch(line); match != nil && match[1] == "Entering" {
				entered = append(entered, match[2])
			} else if match != nil && len(entered) > 0 {
				entered = entered[:len(entered)-1]
			}
		}
		line, continues := cutContinuation(line)
		if joined.WriteString(line); joined.Len() > maxLine {
			return nil, lineTooLong(first)
		} else if !continues {
			finish()
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return nil, lineTooLong(number + 1)
	}
	finish()
	return found, scanner.Err()
}

func lineTooLong(number int) error {
	return fmt.Errorf("line %d is longer than %d MiB, so this is not a build log", number, maxLine>>20)
}

// Web pages turn spaces into no-break ones, and a terminal's progress lines end in a carriage return.
var pasteDamage = strings.NewReplacer("\u00a0", " ", "\r", " & ")

func cleanLine(line string) string {
	if strings.IndexByte(line, '\x1b') >= 0 {
		line = colours.ReplaceAllString(line, "")
	}
	if line = strings.TrimRight(line, " \t\r"); strings.Contains(line, "\r") || strings.Contains(line, "\u00a0") {
		line = pasteDamage.Replace(line)
	}
	return line
}

// cutContinuation removes the mark with which sh, cmd or PowerShell continues a line.
func cutContinuation(line string) (string, bool) {
	lastWord := line[strings.LastIndexAny(line, " \t")+1:]
	isWindowsFolder := strings.Count(lastWord, `\`) > 1
	if lastWord == "^" || lastWord == "`" || strings.HasSuffix(lastWord, `\`) && !isWindowsFolder {
		return line[:len(line)-1] + " ", true
	}
	return line, false
}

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
	if before == "" {
		return ""
	}
	for _, prompt := range []*regexp.Regexp{windowsPrompt, shellPrompt} {
		if match := prompt.FindStringSubmatch(before); match != nil {
			dir = match[1]
		}
	}
	if match := changeOfDir.FindStringSubmatch(before); match != nil {
		dir = within(dir, strings.Trim(match[1], `"'`))
	}
	return dir
}
