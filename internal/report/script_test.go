package report_test

import (
	"testing"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

// TestCommands runs report, extract, diff and check on real binaries.
func TestCommands(t *testing.T) { scripttest.Run(t, "testdata", nil) }
