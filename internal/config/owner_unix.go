//go:build unix

package config

import (
	"os"
	"syscall"
)

func belongsToAnother(path string) bool {
	info, err := os.Stat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()
}
