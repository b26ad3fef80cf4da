package sched

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

const (
	pollForExpected = 3 * time.Millisecond
	pollForToken    = 15 * time.Millisecond
	pollForMemory   = 30 * time.Millisecond
	// A seat that is given up rings the bell. Only a killed call's must be looked for.
	pollForSeat = 50 * time.Millisecond
)

// table is a directory of numbered files. A running stage holds the lock of one, and writes in it what it expects to use.
type table struct {
	dir  string
	jobs int
	// own counts this call's stages, which bounds them even where locks do not work.
	own atomic.Int32
	// byCores says that the cores are the limit.
	byCores   bool
	namespace string
}

// Jobs is how many stages run at once without a jobserver: the setting, else the cores.
func Jobs(setting int) int {
	return cmp.Or(setting, min(runtime.NumCPU(), runtime.GOMAXPROCS(0))) // the latter follows a cgroup's quota
}

func newTable(dir string, jobs int, jobserver bool) *table {
	if jobs == 0 && jobserver {
		jobs = math.MaxInt32
	}
	_ = os.MkdirAll(dir, 0o700) // without it, only this call is counted
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return &table{dir: dir, jobs: Jobs(jobs), byCores: jobs == 0, namespace: "in-" + namespace}
}

func (t *table) bell() string { return filepath.Join(t.dir, "bell") }

// turn is the right to be admitted next.
type turn struct {
	lock          *flock.Flock
	stopListening func()
}

// enter passes two gates. A call that has just left cannot take the inner one again
// before the call that was waiting for it, because that call holds the outer.
func (t *table) enter() *turn {
	outer, inner := flock.New(filepath.Join(t.dir, "queue")), flock.New(filepath.Join(t.dir, "turnstile"))
	_, _ = outer.Lock(), inner.Lock()
	outer.Close()
	return &turn{inner, func() {}}
}

func (t *turn) leave() {
	t.stopListening()
	t.lock.Close()
}

// admit seats a request and ends the turn, or says how long to wait. It leaves room for the stages ahead.
func (t *table) admit(turn *turn, request Request, ahead int) (*seat, time.Duration) {
	jobs := t.jobs
	if request.Crowding != nil && t.byCores && jobs > 1 && int(t.own.Load()) == jobs && request.Crowding() {
		jobs++
	}
	if int(t.own.Load()) >= jobs {
		return nil, time.Second // a release wakes the scheduler
	}
	free, busy := t.survey()
	running := max(len(busy), int(t.own.Load()))
	wait := time.Duration(0)
	if running >= jobs {
		wait = pollForSeat
	} else if running+ahead >= jobs {
		wait = pollForExpected
	} else if running > 0 && (request.Alone || !t.fits(request.Memory, busy)) {
		wait = pollForMemory
	}
	if wait > 0 {
		free.Close()
		return nil, wait
	}
	t.own.Add(1)
	s := &seat{table: t, lock: free, occupant: occupant{request.Memory, 0, t.namespace, time.Now().UnixNano()}}
	s.publish(s.occupant)
	if request.Alone {
		s.turn = turn
	} else {
		turn.leave()
	}
	return s, 0
}

// survey locks one free seat, and returns the paths of those that are taken.
func (t *table) survey() (free *flock.Flock, busy []string) {
	for i := 0; ; i++ {
		path := filepath.Join(t.dir, strconv.Itoa(i))
		if _, err := os.Stat(path); err != nil && free != nil {
			return free, busy
		}
		lock := flock.New(path)
		switch locked, err := lock.TryLock(); {
		case free == nil && (locked || err != nil):
			free = lock
		case !locked && err == nil:
			busy = append(busy, path)
		default:
			lock.Close()
		}
	}
}
