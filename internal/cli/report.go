package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/report/page"
	"github.com/kernkiln/kernkiln/internal/trace"
)

func init() { register(newReportCommand) }

type reportOptions struct {
	kernelSource
	json, csv, wide, trace bool
	html, sort, by         string
	where                  []string
	top                    int
}

func newReportCommand() *cobra.Command {
	var o reportOptions
	cmd := &cobra.Command{
		Use:   "report [flags] FILE|DIR… | -- nvcc …",
		Short: "Show each kernel's registers, spills, memory, size and occupancy",
		Long: "Show the registers, stack, spills, memory, code size and occupancy of each kernel in objects,\n" +
			"archives, libraries, programs, fatbins, cubins and saved reports, or in every binary under a\n" +
			"directory. After --, run a compile and report on what it writes. Reading needs no toolkit.",
		Example: `  kernkiln report kernel.o
  kernkiln report build --sort registers --top 20
  kernkiln report libfoo.so --arch sm_90 --where 'spills>0'
  kernkiln report libfoo.so --by template
  kernkiln report build --json > baseline.json
  kernkiln report build --html report.html
  kernkiln report -- nvcc -c -arch=sm_90 kernel.cu`,
		RunE: o.run,
	}
	o.addFlags(cmd)
	o.addLogFlag(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.json, "json", false, "write JSON, which diff and check also read")
	flags.BoolVar(&o.csv, "csv", false, "write CSV")
	flags.StringVar(&o.html, "html", "", "write a self-contained page to this `file`.html, or with - to the standard output")
	flags.StringVar(&o.sort, "sort", "name", "order by name, arch, file, or a `figure` such as registers or spills, the worst first")
	flags.StringArrayVar(&o.where, "where", nil, "only kernels that meet this `condition`, such as 'registers>64'")
	flags.IntVar(&o.top, "top", 0, "only the first `N` rows")
	flags.StringVar(&o.by, "by", "", "add up sizes by arch, file or template")
	flags.BoolVar(&o.wide, "wide", false, "do not fit the table to the terminal")
	flags.BoolVar(&o.trace, "trace", false, "with --html, add where the last build's time went")
	cmd.MarkFlagsMutuallyExclusive("json", "csv", "html")
	return cmd
}

func (o *reportOptions) run(cmd *cobra.Command, args []string) error {
	// Flags are checked first: reading may mean a long compile.
	if o.top < 0 {
		return errors.New("--top wants a count above 0")
	}
	if err := checkFileName("--html", o.html, ".html", ".htm"); err != nil {
		return err
	}
	by, err := report.ParseGrouping(cmp.Or(o.by, string(report.ByArch)))
	if err != nil {
		return err
	}
	order, err := report.ParseOrder(o.sort)
	if err != nil {
		return err
	}
	conditions := make([]func(*report.Kernel) bool, len(o.where))
	for i, text := range o.where {
		if conditions[i], err = report.ParseCondition(text); err != nil {
			return err
		}
	}

	r, whyEmpty, err := o.readArgs(cmd, args)
	if err != nil {
		return err
	}
	for i, condition := range conditions {
		if len(r.Kernels) > 0 {
			r.Keep(condition)
			whyEmpty = "none is known to have " + o.where[i]
		}
	}
	if len(r.Kernels) == 0 {
		cmd.PrintErrln("kernkiln: no kernels:", whyEmpty)
	}
	r.SortBy(order)

	width, out := report.TerminalWidth(), cmd.OutOrStdout()
	if o.wide {
		width = 0
	}
	if o.by != "" && !o.json && o.html == "" { // those two always have all the sizes
		sizes := firstRows(r.Sizes(by), o.top)
		if o.csv {
			return report.WriteSizesCSV(out, by, sizes)
		}
		return report.WriteSizesTable(out, by, sizes, width)
	}
	r.Kernels = firstRows(r.Kernels, o.top)
	switch {
	case o.json:
		return r.WriteJSON(out)
	case o.csv:
		return r.WriteCSV(out)
	case o.html != "":
		return o.writePage(cmd, report.Elide(strings.Join(args, " "), 120), r)
	}
	return r.WriteTable(out, width)
}

func firstRows[T any](rows []T, top int) []T {
	return rows[:min(cmp.Or(top, len(rows)), len(rows))]
}

func (o *reportOptions) writePage(cmd *cobra.Command, title string, r *report.Report) error {
	var sections []page.Section
	if o.trace {
		build, err := readBuild(cmd, trace.Selection{Gap: defaultBuildGap})
		if err != nil {
			return err
		}
		section, err := build.Section(build.Summarize(defaultTraceRows))
		if sections = append(sections, section); err != nil {
			return err
		}
	}
	return writeFile(cmd, o.html, func(w io.Writer) error { return page.Write(w, title, r, sections...) })
}

// checkFileName checks the ending of a file to write, since a forgotten name makes the next argument the file to overwrite.
func checkFileName(flag, path string, endings ...string) error {
	if path != "" && path != "-" && !slices.Contains(endings, strings.ToLower(filepath.Ext(path))) {
		return fmt.Errorf("%s would overwrite %q; give it a name that ends in %s", flag, path, endings[0])
	}
	return nil
}

// writeFile takes "-" for the standard output.
func writeFile(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(cmd.OutOrStdout())
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
