package trace

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kernkiln/kernkiln/internal/journal"
)

// LastCompile returns the record of the last call that wrote the path, else of the last that read it.
// An empty path stands for any.
func LastCompile(records journal.Journal, path string) (*journal.Record, error) {
	_, name := filepath.Split(path)
	wanted := resolvedFrom(".", path)
	var asSource *journal.Record // an object is also the input of a later link
	for record := range records.Mentioning(name) {
		names := func(other string) bool {
			return filepath.Base(other) == name && resolvedFrom(record.Dir, other) == wanted
		}
		if path == "" && record.Reason != "query" || slices.ContainsFunc(record.Outputs, names) {
			return record, nil
		} else if asSource == nil && slices.ContainsFunc(record.Sources, names) {
			asSource = record
		}
	}
	if asSource != nil {
		return asSource, nil
	}
	if path == "" {
		return nil, errors.New("no compile is on record")
	}
	return nil, fmt.Errorf("no compile of %s is on record", path)
}

// resolvedFrom follows links in the directory only, since the file itself may be gone.
func resolvedFrom(dir, path string) string {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(dir, path))
	}
	if real, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(real, filepath.Base(path))
	}
	return filepath.Clean(path)
}

// WriteWhy says which stages a call ran, and what made each run.
func WriteWhy(out io.Writer, record *journal.Record) error {
	took := record.Wall.Round(time.Millisecond)
	fmt.Fprintf(out, "%s from %s, at %s: ", strings.Join(record.Outputs, " "), strings.Join(record.Sources, " "), record.Start.Local().Format(time.DateTime))
	switch record.Outcome {
	case journal.Hit:
		fmt.Fprintf(out, "a hit, in %s. Nothing had changed, and no stage ran.\n", took)
		if slices.ContainsFunc(record.Stages, func(s journal.Stage) bool { return s.Origin == journal.Remote }) {
			fmt.Fprintln(out, "The result came from the remote cache.")
		}
		return nil
	case journal.Fallback:
		fmt.Fprintf(out, "passed to the plain compiler, which took %s.\nReason: %s (%s)\n", took, record.Reason, record.Detail)
		return nil
	case journal.Failed:
		fmt.Fprintf(out, "failed with status %d, in %s.\n", record.Status, took)
	default:
		fmt.Fprintf(out, "built in %s.\n", took)
	}
	for _, change := range record.Changes {
		fmt.Fprintf(out, "Since its last compile: %s\n", change)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, stage := range record.Stages {
		name := strings.TrimSpace(stage.Kind + " " + stage.Arch)
		if len(record.Sources) > 1 && stage.Source >= 0 && stage.Source < len(record.Sources) {
			name = record.Sources[stage.Source] + ": " + name
		}
		if stage.Origin == journal.Remote && stage.Wall > 0 {
			fmt.Fprintf(table, "  %s\tremote\t%s (on a worker)\t%s\n", name, stage.Wall.Round(time.Millisecond), stage.Why)
			continue
		} else if stage.Origin != journal.Ran {
			fmt.Fprintf(table, "  %s\t%s\t\t\n", name, stage.Origin)
			continue
		}
		how := stage.Wall.Round(time.Millisecond).String()
		if stage.Shortcut != "" {
			how += " (" + stage.Shortcut + ")"
		}
		fmt.Fprintf(table, "  %s\tran\t%s\t%s\n", name, how, stage.Why)
	}
	if record.RemoteTrouble != "" {
		fmt.Fprintf(table, "\nThe remote server: %s.\n", record.RemoteTrouble)
	}
	if record.NotStored != "" {
		fmt.Fprintf(table, "\nThe same command will not be a whole-call hit: %s.\n", record.NotStored)
	}
	return table.Flush()
}
