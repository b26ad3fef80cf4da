package fatbin

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

var (
	archiveMagic = []byte("!<arch>\n")
	thinMagic    = []byte("!<thin>\n")
)

const (
	memberHeaderSize = 60
	maxMemberName    = 4096
)

// scanArchive reads GNU, BSD and Windows archives. Members that are not binaries are passed over.
func (f *File) scanArchive(archive region, thin bool, dir string) error {
	var longNames []byte
	for offset := uint64(len(archiveMagic)); offset < archive.size; offset += offset & 1 {
		header, err := archive.read(offset, memberHeaderSize, "an archive member's header")
		if err != nil {
			return err
		}
		size, err := strconv.ParseUint(strings.TrimSpace(string(header[48:58])), 10, 64)
		if err != nil || string(header[58:]) != "`\n" {
			return corrupt("the archive member's header at offset %d is damaged", offset)
		}
		offset += memberHeaderSize
		field := strings.TrimRight(string(header[:16]), " ")
		// Symbol and name tables are called "/", "//", "/SYM64/" and the like.
		table := strings.HasPrefix(field, "/") && strings.HasSuffix(field, "/")
		var body region
		if table || !thin {
			if body, err = archive.slice(offset, size, "an archive member"); err != nil {
				return err
			}
			offset += size
		}
		if field == "//" {
			if longNames, err = body.read(0, size, "the archive's names"); err != nil {
				return err
			}
		}
		if table {
			continue
		}
		name, body, err := memberName(field, longNames, body)
		if err != nil {
			return err
		}
		if thin {
			err = f.scanThinMember(dir, name)
		} else {
			err = f.scanObject(body, name)
		}
		if err != nil && !errors.Is(err, ErrForeign) {
			return fmt.Errorf("member %q: %w", name, err)
		}
	}
	return nil
}

// memberName resolves a header's name field, and takes a BSD name off the front of body.
func memberName(field string, longNames []byte, body region) (string, region, error) {
	if digits, ok := strings.CutPrefix(field, "#1/"); ok {
		size, err := strconv.ParseUint(digits, 10, 64)
		if err != nil || size > min(maxMemberName, body.size) {
			return "", body, corrupt("an archive member is named %q", field)
		}
		name, err := body.read(0, size, "an archive member's name")
		return string(cString(name)), region{body.source, body.base + size, body.size - size}, err
	}
	if digits, ok := strings.CutPrefix(field, "/"); ok {
		start, err := strconv.ParseUint(digits, 10, 64)
		if err != nil || start >= uint64(len(longNames)) {
			return "", body, corrupt("an archive member is named %q", field)
		}
		name := longNames[start:min(start+maxMemberName, uint64(len(longNames)))]
		name, _, _ = bytes.Cut(name, []byte("\n"))
		field = string(cString(name))
	}
	return strings.TrimSuffix(field, "/"), body, nil
}

func (f *File) scanThinMember(dir, name string) error {
	if dir == "" {
		return errors.New("a thin archive holds only paths, so it must be opened by name")
	}
	path := name
	if !filepath.IsAbs(path) {
		path = dir + string(filepath.Separator) + name // Join would drop a ".." that follows a link
	}
	handle, whole, err := openRegion(path)
	if err != nil {
		return err
	}
	defer handle.Close()
	first := len(f.Images)
	err = f.scanObject(whole, name)
	for _, image := range f.Images[first:] {
		image.payload.source = closedFile(path)
	}
	return err
}

// closedFile opens its file for each read: a thin archive can have more members than a process has handles.
type closedFile string

func (path closedFile) ReadAt(p []byte, offset int64) (int, error) {
	handle, err := os.Open(string(path))
	if err != nil {
		return 0, err
	}
	defer handle.Close()
	return handle.ReadAt(p, offset)
}
