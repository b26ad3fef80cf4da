package rtc

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/rtc/message"
)

var fileDirective = regexp.MustCompile(`(?m)^\s*\.file\s+\d+\s+"([^"]*)"`)

// dates lists the size and date of each file that debug information can name, since the output holds both.
func (k *call) dates(reply message.Fields, read []string) string {
	paths := slices.Concat(read, []string{k.name()}, k.HeaderNames)
	for _, match := range fileDirective.FindAllSubmatch(reply.Bytes(message.PTX), -1) {
		paths = append(paths, string(match[1]))
	}
	var text strings.Builder
	for _, path := range paths {
		fmt.Fprintf(&text, "%s %s\x00", k.date(path), path)
	}
	return text.String()
}

func (k *call) date(path string) string {
	info, err := os.Stat(k.absolute(path))
	if err != nil {
		return "absent"
	}
	return fmt.Sprintf("%d@%d", info.Size(), info.ModTime().Unix())
}

func (k *call) datesHold(dates string) bool {
	for line := range strings.SplitSeq(dates, "\x00") {
		if date, path, ok := strings.Cut(line, " "); ok && date != k.date(path) {
			return false
		}
	}
	return true
}
