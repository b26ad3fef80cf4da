package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/report/page"
)

func init() { register(newReportCommand) }

// A pageExtension adds to the page of `report --html`. It is given the command, to which it may add
// flags, and returns what makes its sections. Another file appends its own in its init.
type pageExtension func(*cobra.Command) (sections func() ([]page.Section, error))

var pageExtensions []pageExtension

type reportOptions struct {
	kernelSource
	json, csv, wide bool
	html, sort, by  string
	where           []string
	top             int
	sections        []func() ([]page.Section, error)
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
	cmd.MarkFlagsMutuallyExclusive("json", "csv", "html")
	for _, extend := range pageExtensions {
		o.sections = append(o.sections, extend(cmd))
	}
	return cmd
}

func (o *reportOptions) run(cmd *cobra.Command, args []string) error {
	// Flags are checked first: reading may mean a long compile.
	if o.top < 0 {
		return errors.New("--top wants a count above 0")
	}
	if ending := strings.ToLower(filepath.Ext(o.html)); o.html != "" && o.html != "-" && ending != ".html" && ending != ".htm" {
		return fmt.Errorf("--html would overwrite %q; give it the name of the page, ending in .html", o.html)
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

	width, out := o.tableWidth(), cmd.OutOrStdout()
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

// tableWidth is COLUMNS, else the terminal's width, else 0 for no limit.
func (o *reportOptions) tableWidth() int {
	if o.wide {
		return 0
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		return columns
	}
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return max(width, 0)
}

func (o *reportOptions) writePage(cmd *cobra.Command, title string, r *report.Report) error {
	var sections []page.Section
	for _, build := range o.sections {
		more, err := build()
		if err != nil {
			return err
		}
		sections = append(sections, more...)
	}
	if o.html == "-" {
		return page.Write(cmd.OutOrStdout(), title, r, sections...)
	}
	var text bytes.Buffer
	if err := page.Write(&text, title, r, sections...); err != nil {
		return err
	}
	return os.WriteFile(o.html, text.Bytes(), 0o666)
}
