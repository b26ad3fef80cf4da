package explain

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
)

var (
	// databaseStart may follow a title or a code fence, if its first key leaves no doubt.
	databaseStart = regexp.MustCompile(`^\s*\[\s*(\{|\]\s*$)|\n\s*\[\s*\{\s*"(directory|command|arguments|file|output)"`)
	commandLine   = regexp.MustCompile(`"command"\s*:\s*(".*)`)
)

// pastedCommand returns the command in a line that was copied from a database, and any other line as it is.
func pastedCommand(line string) (command string) {
	if !strings.Contains(line, `"command"`) {
		return line
	}
	match := commandLine.FindStringSubmatch(line)
	if match == nil || json.NewDecoder(strings.NewReader(match[1])).Decode(&command) != nil {
		return line
	}
	return command
}

// readDatabase reads a compile_commands.json, one entry at a time.
func readDatabase(name string, r io.Reader, found func(Invocation)) error {
	decoder := json.NewDecoder(r)
	_, err := decoder.Token()
	number := 1
	for ; err == nil && decoder.More(); number++ {
		var entry struct {
			Directory, Command string
			Arguments          []string
		}
		if err = decoder.Decode(&entry); err != nil {
			break
		}
		invocations := commandsIn(entry.Command)
		if invocation, ok := FromWords(entry.Arguments); ok {
			invocations = []Invocation{invocation}
		}
		for _, invocation := range invocations {
			invocation.Origin, invocation.Dir = fmt.Sprintf("%s, entry %d", name, number), within(entry.Directory, invocation.Dir)
			found(invocation)
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	if err != nil {
		return fmt.Errorf("entry %d of the compilation database is damaged or cut short: %w", number, err)
	}
	return nil
}
