package explain

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
)

var databaseStart = regexp.MustCompile(`^\s*\[\s*(\{|\]\s*$)`)

// readDatabase reads a compile_commands.json, one entry at a time.
func readDatabase(name string, r io.Reader) ([]Invocation, error) {
	var found []Invocation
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
			found = append(found, invocation)
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	if err != nil {
		return nil, fmt.Errorf("entry %d of the compilation database is damaged or cut short: %w", number, err)
	}
	return found, nil
}
