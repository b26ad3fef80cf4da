package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// WriteTable writes one row a kernel, then notes on what the figures leave open.
// It fits width columns; with 0 no name is cut.
func (r *Report) WriteTable(w io.Writer, width int) error {
	if len(r.Kernels) == 0 {
		return nil
	}
	grid := Grid{Rows: [][]string{{"KERNEL", "ARCH", "REGS", "STACK", "SPILLS", "SMEM", "CONST", "LOCAL", "CODE", "OCC", "LIMIT"}}, TextColumns: 1}
	manyFiles := slices.ContainsFunc(r.Kernels, func(k *Kernel) bool { return k.File != r.Kernels[0].File })
	if manyFiles {
		grid.Rows[0], grid.TextColumns = append(grid.Rows[0], "FILE"), 2
	}
	names := DisplayNames(r.Kernels)
	grid.Rows = slices.Grow(grid.Rows, len(r.Kernels))
	for _, k := range r.Kernels {
		spills, occupancy, limit := Spills.Text(k), UnknownMark, ""
		if spills != "0" && spills != UnknownMark {
			spills = SpillStores.Text(k) + "/" + SpillLoads.Text(k)
		}
		if k.Occupancy != nil {
			occupancy = integer(int64(*k.Occupancy+0.5)) + "%"
			if *k.Occupancy < 100 {
				limit = Printable(k.OccupancyLimit)
			}
		}
		row := []string{names[k.Name], k.Arch.String(), integer(k.Registers), Stack.Text(k), spills,
			integer(k.Smem), integer(k.Constant), integer(k.Local), integer(k.CodeBytes), occupancy, limit}
		if manyFiles {
			row = append(row, Printable(k.File))
		}
		grid.Rows = append(grid.Rows, row)
	}
	if err := grid.Write(w, width); err != nil {
		return err
	}
	text := "\n"
	for _, note := range r.Notes() {
		text += wrap(note, width) + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

// DisplayNames maps each kernel's Name to its printable short name, which keeps its parameters if it is overloaded.
func DisplayNames(kernels []*Kernel) map[string]string {
	names, uses := map[string]string{}, map[string]int{}
	for _, k := range kernels {
		if _, seen := names[k.Name]; !seen {
			names[k.Name] = k.ShortName()
			uses[names[k.Name]]++
		}
	}
	for name, short := range names {
		if uses[short] > 1 {
			short = strings.TrimPrefix(name, "void ")
		}
		names[name] = Printable(short)
	}
	return names
}

// Notes says how to read the figures of this report.
func (r *Report) Notes() []string {
	some := func(test func(*Kernel) bool) bool { return slices.ContainsFunc(r.Kernels, test) }
	notes := []string{"Sizes are in bytes, and spills are stores/loads."}
	if i := slices.IndexFunc(r.Kernels, func(k *Kernel) bool { return k.MaxThreads+k.RequiredThreads == 0 }); i >= 0 {
		notes[0] += fmt.Sprintf(" Occupancy is for blocks of %d threads, or a kernel's launch bound.", r.Kernels[i].BlockSize)
	}
	if some(func(k *Kernel) bool { return k.SpillStores == nil }) {
		notes = append(notes, "? under spills: the binary does not record them. `kernkiln report -- nvcc …` asks ptxas.")
	}
	if some(func(k *Kernel) bool { return k.Stack == nil }) {
		notes = append(notes, "? under stack: recursion or a function pointer leaves it open.")
	}
	if some(func(k *Kernel) bool { return k.Occupancy == nil }) {
		notes = append(notes, "? under occupancy: this release does not know the architecture's limits.")
	}
	if some(func(k *Kernel) bool { return k.Relocatable }) {
		notes = append(notes, "Some code is relocatable: device linking adds what its callees use.")
	}
	return notes
}

func wrap(text string, width int) string {
	var lines []string
	for width > 0 && len(text) > width {
		cut := strings.LastIndexByte(text[:width+1], ' ')
		if cut < 0 {
			break
		}
		lines, text = append(lines, text[:cut]), text[cut+1:]
	}
	return strings.Join(append(lines, text), "\n")
}

// WriteSizesTable writes one row a group.
func WriteSizesTable(w io.Writer, by Grouping, sizes []*Size, width int) error {
	headings := []string{strings.ToUpper(string(by)), "KERNELS", "CODE", "CUBINS", "PTX", "STORED"}
	return Grid{Rows: sizeRows(headings, by, sizes, Printable, Bytes)}.Write(w, width)
}

// Bytes writes a size for people.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func sizeRows(headings []string, by Grouping, sizes []*Size, text func(string) string, size func(int64) string) [][]string {
	if by == ByTemplate {
		headings = headings[:3]
	}
	rows := [][]string{headings}
	for _, s := range sizes {
		row := []string{text(s.Name), integer(s.Kernels), size(s.CodeBytes), size(s.CubinBytes), size(s.PTXBytes), size(s.StoredBytes)}
		rows = append(rows, row[:len(headings)])
	}
	return rows
}
