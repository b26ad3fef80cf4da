package call

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/companion"
)

// probeWord is the one argument of a wrapper script that is asked what it adds. The kernkiln that it calls prints all of them.
const probeWord = "--kernkiln-probe"

func answerProbe(words []string) {
	if slices.Contains(words, probeWord) {
		os.Stdout.WriteString(strings.Join(words, "\x00"))
		os.Exit(0)
	}
}

// passWrapper puts the compiler on the trail if it is a script that calls kernkiln, and the words have
// what it adds already. That script has most likely made this call, and would add its flags again.
func passWrapper(name string, words []string) error {
	script, err := Locate(name)
	if err != nil || !strings.Contains(scriptText(script), companion.Front+" "+name) {
		return nil // the compile says what is wrong
	}
	said, _ := exec.Command(script, probeWord).Output()
	added := strings.Split(string(said), "\x00")
	at := slices.Index(added, probeWord)
	if at < 0 || len(added) == 1 || len(words) < len(added)-1 {
		return nil
	}
	if before, after := added[:at], added[at+1:]; slices.Equal(words[:at], before) && slices.Equal(words[len(words)-len(after):], after) {
		return cudaTrail.add(script)
	}
	return nil
}
