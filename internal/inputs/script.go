package inputs

import (
	"io"
	"os"
)

// maxScript is far more than a wrapper needs.
const maxScript = 1 << 20

// ScriptText returns the text of a program that is a script, and nothing for any other.
func ScriptText(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	var magic [2]byte
	if _, err := io.ReadFull(file, magic[:]); err != nil || string(magic[:]) != "#!" {
		return ""
	}
	rest, _ := io.ReadAll(io.LimitReader(file, maxScript))
	return "#!" + string(rest)
}
