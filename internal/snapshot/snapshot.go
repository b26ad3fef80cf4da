// Package snapshot holds a front end still at the end of a source's headers, and forks
// it for each body that follows them. The front end is not changed in any way: it is
// paused between two reads of its input, and its copy goes on reading another file.
package snapshot

import (
	"time"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/pptext"
	"github.com/kernkiln/kernkiln/internal/proc"
)

// Job is the background job that holds the snapshots.
const Job = "resident"

// Dir is how a snapshot names the directory of its files. The front ends make their paths
// absolute as they start, and only a descriptor can be turned to another directory later.
const Dir = "/proc/self/fd/3/"

// The files, in a request's directory, that get the front end's streams.
const (
	StdoutFile = "stdout"
	StderrFile = "stderr"
)

// Settings say where the resident process lives and how much it may hold.
type Settings struct {
	CacheDir string
	// Memory is a limit in bytes; zero means a quarter of the machine's.
	Memory int64
	Idle   time.Duration
}

// Request is one run of a front end.
type Request struct {
	// Family covers all but the files: runs of one family differ only in those.
	Family digest.Digest
	Path   string
	// Args starts with the program's name, and names files under Dir.
	Args, Env []string
	// Cwd is where to run; empty for the directory of the files.
	Cwd string

	// FilesDir holds the Files. Input is the one that is read in order.
	FilesDir string
	Files    map[string]digest.Digest
	Input    string
	// Prefixes of the input, shortest first, may each have a snapshot.
	Prefixes []pptext.Prefix
	// Recurring is the length of the longest that has been met before, or zero, and Before is how often.
	Recurring, Before int
	// Shared says that another source had that prefix, so its snapshot should not depend on this one's other files.
	Shared bool
}

// reply is one message to the client. The last has Declined or Exit.
type reply struct {
	Pid      int
	Declined string
	Exit     *proc.Exit
	// Reused says that the snapshot was there before the request.
	Reused bool
}
