package trace_test

import (
	"testing"

	"github.com/kernkiln/kernkiln/internal/scripttest"
)

func TestScripts(t *testing.T) { scripttest.Run(t, "testdata/script", nil) }
