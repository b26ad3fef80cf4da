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
		for _, t := range chosen {
			s, err := newSession(t, nvcc, source, scratch)
			if err != nil {
				return err
			}
			for _, scenario := range wanted {
				m, err := s.measure(scenario)
				if err != nil {
					s.stop()
					return fmt.Errorf("%s, %s, %s: %w", t.name, s.file, scenario.name, err)
				}
				log.Printf("%-12s %-9s %-34s %s", s.file, t.name, scenario.name, m)
				table[cell{scenario.name, s.file, t.name}] = m
			}
			s.stop()
		}
	}
	table.print(os.Stdout, wanted, sources, chosen)
	return nil
}
