package driver

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kernkiln/kernkiln/internal/atomicfile"
	"github.com/kernkiln/kernkiln/internal/cmdline"
	"github.com/kernkiln/kernkiln/internal/plan"
	"github.com/kernkiln/kernkiln/internal/proc"
	"github.com/kernkiln/kernkiln/internal/workdir"
)

// reasonHPC counts the calls of nvc++, nvc and nvfortran, which are never staged or cached.
const reasonHPC = "hpc-compiler"

// longDir is where a directory becomes a suspect. nvc++ 23.1 mangles the source's directory into
// symbols, and fails from about 175 characters on; the rest of the symbol takes a share.
const longDir = 100

func (d *driver) declineHPC(context.Context) (int, error) {
	return 0, plan.Unsupportedf(reasonHPC, "%s runs as one call", filepath.Base(d.Call.Compiler))
}

type runner func(words []string, stdout, stderr io.Writer) (proc.Result, error)

// compileHPC gives a compile that fails in a long directory a second try, through a short link.
// The first try's messages are held back until it is known which try counts.
func (d *driver) compileHPC(run runner) (int, error) {
	sources := sourcesInLongDirs(d.Call.Words)
	if len(sources) == 0 {
		result, err := run(d.Call.Words, os.Stdout, os.Stderr)
		return result.Status, err
	}
	var stdout, stderr bytes.Buffer
	result, err := run(d.Call.Words, &stdout, &stderr)
	if err == nil && result.Status != 0 && result.Ended == 0 {
		if cured, err := d.retryThroughLinks(run, sources); cured {
			return 0, err
		}
	}
	d.Console.Print(stdout.String(), stderr.String())
	return result.Status, err
}

var hpcSourceExtensions = strings.Fields(".c .cc .cp .cpp .cxx .c++ .cu .f .for .fpp .ftn .f90 .f95 .f03 .f08 .cuf")

// sourcesInLongDirs returns indexes into words.
func sourcesInLongDirs(words []string) (indexes []int) {
	for i, word := range words {
		isValue := i > 0 && slices.Contains([]string{"-o", "-include", "-MF", "-MT", "-MQ"}, words[i-1])
		if isValue || strings.HasPrefix(word, "-") || !slices.Contains(hpcSourceExtensions, strings.ToLower(filepath.Ext(word))) {
			continue
		}
		if spelled, real := directoriesOf(word); real != "" && max(len(spelled), len(real)) > longDir {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// directoriesOf returns a file's absolute directory as it is spelled, and without links.
func directoriesOf(file string) (spelled, real string) {
	if spelled, _ = filepath.Split(file); !filepath.IsAbs(spelled) {
		cwd, _ := os.Getwd()
		spelled = cwd + string(filepath.Separator) + spelled
	}
	real, _ = filepath.EvalSymlinks(spelled)
	return spelled, real
}

var makeEscapes = strings.NewReplacer(" ", `\ `, "#", `\#`, "$", "$$")

func (d *driver) retryThroughLinks(run runner, sources []int) (cured bool, err error) {
	place := d.Work
	if len(place.Path) > longDir*3/4 {
		if place, err = workdir.New(""); err != nil {
			return false, err
		}
		defer place.Remove()
	}
	words, longest := slices.Clone(d.Call.Words), 0
	var inText, inRules []string
	for _, i := range sources {
		spelled, real := directoriesOf(words[i])
		link := filepath.Join(place.Path, "source"+strconv.Itoa(i))
		if err := os.Symlink(real, link); err != nil {
			return false, err
		}
		dir, name := filepath.Split(words[i])
		words[i], longest = link+"/"+name, max(longest, len(filepath.Clean(spelled)), len(real))
		inText, inRules = append(inText, link+"/", dir), append(inRules, link+"/", makeEscapes.Replace(dir))
	}
	var stdout, stderr bytes.Buffer
	if result, err := run(words, &stdout, &stderr); err != nil || result.Status != 0 {
		return false, err
	}
	text, rules := strings.NewReplacer(inText...), strings.NewReplacer(inRules...)
	d.Console.Print(text.Replace(stdout.String()), text.Replace(stderr.String()))
	d.Console.Say(fmt.Sprintf("kernkiln: %s: %s failed with this source in a directory of %d characters, so it was compiled through a short alias of that path.",
		d.Call.Words[sources[0]], filepath.Base(d.Call.Compiler), longest))
	for _, path := range possibleDependencyFiles(d.Call.Words, sources) {
		if data, err := os.ReadFile(path); err == nil && bytes.Contains(data, []byte(place.Path)) {
			if err := atomicfile.Write(path, []byte(rules.Replace(string(data))), 0o666); err != nil {
				return true, err
			}
		}
	}
	return true, nil
}

// possibleDependencyFiles may name too many: only one that mentions a link is rewritten.
func possibleDependencyFiles(words []string, sources []int) (paths []string) {
	for _, i := range sources {
		paths = append(paths, cmdline.Stem(words[i])+".d")
	}
	for i, word := range words {
		for _, option := range []string{"-MF", "-MD=", "-MMD=", "-Wp,-MD,", "-Wp,-MMD,", "-o"} {
			value, ok := strings.CutPrefix(word, option)
			if ok && value == "" && i+1 < len(words) {
				value = words[i+1]
			}
			if ok && option == "-o" {
				value = strings.TrimSuffix(value, filepath.Ext(value)) + ".d"
			}
			if info, err := os.Stat(value); ok && err == nil && info.Mode().IsRegular() {
				paths = append(paths, value)
			}
		}
	}
	return paths
}
