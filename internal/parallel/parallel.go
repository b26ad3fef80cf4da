// Package parallel spreads like pieces of work over the cores.
package parallel

import (
	"runtime"
	"sync"
)

// Map returns work's result for each index below count.
func Map[T any](count int, work func(i int) T) []T {
	results, workers := make([]T, count), min(count, runtime.GOMAXPROCS(0))
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < count; i += workers {
				results[i] = work(i)
			}
		})
	}
	group.Wait()
	return results
}
