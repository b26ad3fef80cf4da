package fatbin

import (
	"bytes"
	"testing"
)

// ptxas writes the length of the marks in 16 bits, and so keeps only 3 of 8195.
func TestSpillsWhoseMarksWrappedAreUnknown(t *testing.T) {
	store := make([]byte, instructionSize)
	le.PutUint16(store, opStoreLocal)
	store[9] = 4 << 1 // 32 bits wide
	for stores, want := range map[int]int64{3: 12, 8195: Unknown} {
		text := bytes.Repeat(store, stores)
		code := kernelCode{text: text, section: text, toolkit: 132}
		for i := range uint32(3) {
			code.marks = le.AppendUint32(le.AppendUint32(code.marks, annotationSpill), i*instructionSize)
		}
		if got, _ := code.spills(64, Arch{Number: 90}); got != want {
			t.Errorf("%d stores: %d bytes, want %d", stores, got, want)
		}
	}
}
