package reduce

import (
	"context"
	"slices"
	"sync"
)

// Search tries smaller and smaller values of S, and keeps those that pass Test.
type Search[S any] struct {
	// Test reports whether a candidate still shows the failure. It is called concurrently.
	Test func(ctx context.Context, candidate S) bool
	// Jobs is how many candidates are tried at once. The result does not depend on it.
	Jobs int
	// Improved, if set, learns each new best value.
	Improved func(best S)
}

// choices are the count things that could be taken from a value. without takes
// those from lo up to hi, and reports false for a candidate not worth a trial.
type choices[S any] struct {
	count   int
	without func(lo, hi int) (S, bool)
}

// sweep takes choices from last to first, since code uses what precedes it. In bulk it
// starts with all at once and then halves; otherwise it takes one at a time.
func (s Search[S]) sweep(ctx context.Context, best S, bulk bool, choose func(S) choices[S]) (_ S, improved bool) {
	offered, size := choose(best), 1
	if bulk {
		size = offered.count
	}
	for ; size > 0; size = min(size, offered.count+1) / 2 {
		for hi := offered.count; hi > 0 && ctx.Err() == nil; {
			var candidates []S
			var starts []int
			for hi > 0 && len(candidates) < max(s.Jobs, 1) {
				lo := max(0, hi-size)
				if candidate, worthIt := offered.without(lo, hi); worthIt {
					candidates, starts = append(candidates, candidate), append(starts, lo)
				}
				hi = lo
			}
			if winner := s.First(ctx, candidates); winner >= 0 {
				best, improved = candidates[winner], true
				if s.Improved != nil {
					s.Improved(best)
				}
				offered = choose(best)
				hi = min(starts[winner], offered.count)
			}
		}
	}
	return best, improved
}

// First returns the index of the first candidate that passes, or -1. It cancels the trials of later ones.
func (s Search[S]) First(ctx context.Context, candidates []S) int {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var verdicts []chan bool
	for i := range candidates {
		for _, candidate := range candidates[len(verdicts):min(i+max(s.Jobs, 1), len(candidates))] {
			verdict := make(chan bool, 1)
			verdicts = append(verdicts, verdict)
			running.Go(func() { verdict <- s.Test(ctx, candidate) })
		}
		if <-verdicts[i] {
			return i
		}
	}
	return -1
}

// Subset drops from items all that it can of those that are droppable, so that no one more can go.
func Subset[T any](ctx context.Context, search Search[[]T], items []T, droppable func(T) bool) []T {
	choose := func(items []T) choices[[]T] {
		var places []int
		for i, item := range items {
			if droppable(item) {
				places = append(places, i)
			}
		}
		return choices[[]T]{len(places), func(lo, hi int) ([]T, bool) {
			start, end := places[lo], places[hi-1]+1
			return slices.Concat(items[:start], slices.DeleteFunc(slices.Clone(items[start:end]), droppable), items[end:]), true
		}}
	}
	items, improved := search.sweep(ctx, items, true, choose)
	for improved {
		items, improved = search.sweep(ctx, items, false, choose)
	}
	return items
}
