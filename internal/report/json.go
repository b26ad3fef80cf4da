package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// FormatVersion goes up when a saved report can no longer be read as before.
const FormatVersion = 1

const outputBuffer = 64 << 10

// WriteJSON writes the report with one kernel a line, so that a baseline under version control has readable diffs.
func (r *Report) WriteJSON(w io.Writer) error {
	out := bufio.NewWriterSize(w, outputBuffer)
	fmt.Fprintf(out, `{"version": %d`, FormatVersion)
	err := errors.Join(WriteList(out, "kernels", r.Kernels), WriteList(out, "images", r.Images))
	for _, by := range []Grouping{ByArch, ByFile, ByTemplate} {
		err = errors.Join(err, WriteList(out, "size_by_"+string(by), r.Sizes(by)))
	}
	_, _ = out.WriteString("}\n")
	return errors.Join(err, out.Flush())
}

// WriteList continues a JSON object with a list that has one item a line. It encodes a batch on each core at a time.
func WriteList[T any](out *bufio.Writer, key string, items []T) error {
	const batchSize = 512
	texts := make([]bytes.Buffer, runtime.GOMAXPROCS(0))
	fmt.Fprintf(out, ",\n%q: [", key)
	skip := len(",")
	for round := range slices.Chunk(items, batchSize*len(texts)) {
		var group errgroup.Group
		for i, batch := range slices.Collect(slices.Chunk(round, batchSize)) {
			group.Go(func() error { return encodeLines(&texts[i], batch) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i := range texts {
			_, _ = out.Write(texts[i].Bytes()[skip:])
			texts[i].Reset()
			skip = 0
		}
	}
	_, _ = out.WriteString("\n]")
	return nil
}

func encodeLines[T any](text *bytes.Buffer, items []T) error {
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false)
	for _, item := range items {
		text.WriteString(",\n  ")
		if err := encoder.Encode(item); err != nil {
			return err
		}
		text.Truncate(text.Len() - len("\n"))
	}
	return nil
}

var errNotJSON = errors.New("not JSON")

func readSaved(path string) (*Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadJSON(file)
}

// decoded takes a byte order mark off text, and reads the UTF-16 that PowerShell's > writes.
func decoded(text io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(transform.NewReader(text, unicode.BOMOverride(transform.Nop)), outputBuffer)
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON(r io.Reader) (*Report, error) {
	in := decoded(r)
	if head, _ := in.Peek(in.Size()); !bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) {
		return nil, errNotJSON
	}
	var saved struct {
		Version int `json:"version"`
		Report
	}
	decoder := json.NewDecoder(in)
	if err := decoder.Decode(&saved); err != nil {
		return nil, fmt.Errorf("the saved report is damaged: %w", err)
	}
	switch {
	case saved.Version > FormatVersion:
		return nil, fmt.Errorf("the saved report has format %d, and this kernkiln reads up to %d", saved.Version, FormatVersion)
	case saved.Version < 1 || saved.Kernels == nil:
		return nil, errors.New(`this JSON is not from "kernkiln report --json": it lacks "version" or "kernels"`)
	case decoder.More():
		return nil, errors.New("more text follows the saved report; give each report its own file")
	case slices.ContainsFunc(saved.Kernels, func(k *Kernel) bool { return k == nil || k.Name == "" || k.Arch.Number == 0 }):
		return nil, errors.New("the saved report is damaged: a kernel has no name or architecture")
	}
	return &saved.Report, nil
}

// UnmarshalJSON keeps a null count of registers from being read as 0, which any budget would pass.
func (k *Kernel) UnmarshalJSON(data []byte) error {
	type Plain Kernel
	fields := struct {
		*Plain
		Registers *int64 `json:"registers"`
	}{(*Plain)(k), &k.Registers}
	if err := json.Unmarshal(data, &fields); err != nil || fields.Registers != nil {
		return err
	}
	return fmt.Errorf("the registers of %s are null", k.Name)
}
