package preamble

import (
	"maps"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/digest"
	"github.com/kernkiln/kernkiln/internal/inputs"
)

// State is what a head may have left in the preprocessor, apart from macros.
type State struct {
	// Once has the digests of the headers with #pragma once, which the body's run would read again.
	Once             []digest.Digest
	Pushed, Poisoned []string
	PopsInCode       bool
}

// StateOf adds the head's headers and other texts to the state of a shorter head. It fails if theirs cannot be restored.
func (s *Source) StateOf(before State, headers map[string]*inputs.Source, texts ...*inputs.Source) (State, bool) {
	state := State{slices.Clone(before.Once), slices.Clone(before.Pushed), slices.Clone(before.Poisoned), before.PopsInCode}
	for path, header := range headers {
		if header.IncludeNext && strings.Contains(s.Head, `"`+path+`"`) {
			return state, false // it goes on from where its file was found, which was by another way
		}
	}
	for _, source := range append(slices.Collect(maps.Values(headers)), texts...) {
		if source.Stateful {
			return state, false
		}
		if source.Once {
			state.Once = append(state.Once, source.Digest)
		}
		state.Pushed, state.Poisoned = append(state.Pushed, source.Pushed...), append(state.Poisoned, source.Poisoned...)
		state.PopsInCode = state.PopsInCode || source.PopsInCode
	}
	state.Pushed = slices.Compact(slices.Sorted(slices.Values(state.Pushed)))
	state.Poisoned = slices.Compact(slices.Sorted(slices.Values(state.Poisoned)))
	return state, true
}

// Allows reports whether a run of the body alone, which read these files, gave what a whole run would.
func (s *Source) Allows(state State, files map[string]*inputs.Source) bool {
	for path, file := range files {
		if file.Stateful || file.Once && slices.Contains(state.Once, file.Digest) || file.IncludeNext && strings.Contains(string(s.body), `"`+path+`"`) {
			return false
		}
	}
	return true
}
