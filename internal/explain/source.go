package explain

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Source is a log, or text that is read as one.
type Source struct {
	name string
	read func(found func(Invocation)) error
}

// Log is a file, the standard input for "-", or a build directory's compile_commands.json.
func Log(path string) Source {
	if name := "the standard input"; path == "-" {
		return Source{name, func(found func(Invocation)) error { return Read(name, os.Stdin, found) }}
	}
	return Source{path, func(found func(Invocation)) error {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, "compile_commands.json")
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return Read(path, file, found)
	}}
}

// TextOrLog takes the argument with that number for a path if it is one word, or if there is such a file.
func TextOrLog(arg string, number int) Source {
	if _, missing := os.Stat(arg); missing == nil || !strings.ContainsAny(arg, " \n") {
		return Log(arg)
	}
	name := fmt.Sprint("argument ", number)
	return Source{name, func(found func(Invocation)) error { return Read(name, strings.NewReader(arg), found) }}
}

// Read gives found the commands that mention file, or all if it is empty, and counts them. None is an error.
func (s Source) Read(file string, found func(Invocation)) (count int, err error) {
	total := 0
	err = s.read(func(in Invocation) {
		if total++; file == "" || in.Mentions(file) {
			count++
			found(in)
		}
	})
	switch {
	case err != nil || count > 0:
		return count, err
	case total > 0:
		return 0, fmt.Errorf("no nvcc command in %s, of %d, reads or writes %s", s.name, total, file)
	}
	return 0, fmt.Errorf("there is no nvcc command in %s; a build prints its commands with `make VERBOSE=1`, `ninja -v` or `msbuild /v:n`", s.name)
}

// Typed returns the command that the shell has split into these words. It returns none if each word is a text or a log.
func Typed(words []string, afterDashes bool) (found []Invocation, err error) {
	in, ok := FromWords(words)
	switch {
	case ok && !strings.ContainsAny(words[0], "\n\"") && (len(words) > 1 || !strings.Contains(words[0], " -")):
		in.Local = !in.Windows || runtime.GOOS == "windows"
		in.Windows = in.Windows || runtime.GOOS == "windows"
		return []Invocation{in}, nil
	case ok || len(words) < 2 || !afterDashes:
		return nil, nil
	}
	// A pasted line that the shell has split may still hold a command, after a prompt and with its quotes.
	err = Read("the command", strings.NewReader(strings.Join(words, " ")), func(in Invocation) { found = append(found, in) })
	if err == nil && found == nil {
		err = fmt.Errorf("explain reads the commands of nvcc and rtc, and this one runs %s", words[0])
	}
	return found, err
}
