package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// Comparison is how two commands differ, what matters most first.
type Comparison struct {
	Summary     string       `json:"summary"`
	Differences []Difference `json:"differences"`
	Folded      []Folded     `json:"folded"`
	First       *Explanation `json:"first"`
	Second      *Explanation `json:"second"`
}

// Difference is one setting in both commands. A side that lacks it is empty.
type Difference struct {
	Topic  string `json:"topic"`
	What   string `json:"what"`
	First  string `json:"first"`
	Second string `json:"second"`
}

// Folded is a list, such as the include paths, that is long and seldom the cause.
type Folded struct {
	What       string   `json:"what"`
	Shared     int      `json:"shared"`
	OnlyFirst  []string `json:"only_first"`
	OnlySecond []string `json:"only_second"`
	// Reordered says that the shared items come in another order, where the order counts.
	Reordered bool `json:"reordered"`
}

// The topics, in the order of their weight.
const (
	builtTopic  = "What is built"
	deviceTopic = "Device code"
	sourceTopic = "Language"
	hostTopic   = "Host code and linking"
	otherTopic  = "Other options"
	idleTopic   = "Options with no effect"
)

var topics = []string{builtTopic, deviceTopic, sourceTopic, hostTopic, otherTopic, idleTopic}

// meanings has the options whose difference shows in the output. Others are listed by name.
var meanings = map[string]struct{ topic, what string }{
	"keep":                       {builtTopic, "intermediate files"},
	"relocatable-device-code":    {deviceTopic, "relocatable code"},
	"dlink-time-opt":             {deviceTopic, "link-time optimization"},
	"device-debug":               {deviceTopic, "debugging, unoptimized"},
	"dopt":                       {deviceTopic, "optimization under -G"},
	"generate-line-info":         {deviceTopic, "line numbers"},
	"use_fast_math":              {deviceTopic, "fast math"},
	"ftz":                        {deviceTopic, "denormals flushed"},
	"prec-div":                   {deviceTopic, "exact division"},
	"prec-sqrt":                  {deviceTopic, "exact square root"},
	"fmad":                       {deviceTopic, "fused multiply-add"},
	"maxrregcount":               {deviceTopic, "register limit"},
	"ptxas-options":              {deviceTopic, "ptxas's options"},
	"cicc-options":               {deviceTopic, "cicc's options"},
	"Ofast-compile":              {deviceTopic, "fast compile"},
	"restrict":                   {deviceTopic, "restrict pointers"},
	"extra-device-vectorization": {deviceTopic, "vectorization"},
	"x":                          {sourceTopic, "language"},
	"std":                        {sourceTopic, "C++ standard"},
	"pre-include":                {sourceTopic, "forced headers"},
	"extended-lambda":            {sourceTopic, "extended lambdas"},
	"expt-relaxed-constexpr":     {sourceTopic, "relaxed constexpr"},
	"default-stream":             {sourceTopic, "default stream"},
	"compiler-bindir":            {hostTopic, "host compiler"},
	"machine":                    {hostTopic, "address size"},
	"optimize":                   {hostTopic, "optimization"},
	"debug":                      {hostTopic, "debug information"},
	"compiler-options":           {hostTopic, "host compiler's options"},
	"linker-options":             {hostTopic, "linker's options"},
	"library":                    {hostTopic, "libraries"},
	"cudart":                     {hostTopic, "CUDA runtime"},
}

var (
	synonyms = map[string]string{"lto": "dlink-time-opt", "save-temps": "keep", "expt-extended-lambda": "extended-lambda", "device-c": "relocatable-device-code", "m64": "machine"}
	// defaults are the values that say the same as leaving the option out.
	defaults = map[string]string{"relocatable-device-code": "false", "machine": "64", "cudart": "static", "default-stream": "legacy"}
	// comparedApart are covered by the summary, the GPUs or the folded lists.
	comparedApart = slices.Concat(phaseOptions, archOptions, []string{"output-file", "define-macro", "undefine-macro", "include-path", "system-include", "library-path"})
)

// setting is an option's meaning in one command, whatever its spelling.
type setting struct {
	values []string
	shown  string
	idle   bool
}

func (e *Explanation) settings() map[string]setting {
	idle := map[int]bool{}
	for _, finding := range e.Findings {
		for _, i := range finding.args {
			idle[i] = true
		}
	}
	settings := map[string]setting{}
	for i, arg := range e.command.Args {
		if arg.IsInput() || arg.Is(comparedApart...) {
			continue
		}
		if arg.Option == nil { // nvcc forwards it, or refuses the command
			arg.Option, arg.Value = cmdline.Lookup("-Xcompiler"), arg.Words[0]
		}
		long := cmp.Or(synonyms[arg.Option.Long], arg.Option.Long)
		s := setting{values: []string{cmp.Or(arg.Value, "true")}, shown: spelled(arg.Words...), idle: idle[i]}
		if arg.Option.Form == cmdline.List {
			s.values, s.shown = settings[long].values, ""
			for _, item := range cmdline.SplitList(arg.Value) {
				s.values = append(s.values, strings.Fields(strings.Trim(item, `"`))...)
			}
		}
		if settings[long] = s; arg.Is("m64") || arg.Value != "" && defaults[long] == arg.Value {
			delete(settings, long)
		}
	}
	return settings
}

// Compare finds the differences between two commands.
func Compare(first, second *Explanation) *Comparison {
	c := &Comparison{First: first, Second: second, Differences: []Difference{}, Folded: []Folded{}}
	c.Summary = fmt.Sprintf("The first %s; the second %s.", first.Summary, second.Summary)
	if first.Summary == second.Summary {
		c.Summary = "Each " + first.Summary + "."
	}
	c.differ(builtTopic, "stops at", (*Explanation).stop)
	if first.Targets.String() != second.Targets.String() {
		c.differ(builtTopic, "GPU code", func(e *Explanation) string { return e.Targets.String() })
	}
	if !slices.Equal(first.Inputs, second.Inputs) {
		c.addLists(builtTopic, "inputs", first.Inputs, second.Inputs)
	}
	c.differ(builtTopic, "compiler", func(e *Explanation) string { return e.invocation.Program })
	c.compareSettings()
	c.compareMacros()
	for _, list := range []struct{ what, long string }{{"include paths", "include-path"}, {"system include paths", "system-include"}, {"library paths", "library-path"}} {
		c.fold(list.what, first.paths(list.long), second.paths(list.long), true)
	}
	slices.SortStableFunc(c.Differences, func(a, b Difference) int { return slices.Index(topics, a.Topic) - slices.Index(topics, b.Topic) })
	return c
}

// stop is the same for every spelling of one phase.
func (e *Explanation) stop() string {
	if e.stopsAt(objectPhases...) {
		return "--compile"
	}
	return "--" + e.phase
}

func (c *Comparison) differ(topic, what string, of func(*Explanation) string) {
	if first, second := of(c.First), of(c.Second); first != second {
		c.Differences = append(c.Differences, Difference{topic, what, first, second})
	}
}

func (c *Comparison) compareSettings() {
	first, second := c.First.settings(), c.Second.settings()
	for i := range cmdline.Options {
		long := cmdline.Options[i].Long
		a, inFirst := first[long]
		b, inSecond := second[long]
		if slices.Equal(a.values, b.values) {
			continue
		}
		topic, what := cmp.Or(meanings[long].topic, otherTopic), cmp.Or(meanings[long].what, "--"+long)
		if (a.idle || !inFirst) && (b.idle || !inSecond) {
			topic = idleTopic
		}
		if cmdline.Options[i].Form == cmdline.List {
			c.addLists(topic, what, a.values, b.values)
		} else {
			c.Differences = append(c.Differences, Difference{topic, what, a.shown, b.shown})
		}
	}
}

// addLists shows only the items that the other side lacks, unless the order is all that differs.
func (c *Comparison) addLists(topic, what string, first, second []string) {
	onlyFirst, onlySecond := without(first, second), without(second, first)
	if len(onlyFirst)+len(onlySecond) == 0 {
		what, onlyFirst, onlySecond = what+", reordered", first, second
	}
	c.Differences = append(c.Differences, Difference{topic, what, spelled(onlyFirst...), spelled(onlySecond...)})
}

// compareMacros shows those that both define differently, and NDEBUG, which removes every assert. It folds the rest.
func (c *Comparison) compareMacros() {
	first, second := c.First.macros(), c.Second.macros()
	names := slices.Sorted(maps.Keys(first))
	if _, defined := first["NDEBUG"]; !defined {
		names = append(names, "NDEBUG")
	}
	define := func(macros map[string]string, name string) string {
		if value, defined := macros[name]; defined {
			return strings.TrimSuffix("-D"+name+"="+value, "=1")
		}
		return ""
	}
	for _, name := range names {
		if a, b := define(first, name), define(second, name); a != b && (a != "" && b != "" || name == "NDEBUG") {
			c.Differences = append(c.Differences, Difference{sourceTopic, name, a, b})
			delete(first, name)
			delete(second, name)
		}
	}
	flags := func(e *Explanation, macros map[string]string) (flags []string) {
		for _, name := range slices.Sorted(maps.Keys(macros)) {
			flags = append(flags, define(macros, name))
		}
		for _, name := range distinct(e.items("undefine-macro")) {
			flags = append(flags, "-U"+name)
		}
		return flags
	}
	c.fold("defines", flags(c.First, first), flags(c.Second, second), false)
}

// paths returns a search path with one spelling for each directory.
func (e *Explanation) paths(long string) []string {
	paths := e.items(long)
	for i, path := range paths {
		if path = strings.Trim(path, `"`); e.invocation.Windows {
			path = strings.ReplaceAll(path, "/", `\`)
		}
		paths[i] = cmp.Or(strings.TrimRight(path, `/\`), path)
	}
	return distinct(paths)
}

func (c *Comparison) fold(what string, first, second []string, ordered bool) {
	f := Folded{What: what, OnlyFirst: without(first, second), OnlySecond: without(second, first)}
	shared := without(first, f.OnlyFirst)
	f.Shared, f.Reordered = len(shared), ordered && !slices.Equal(shared, without(second, f.OnlySecond))
	if f.Reordered || len(f.OnlyFirst)+len(f.OnlySecond) > 0 {
		c.Folded = append(c.Folded, f)
	}
}

func without(items, unwanted []string) []string {
	skip := make(map[string]bool, len(unwanted))
	for _, item := range unwanted {
		skip[item] = true
	}
	return slices.DeleteFunc(append([]string{}, items...), func(item string) bool { return skip[item] })
}
