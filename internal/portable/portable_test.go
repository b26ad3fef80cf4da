package portable

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kernkiln/kernkiln/internal/cache"
	"github.com/kernkiln/kernkiln/internal/inputs"
	"github.com/kernkiln/kernkiln/internal/store"
)

func TestOnlyThisMachinesStampsAreTrusted(t *testing.T) {
	dir := t.TempDir()
	header, items := filepath.Join(dir, "a.h"), store.Open(dir, 1<<30)
	if err := os.WriteFile(header, []byte("one"), 0o600); err != nil {
		t.Fatal(err)
	}
	local := &cache.Cache{Store: items, World: &inputs.World{Store: items}}
	recorded := func() *inputs.Set {
		recorder := local.World.Record(time.Now().Add(time.Minute))
		recorder.File(header)
		set, err := recorder.Set()
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	stamped, bare := &cache.Entry{Inputs: recorded()}, &cache.Entry{Inputs: recorded()}
	if bare.Inputs.ForgetStamps(); !bytes.Equal(Encode(stamped), bare.Encode()) || bytes.Equal(stamped.Encode(), bare.Encode()) {
		t.Error("the upload must lose its stamps, and the local entry keep them")
	}
	NewChecker(local).Remember(recorded())
	checker := NewChecker(local)
	if !checker.Holds(recorded()) {
		t.Error("an unchanged header does not hold")
	}
	foreign := recorded()
	if foreign.Files[0].Digest[0]++; checker.Holds(foreign) {
		t.Error("another text holds because its stamp is the local file's")
	}
}
