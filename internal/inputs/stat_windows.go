package inputs

import "os"

// stat has no change time to go by here, so its stamp is never trusted to match.
func stat(path string) status {
	info, err := os.Stat(path)
	if err != nil {
		return status{}
	}
	return status{exists: true, isDir: info.IsDir(), size: info.Size(), stamp: stampOf(uint64(Now().UnixNano())), changed: info.ModTime(), modified: info.ModTime()}
}

func lstat(path string) status { return stat(path) }
