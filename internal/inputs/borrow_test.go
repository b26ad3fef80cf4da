package inputs

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestADirectorysStampIsLentOnlyForNamesThatItCovered(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := func() []string {
		return slices.DeleteFunc([]string{"a", "a.h", "ab", "b"}, func(string) bool { return random.IntN(2) == 0 })
	}
	set := func(names []string, stamp uint64) *Set {
		return &Set{Dirs: []Dir{{Path: "d", absent: joinNames(names), stamps: stamps{stamp}}}}
	}
	for range 500 {
		older, newer, wanted, olderStamp := names(), names(), names(), uint64(1+random.IntN(2))
		known := newer
		if olderStamp == 1 {
			known = slices.Concat(older, newer)
		}
		covered := !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(known, name) })
		borrower := set(wanted, 0)
		NewLender(set(older, olderStamp)).After(set(newer, 1)).LendTo(borrower)
		if borrower.Dirs[0].stamps.has(1) != covered {
			t.Fatalf("%v under stamp %d, then %v under 1: lent to %v is %v", older, olderStamp, newer, wanted, !covered)
		}
	}
}
