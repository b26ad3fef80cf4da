//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// measurement counts the whole machine, so that servers and resident processes are included.
type measurement struct {
	wall, cpu time.Duration
	peak      int64
}

func (m measurement) String() string {
	return fmt.Sprintf("%s, CPU %s, %d MB", seconds(m.wall), seconds(m.cpu), m.peak/1e6)
}

func seconds(d time.Duration) string {
	if d < quick {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// quick is the time under which a run is too short for the machine's counters, and is repeated more.
const quick = 100 * time.Millisecond

func (s *session) hasEnough(all []measurement) bool {
	wanted := *peerRuns
	if s.launcher == "kernkiln" {
		wanted = *runs
	}
	return len(all) >= wanted && (all[0].wall >= quick || len(all) >= *hitRuns)
}

func median(all []measurement) measurement {
	return slices.SortedFunc(slices.Values(all), func(a, b measurement) int { return cmp.Compare(a.wall, b.wall) })[len(all)/2]
}

// measure makes one more run. What its tool keeps in memory between runs counts towards its peak, and no other tool's.
func (s *session) measure(sc scenario, earlier []measurement) (measurement, error) {
	rest := settle
	if len(earlier) > 0 && earlier[0].wall < quick {
		rest = func() {}
	}
	s.baseline = memoryInUse() - s.standing
	commands, err := sc.prepare(s)
	if err != nil {
		return measurement{}, err
	}
	rest()
	m, err := s.time(commands)
	rest()
	s.standing = max(0, memoryInUse()-s.baseline)
	return m, err
}

func (s *session) time(commands []*exec.Cmd) (measurement, error) {
	done, peak := make(chan struct{}), make(chan int64)
	go func() {
		highest := s.baseline
		for {
			select {
			case <-done:
				peak <- highest - s.baseline
				return
			case <-time.After(25 * time.Millisecond):
				highest = max(highest, memoryInUse())
			}
		}
	}()
	busy, start := busyTime(), time.Now()
	err := runAll(2, commands...)
	m := measurement{wall: time.Since(start), cpu: busyTime() - busy}
	close(done)
	if m.peak = <-peak; m.wall < quick && err == nil {
		state := commands[0].ProcessState
		m.cpu, m.peak = state.UserTime()+state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss<<10
	}
	return m, err
}

func runAll(atOnce int, commands ...*exec.Cmd) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, cmd := range commands {
		cmd.Stderr = os.Stderr
		group.Go(cmd.Run)
	}
	return group.Wait()
}

// settle waits for background work to end, as it would while a person reads the last result.
func settle() {
	const window = 100 * time.Millisecond
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		before := busyTime()
		if time.Sleep(window); busyTime()-before <= window/5 {
			return
		}
	}
}

// numbers returns those on the line of a file under /proc that starts with label.
func numbers(path, label string) []int64 {
	text, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), label)
	line, _, _ := strings.Cut(rest, "\n")
	values := make([]int64, 10)
	for i, word := range strings.Fields(line) {
		values[i], _ = strconv.ParseInt(word, 10, 64)
	}
	return values
}

func busyTime() time.Duration {
	ticks := numbers("/proc/stat", "cpu ") // user, nice, system
	return time.Duration(ticks[0]+ticks[1]+ticks[2]) * 10 * time.Millisecond
}

func memoryInUse() int64 { return numbers("/proc/meminfo", "AnonPages:")[0] << 10 }
