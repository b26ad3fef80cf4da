// Package atomicfile makes files appear whole or not at all.
package atomicfile

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

// TempPrefix starts the name of a file that is still being written.
const TempPrefix = ".kernkiln-tmp-"

// Write replaces path. A device or pipe, such as /dev/null, is written to instead.
// Nothing is synced: readers of the cache verify checksums, and compilers do not sync either.
func Write(path string, data []byte, perm fs.FileMode) error {
	old, missing := os.Stat(path)
	if missing == nil && !old.Mode().IsRegular() {
		return os.WriteFile(path, data, perm)
	}
	dir, _ := filepath.Split(path) // not Dir, which would resolve ".." without following links
	temp := dir + TempPrefix + strconv.FormatUint(rand.Uint64(), 36)
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err == nil {
		if missing == nil {
			os.Remove(path) // ext4 flushes a file that is renamed over another, which takes longer than a hit
		}
		err = os.Rename(temp, path)
	}
	if err != nil {
		os.Remove(temp)
	}
	return err
}
