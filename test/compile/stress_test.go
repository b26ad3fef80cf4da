//go:build linux && stress

package compile

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernkiln/kernkiln/internal/background"
	"github.com/kernkiln/kernkiln/internal/journal"
	"github.com/kernkiln/kernkiln/internal/scripttest"
)

const (
	atOnce   = 32
	variants = 24
	// hang is far above what a call takes behind all the others.
	hang = 10 * time.Minute
)

type stress struct {
	dir, front, nvcc string
	mu               sync.Mutex
	killed           map[string]int
}

func (s *stress) compile(ctx context.Context, cache string, variant int, output string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, hang)
	defer cancel()
	args := []string{s.nvcc, "-cubin", bare, fmt.Sprintf("k%d.cu", variant), "-o", output}
	if variant == 0 {
		args = slices.Concat(args[:1], []string{"-c"}, args[3:])
	}
	cmd := exec.CommandContext(ctx, s.front, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "KERNKILN_DIR="+filepath.Join(s.dir, cache), "KERNKILN_MAX_SIZE=500KB", "KERNKILN_RESIDENT_IDLE=2s", "TMPDIR="+s.dir+"/tmp")
	said, err := cmd.CombinedOutput()
	return said, cmp.Or(ctx.Err(), err)
}

// killOne ends one of this test's own processes: a call, a stage or the resident process.
func (s *stress) killOne(random *rand.Rand) {
	byName := map[string][]int{}
	for _, pid := range processesIn(s.dir) {
		command, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
		kind := "stage"
		if exe, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe"); bytes.Contains(command, []byte(background.Prefix)) {
			kind = "resident"
		} else if strings.HasPrefix(filepath.Base(exe), "kernkiln") {
			kind = filepath.Base(exe)
		}
		byName[kind] = append(byName[kind], pid)
	}
	kind := []string{"kernkiln", "kernkiln-engine", "stage", "stage", "resident"}[random.IntN(5)]
	if pids := byName[kind]; len(pids) > 0 && syscall.Kill(pids[random.IntN(len(pids))], syscall.SIGKILL) == nil {
		s.killed[kind]++
	}
}

// TestStress runs STRESS_COMPILES compiles on a cache that evicts all along, and kills at random.
// A call may fail, but none may hang, no output may be wrong, and nothing may be left.
func TestStress(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("STRESS_COMPILES"), "1000"))
	if err != nil {
		t.Fatal(err)
	}
	s := &stress{dir: t.TempDir(), front: filepath.Join(scripttest.Programs(t), "kernkiln"), nvcc: filepath.Join(scripttest.Toolkit(t), "bin", "nvcc"), killed: map[string]int{}}
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	path := func(name string) string { return filepath.Join(s.dir, name) }
	check(os.Mkdir(path("tmp"), 0o700))
	// The header is long enough to be worth a snapshot.
	var header []byte
	for i := range 6000 {
		header = fmt.Appendf(header, "struct a_structure_with_a_long_name_%d { int first_member, second_member; };\n", i)
	}
	check(os.WriteFile(path("shared.h"), header, 0o600))
	wanted := make([][]byte, variants)
	for i := range wanted {
		check(os.WriteFile(path(fmt.Sprintf("k%d.cu", i)), fmt.Appendf(nil, "#include \"shared.h\"\n__attribute__((global)) void k(int *p) { *p = %d; }\n", i), 0o600))
		if said, err := s.compile(t.Context(), "quiet", i, "out"); err != nil {
			t.Fatalf("%v\n%s", err, said)
		}
		wanted[i], err = os.ReadFile(path("out"))
		check(err)
	}

	var calls errgroup.Group
	var failed atomic.Int64
	calls.SetLimit(atOnce)
	random := rand.New(rand.NewPCG(1, 9))
	for i := range count {
		variant, output, kills, delay := random.IntN(variants), fmt.Sprint("out", i), random.IntN(3) == 0, random.IntN(100)
		calls.Go(func() error {
			said, err := s.compile(t.Context(), "cache", variant, output)
			if kills {
				time.Sleep(time.Duration(delay) * time.Millisecond)
				s.mu.Lock()
				s.killOne(rand.New(rand.NewPCG(2, uint64(i))))
				s.mu.Unlock()
			}
			got, missing := os.ReadFile(path(output))
			switch _, ended := err.(*exec.ExitError); { //nolint:errorlint // it is never wrapped
			case err != nil && !ended:
				return fmt.Errorf("call %d: %w\n%s", i, err, said)
			case (err == nil || missing == nil) && !bytes.Equal(got, wanted[variant]):
				return fmt.Errorf("call %d left a wrong output of %d bytes (%v)\n%s", i, len(got), err, said) //nolint:errorlint // it may be nil
			case err != nil:
				failed.Add(1)
			}
			return nil
		})
	}
	check(calls.Wait())
	stats, kills := journal.Open(path("cache")).Stats(), 0
	for _, n := range s.killed {
		kills += n
	}
	t.Logf("%d calls, %d failed; killed: %v; %d hits; cicc: %+v; fallbacks: %v", count, failed.Load(), s.killed, stats.Hits, *stats.Stages["cicc"], stats.Fallbacks)
	if kills == 0 || int(failed.Load()) > kills {
		t.Errorf("%d calls failed after %d kills", failed.Load(), kills)
	}

	for i := range wanted {
		said, err := s.compile(t.Context(), "cache", i, "out")
		if got, _ := os.ReadFile(path("out")); err != nil || len(said) > 0 || !bytes.Equal(got, wanted[i]) {
			t.Errorf("afterwards, variant %d: %v\n%s", i, err, said)
		}
	}
	if left := awaitTidy(s.dir); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}
