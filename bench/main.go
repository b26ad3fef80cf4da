//go:build linux

// Command bench times kernkiln beside nvcc -t0, ccache and sccache, and prints the ratios as Markdown.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

var (
	workloadDir = flag.String("workloads", "bench/workloads", "a directory of .cu files and their header, with the edit marks")
	extraFlags  = flag.String("flags", "", "more flags for nvcc, separated by spaces")
	files       = flag.String("files", "", "only the workloads whose names match this")
	only        = flag.String("scenarios", "", "only the scenarios whose names match this")
	toolNames   = flag.String("tools", "", "only the tools whose names match this")
	runs        = flag.Int("runs", 3, "timed runs of each of kernkiln's compiles; the median is shown")
	peerRuns    = flag.Int("peer-runs", 3, "the same for the other tools, which take most of the time")
	hitRuns     = flag.Int("hit-runs", 40, "timed runs of each compile that takes under 0.1 s")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	scratch, err := os.MkdirTemp("", "kernkiln-bench-")
	if err == nil {
		err = run(scratch)
		os.RemoveAll(scratch)
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func matching[T any](pattern string, all []T, name func(T) string) []T {
	wanted := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !wanted.MatchString(name(item)) })
}

func run(scratch string) error {
	nvcc, err := exec.LookPath("nvcc")
	if err != nil {
		return err
	}
	sources, _ := filepath.Glob(filepath.Join(*workloadDir, "*.cu"))
	if sources = matching(*files, sources, filepath.Base); len(sources) == 0 {
		return fmt.Errorf("%s has no such .cu file", *workloadDir)
	}
	chosen := matching(*toolNames, tools, func(t tool) string { return t.name })
	for _, t := range chosen {
		if _, err := exec.LookPath(t.launcher); t.launcher != "" && err != nil {
			return fmt.Errorf("%w; install it, or leave it out with -tools", err)
		}
	}
	table := results{}
	wanted := matching(*only, scenarios, func(s scenario) string { return s.name })
	for _, source := range sources {
		if err := measureFile(table, chosen, wanted, nvcc, source, scratch); err != nil {
			return err
		}
	}
	table.print(os.Stdout, wanted, sources, chosen)
	return nil
}

// measureFile has the tools take turns, run by run, so that a drift in the machine's speed reaches them alike.
func measureFile(table results, chosen []tool, wanted []scenario, nvcc, source, scratch string) error {
	var sessions []*session
	for _, t := range chosen {
		s, err := newSession(t, nvcc, source, scratch)
		if err != nil {
			return err
		}
		defer s.stop()
		sessions = append(sessions, s)
	}
	for _, sc := range wanted {
		all := map[*session][]measurement{}
		for more := true; more; {
			more = false
			for _, s := range sessions {
				if s.hasEnough(all[s]) {
					continue
				}
				m, err := s.measure(sc, all[s])
				if err != nil {
					return fmt.Errorf("%s, %s, %s: %w", s.name, s.file, sc.name, err)
				}
				all[s], more = append(all[s], m), true
			}
		}
		for _, s := range sessions {
			table[cell{sc.name, s.file, s.name}] = median(all[s])
			log.Printf("%-12s %-9s %-34s %s", s.file, s.name, sc.name, median(all[s]))
		}
	}
	return nil
}
