package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
)

// WriteCSV writes one row a kernel. An unknown figure is an empty cell.
func (r *Report) WriteCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	metrics := []*Metric{Registers, Stack, SpillStores, SpillLoads, Smem, Constant, Local, Code, Occupancy}
	row := []string{"name", "mangled", "arch", "file"}
	for _, metric := range metrics {
		row = append(row, metric.Key)
	}
	_ = out.Write(append(row, "occupancy_limit", "block_size", "shared", "frame")) // Error reports a failed write
	for _, k := range r.Kernels {
		row = append(row[:0], textCell(k.Name), textCell(k.Mangled), k.Arch.String(), textCell(k.File))
		for _, metric := range metrics {
			row = append(row, strings.TrimPrefix(metric.Text(k), UnknownMark))
		}
		_ = out.Write(append(row, textCell(k.OccupancyLimit), integer(k.BlockSize), integer(k.Shared), integer(k.Frame)))
	}
	out.Flush()
	return out.Error()
}

// WriteSizesCSV writes one row a group.
func WriteSizesCSV(w io.Writer, by Grouping, sizes []*Size) error {
	return csv.NewWriter(w).WriteAll(sizeRows([]string{string(by), "kernels", "code_bytes", "cubin_bytes", "ptx_bytes", "stored_bytes"}, by, sizes, textCell, integer))
}

func integer(n int64) string { return strconv.FormatInt(n, 10) }

// textCell keeps a spreadsheet from reading a name as a formula.
func textCell(text string) string {
	if text != "" && strings.ContainsAny(text[:1], "=+-@\t\r") {
		return "'" + text
	}
	return text
}
