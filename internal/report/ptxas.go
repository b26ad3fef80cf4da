package report

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/fatbin"
)

// Usage is what `ptxas -v` prints about one kernel.
type Usage struct {
	Mangled                        string
	Arch                           fatbin.Arch
	Registers, Smem                int64
	Frame, SpillStores, SpillLoads int64
}

var (
	entryLine      = regexp.MustCompile(`Compiling entry function '([^']+)' for '(sm_\w+)'`)
	propertiesLine = regexp.MustCompile(`Function properties for (\S+)`)
	frameLine      = regexp.MustCompile(`(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads`)
	usedLine       = regexp.MustCompile(`Used (\d+) registers(?:.*?(\d+) bytes smem)?`)
)

// ReadPtxas is ParsePtxas on a saved build log, of which it holds only the lines that matter.
func ReadPtxas(log io.Reader) ([]Usage, error) {
	var kept strings.Builder
	for lines := decoded(log); ; {
		line, err := lines.ReadString('\n')
		if mayBeUsage(line) {
			kept.WriteString(strings.ReplaceAll(line, "\r", "\n"))
		}
		if errors.Is(err, io.EOF) {
			return ParsePtxas(kept.String()), nil
		} else if err != nil {
			return nil, err
		}
	}
}

func mayBeUsage(line string) bool {
	return strings.Contains(line, "unction ") || strings.Contains(line, " bytes stack") || strings.Contains(line, "Used ")
}

// ParsePtxas finds the kernels in the output of `ptxas -v`. Other lines, and text before a line, are passed over.
func ParsePtxas(log string) []Usage {
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64)
		return n
	}
	var usages []Usage
	var usage Usage
	var function string
	var hasFrame bool
	for line := range strings.Lines(log) {
		if match := entryLine.FindStringSubmatch(line); match != nil {
			arch, _ := fatbin.ParseArch(match[2]) // an unknown spelling matches no kernel
			usage, function, hasFrame = Usage{Mangled: match[1], Arch: arch}, "", false
		} else if match := propertiesLine.FindStringSubmatch(line); match != nil {
			function = match[1]
		} else if match := frameLine.FindStringSubmatch(line); match != nil && function != "" && function == usage.Mangled {
			usage.Frame, usage.SpillStores, usage.SpillLoads, hasFrame = number(match[1]), number(match[2]), number(match[3]), true
		} else if match := usedLine.FindStringSubmatch(line); match != nil && hasFrame {
			usage.Registers, usage.Smem = number(match[1]), number(match[2])
			usages, hasFrame = append(usages, usage), false
		}
	}
	return usages
}

// FillSpills takes the unknown spills from the output of `ptxas -v`, and returns how many kernels it settled.
func (r *Report) FillSpills(log string) int { return r.Fill(ParsePtxas(log)) }

// Fill is FillSpills on parsed output. An entry counts only if its frame
// and registers fit the binary, and no other contradicts it.
func (r *Report) Fill(usages []Usage) int {
	type key struct {
		identity string
		arch     int
		frame    int64
	}
	entries := map[key][]Usage{}
	for _, usage := range usages {
		id := key{(&Kernel{Name: Demangle(usage.Mangled)}).Identity(), usage.Arch.Number, usage.Frame}
		entries[id] = append(entries[id], usage)
	}
	filled := 0
	for _, k := range r.Kernels {
		if k.SpillStores != nil {
			continue
		}
		answers := map[[2]int64]bool{}
		for _, usage := range entries[key{k.Identity(), k.Arch.Number, k.Frame}] {
			if usage.Registers <= k.Registers { // device linking can raise the count
				answers[[2]int64{usage.SpillStores, usage.SpillLoads}] = true
			}
		}
		if len(answers) != 1 {
			continue
		}
		for answer := range answers {
			k.SpillStores, k.SpillLoads = &answer[0], &answer[1]
		}
		filled++
	}
	return filled
}
