// Package background starts the jobs that only make later compiles faster.
package background

import (
	"os"
	"path/filepath"
)

// Prefix starts the first argument of a process that is such a job.
const Prefix = "__background-"

// Service is a job that answers its own user on a socket in the cache directory. It may vanish at any time.
type Service struct{ CacheDir, Name string }

func socketDir(cacheDir string) string { return filepath.Join(cacheDir, "resident") }

// StopServices makes every service of a cache leave, once its clients are done.
func StopServices(cacheDir string) { os.RemoveAll(socketDir(cacheDir)) }

// Namespaces identifies this process's view of the files, and its other namespaces of
// these kinds, for the name of a service that must share them.
func Namespaces(kinds ...string) []string {
	names := []string{rootIdentity()}
	for _, kind := range append(kinds, "mnt") {
		name, _ := os.Readlink("/proc/self/ns/" + kind)
		names = append(names, name)
	}
	return names
}

// ServiceFiles is how many descriptors a service is given: its socket, and the lock that makes it the only one.
const ServiceFiles = 2
