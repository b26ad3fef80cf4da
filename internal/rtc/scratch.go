package rtc

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/rtc/message"
	"github.com/kernkiln/kernkiln/internal/rtc/options"
)

// scratch is a source's directory that holds nothing else, or is gone. CuPy and others
// make one with a random name for each compile. A result whose code shows no trace of
// the name is stored under the path's shape, and so is found from the next such directory.
type scratch struct {
	dir   string
	shape []string
}

func (k *call) scratchDir(t *options.Translation) *scratch {
	dir, base := filepath.Split(k.Name)
	if !filepath.IsAbs(dir) || t.Debug() || strings.Contains(k.Source, "../") || strings.Contains(k.Source, dir) {
		return nil
	}
	names, err := firstNames(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) || len(names) > 0 && !slices.Equal(names, []string{base}) {
		return nil
	}
	return &scratch{dir, append([]string{filepath.Dir(filepath.Clean(dir)), strconv.Itoa(len(dir)), base}, names...)}
}

// firstNames reads no more of a directory than tells one file from several.
func firstNames(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(2)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}

// adopt makes the diagnostics of a result from another scratch directory name this one.
func (s *scratch) adopt(reply message.Fields, from string) {
	if log := reply.Find(message.Log); log != nil {
		log.Data = bytes.ReplaceAll(log.Data, []byte(from), []byte(s.dir))
	}
}

// hashedModuleID is in the private names of a program that has no public one. It holds a
// hash of the path and a process id, and so differs in every run even with no cache.
var hashedModuleID = regexp.MustCompile(`_(INTERNAL|GLOBAL__N)_\w+_[0-9a-f]{8}_\d`)

// shows reports whether the directory's name may have reached anything but the log.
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
		slices.ContainsFunc(reply, func(f message.Field) bool { return f.Key != message.Log && bytes.Contains(f.Data, []byte(name)) }) ||
		slices.ContainsFunc(read, func(path string) bool { return strings.HasPrefix(path, s.dir) })
}
