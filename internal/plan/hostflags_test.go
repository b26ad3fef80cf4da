package plan

import (
	"strings"
	"testing"
)

func TestHostFlags(t *testing.T) {
	for want, lines := range map[string][]string{
		"": {"-O2 -fPIC -Wall -pthread", "--param x=1 --sysroot=/x --std=c++17", "-Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3", "-Wa,--noexecstack",
			"-g0 -gz -gno-column-info", "-Xlinker --as-needed -Xlinker -M", "-ffile-prefix-map=/a=/b", "-march=x86-64-v3"},
		"refused": {"-P", "--no-line-commands", "--write-dependencies", "--stack-usage", "--machine-arch=native", "-dAM", "-Wp,-DA,-MD,x", "-Xarch_host -g",
			"-fcxx-modules", "-working-directory /x", "--warning-suppression-mappings=x"},
		"opaque": {"--coverage", "-specs=x", "-gembed-source", "-time=x", "-fproc-stat-report=x", "-fdeps-format=p1689r5", "-Wa,-adhln", "-Xassembler --MD", "-fany=a/b"},
		"debug":  {"-g", "-ggdb3", "-gtoggle", "-gmodules", "-gsce", "--debug=2"},
		"native": {"-march=native", "-mcpu=native+nosve"},
	} {
		for _, line := range lines {
			traits, err := traitsOf(strings.Fields(line))
			got := ""
			switch {
			case err != nil:
				got = "refused"
			case traits.Opaque != "":
				got = "opaque"
			case traits.Debug:
				got = "debug"
			case traits.Native:
				got = "native"
			}
			if got != want {
				t.Errorf("%s is %q, want %q", line, got, want)
			}
		}
	}
}
