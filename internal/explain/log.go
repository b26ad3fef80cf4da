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
)

// maxLine is several times the longest command that any system can run.
const maxLine = 16 << 20

// Read finds the nvcc commands in a build log, pasted text or a compile_commands.json.
// It gives each to found as it comes. The name says where they are from. Finding none is not an error.
func Read(name string, r io.Reader, found func(Invocation)) error {
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	read := readLog
	head, _ := text.Peek(1024)
	if start := databaseStart.FindIndex(head); start != nil {
		_, _ = text.Discard(start[0]) // it has been peeked at
		read = readDatabase
	}
	if err := read(name, text, found); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

var (
	colours = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
	// margin is what CI services, MSBuild and shells put before every line, a continued one too.
	margin        = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT[\d:.]+Z )?\s*(\d+>|>+ )?`)
	makeDirectory = regexp.MustCompile("(?:make|ninja)\\S*: (Entering|Leaving) directory [`'‘\"](.*)['’\"]")
)

func readLog(name string, r io.Reader, found func(Invocation)) error {
	var (
		entered []string
		joined  strings.Builder
		first   int
	)
	finish := func() {
		for _, invocation := range commandsIn(pastedCommand(joined.String())) {
			if len(entered) > 0 {
				invocation.Dir = within(entered[len(entered)-1], invocation.Dir)
			}
			invocation.Origin = fmt.Sprintf("%s:%d", name, first)
			found(invocation)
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
			return lineTooLong(first)
		} else if !continues {
			finish()
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return lineTooLong(number + 1)
	}
	finish()
	return scanner.Err()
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
