package proc

import (
	"os/exec"
	"testing"
)

func TestPeakOfAChildSmallerThanItsParent(t *testing.T) {
	result, err := Run(t.Context(), exec.Command("sleep", "0.5"), Watch{})
	if err != nil || result.Peak <= 0 || result.Peak >= ownPeak() {
		t.Errorf("the peak is %d, and this process's %d: %v", result.Peak, ownPeak(), err)
	}
}
