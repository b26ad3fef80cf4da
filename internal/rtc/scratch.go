package rtc

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/rtc/message"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// scratch is a directory that holds the source and nothing else. CuPy and others
// make one with a random name for each compile. A result that shows no trace of
// the name is stored under the path's shape, and so is found from the next such directory.
type scratch struct {
	dir   string
	shape []string
}

func (k *call) scratchDir(t *options.Translation) *scratch {
	dir, base := filepath.Split(k.Name)
	if !filepath.IsAbs(dir) || t.Debug() || strings.Contains(k.Source, "../") {
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(2)
	if !slices.Equal(names, []string{base}) {
		return nil
	}
	return &scratch{dir, []string{filepath.Dir(filepath.Clean(dir)), strconv.Itoa(len(dir)), base}}
}

// hashedModuleID is in the private names of a program that has no public one. It holds a
// hash of the path and a process id, and so differs in every run even with no cache.
var hashedModuleID = regexp.MustCompile(`_(INTERNAL|GLOBAL__N)_\w+_[0-9a-f]{8}_\d`)

// shows reports whether the directory's name may have reached the reply.
func (s *scratch) shows(t *options.Translation, reply message.Fields, read []string) bool {
	name := filepath.Base(s.dir)
	var numbers []string
	for _, c := range []byte(name) {
		numbers = append(numbers, strconv.Itoa(int(c)))
	}
	ptx := reply.Bytes(message.PTX)
	return t.Output() == options.LTOIR || t.Output() == options.OptiXIR ||
		bytes.Contains(ptx, []byte(strings.Join(numbers, ", "))) ||
		t.Relocatable() && hashedModuleID.Match(ptx) ||
		slices.ContainsFunc(reply, func(f message.Field) bool { return bytes.Contains(f.Data, []byte(name)) }) ||
		slices.ContainsFunc(read, func(path string) bool { return strings.HasPrefix(path, s.dir) })
}
