package doctor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/docker/go-units"

	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/machine"
	"github.com/kernkiln/kernkiln/internal/sched"
	"github.com/kernkiln/kernkiln/internal/snapshot"
	"github.com/kernkiln/kernkiln/internal/store"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

func checkSettings(_ context.Context, s setup) Finding {
	var set, ignored []string
	known := map[string]bool{}
	for _, value := range s.Config.Values {
		if known[value.Variable()] = true; value.Origin != "default" {
			set = append(set, value.Key)
		}
		if value.Ignored != "" {
			ignored = append(ignored, value.Key)
		}
	}
	if len(ignored) > 0 {
		return found(Wrong, "%s sets %s, which a project may not set; use a variable or your own settings file", s.Config.ProjectFile, strings.Join(ignored, ", "))
	}
	for _, assignment := range os.Environ() {
		if name, _, _ := strings.Cut(assignment, "="); strings.HasPrefix(name, "KERNKILN_") && !known[name] {
			set = append(set, name+" (which is no setting)")
		}
	}
	if len(set) == 0 {
		return found(OK, "all are defaults")
	}
	return found(OK, "set: %s", strings.Join(set, ", "))
}

var companions = []string{companion.Front, companion.Engine, "kernkiln-rtc"}

func checkPrograms(context.Context, setup) Finding {
	dir := ""
	for _, name := range companions {
		path, err := companion.Path(name)
		if err != nil {
			return found(Wrong, "%v", err)
		}
		dir = filepath.Dir(path)
	}
	return found(OK, "%s, in %s", strings.Join(companions, ", "), dir)
}

func size(bytes int64) string { return units.HumanSizeWithPrecision(float64(bytes), 3) }

func checkCache(_ context.Context, s setup) Finding {
	work, err := workdir.New(s.Config.Dir)
	if err == nil {
		work.Remove()
		err = work.CacheError
	}
	items := store.Open(s.Config.Dir, s.Config.MaxSize)
	if err == nil {
		id := digest.NewKey("doctor").Sum()
		items.Put(id, id[:])
		if _, readable := items.Get(id); !readable {
			err = errors.New("an item that was just saved cannot be read")
		}
		if failure := items.Close(); failure != nil {
			err = failure
		}
	}
	if err != nil {
		return found(Wrong, "results cannot be saved: %v; set KERNKILN_DIR to a directory of your own", err)
	}
	return found(OK, "%s holds %s of %s", s.Config.Dir, size(items.Usage().Bytes), size(s.Config.MaxSize))
}

func checkJobs(_ context.Context, s setup) Finding {
	memory := size(machine.ReadMemory().Available)
	named, usable := sched.Jobserver(os.Getenv("MAKEFLAGS"))
	switch {
	case usable && s.Config.Jobs > 0:
		return found(OK, "the jobserver %s and at most %d stages at once, in %s of free memory", named, s.Config.Jobs, memory)
	case usable:
		return found(OK, "the jobserver %s says how many stages run at once, in %s of free memory", named, memory)
	case named != "":
		return found(Off, "MAKEFLAGS names the jobserver %s, which is not open here, so %d stages run at once; start the recipe with +, or use make 4.4 or later", named, sched.Jobs(s.Config.Jobs))
	}
	return found(OK, "no jobserver; %d stages at once, in %s of free memory", sched.Jobs(s.Config.Jobs), memory)
}

func checkBackground(_ context.Context, s setup) Finding {
	switch {
	case runtime.GOOS != "linux":
		return found(Off, "background processes need Linux")
	case !s.Config.Incremental:
		return found(Off, "KERNKILN_INCREMENTAL is 0")
	case s.Config.ResidentIdle == 0:
		return found(Off, "KERNKILN_RESIDENT_IDLE is 0")
	case s.Config.Dir == "":
		return found(Off, "there is no cache directory")
	}
	return found(OK, "they precompile headers that recur, and leave after %s without work", s.Config.ResidentIdle)
}

func checkSnapshots(context.Context, setup) Finding {
	if err := snapshot.Check(); err != nil {
		return found(Off, "%v; compiles after an edit are slower, and give the same output", err)
	}
	return found(OK, "front ends can be held and forked")
}
