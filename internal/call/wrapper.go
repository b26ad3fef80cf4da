package call

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/kernkiln/kernkiln/internal/companion"
	"github.com/kernkiln/kernkiln/internal/inputs"
)

// probeWord is the one argument of a wrapper script that is asked what it adds. The kernkiln that it calls prints all of them.
const probeWord = "--kernkiln-probe"

func answerProbe(words []string) {
	if slices.Contains(words, probeWord) {
		os.Stdout.WriteString(strings.Join(words, "\x00"))
		os.Exit(0)
	}
}

// passWrapper locates the compiler, and passes over a script that calls kernkiln if the words have what
// it adds already. That script has most likely made this call, and would add its flags again.
func passWrapper(name string, words []string) (string, error) {
	compiler, _ := Locate(name) // the compile says what is wrong
	if !strings.Contains(inputs.ScriptText(compiler), companion.Front+" "+name) || !hasWhatItAdds(compiler, words) {
		return compiler, nil
	}
	err := cudaTrail.add(compiler)
	compiler, _ = Locate(name)
	return compiler, err
}

func hasWhatItAdds(script string, words []string) bool {
	said, _ := exec.Command(script, probeWord).Output()
	added := strings.Split(string(said), "\x00")
	at := slices.Index(added, probeWord)
	if at < 0 || len(added) == 1 || len(words) < len(added)-1 {
		return false
	}
	before, after := added[:at], added[at+1:]
	return slices.Equal(words[:at], before) && slices.Equal(words[len(words)-len(after):], after)
}
