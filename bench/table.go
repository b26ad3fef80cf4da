//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"
)

type cell struct{ scenario, file, tool string }

type results map[cell]measurement

// ratio is the time of the fastest other tool, divided by kernkiln's.
func (r results) ratio(scenario, file string) float64 {
	fastest := math.Inf(1)
	for c, m := range r {
		if c.scenario == scenario && c.file == file && c.tool != "kernkiln" {
			fastest = min(fastest, m.wall.Seconds())
		}
	}
	return fastest / r[cell{scenario, file, "kernkiln"}].wall.Seconds()
}

func (r results) print(out io.Writer, scenarios []scenario, sources []string, tools []tool) {
	row := func(cells ...string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }
	header := func(cells ...string) {
		row(cells...)
		fmt.Fprintf(out, "|%s\n", strings.Repeat("---|", len(cells)))
	}
	var files, names []string
	for _, source := range sources {
		files = append(files, filepath.Base(source))
	}
	for _, t := range tools {
		names = append(names, t.name)
	}
	header(append(append([]string{"scenario"}, files...), "geometric mean")...)
	for _, s := range scenarios {
		cells, product := []string{s.name}, 1.0
		for _, file := range files {
			cells, product = append(cells, fmt.Sprintf("%.1fx", r.ratio(s.name, file))), product*r.ratio(s.name, file)
		}
		row(append(cells, fmt.Sprintf("**%.2fx**", math.Pow(product, 1/float64(len(files)))))...)
	}
	fmt.Fprintln(out)
	header(append([]string{"scenario", "file"}, names...)...)
	for _, s := range scenarios {
		for _, file := range files {
			cells := []string{s.name, file}
			for _, name := range names {
				cells = append(cells, r[cell{s.name, file, name}].String())
			}
			row(cells...)
		}
	}
}
