package pptext

import (
	"bytes"
	"regexp"
	"strings"
)

var moduleMacro = regexp.MustCompile(`^(#define (?:__NV_MODULE_ID|_NV_ANON_NAMESPACE)) \w+`)

// Directives returns the host text's live directives, other than markers and pragmas.
// Preprocessing these alone reads every header that compiling the text would. The module id is left out.
func Directives(host []byte) []byte {
	var directives []byte
	for line := range walkLive(host) {
		if text := bytes.TrimLeft(line.Text, " \t"); !line.IsMarker && bytes.HasPrefix(text, []byte("#")) && !bytes.HasPrefix(text, []byte("#pragma")) {
			directives = append(directives, moduleMacro.ReplaceAll(text, []byte("$1 module"))...)
		}
	}
	return directives
}

var registration = regexp.MustCompile(`static void __nv_cudaEntityRegisterCallback\( ?void \*\*(__T\d+)\) ?\{.*\}\n`)

// SumStub is SumHost for cicc's stub. One parameter there is numbered after cicc's own temporaries, and so changes
// with the kernels' bodies and with the architecture. Like a place, its name can reach only debug information.
func SumStub(stub []byte, pinned func(file string) bool) Sums {
	renamed := registration.ReplaceAllFunc(stub, func(function []byte) []byte {
		parameter := regexp.MustCompile(`\b` + string(registration.FindSubmatch(function)[1]) + `\b`)
		return parameter.ReplaceAll(function, []byte("__T"))
	})
	return Sums{Tokens: SumHost(renamed, pinned).Tokens, Exact: SumHost(stub, pinned).Exact}
}

// Pragmas returns the host text's live pragmas.
func Pragmas(host []byte) [][]byte {
	var pragmas [][]byte
	for line := range walkLive(host) {
		if bytes.HasPrefix(line.Text, []byte("#pragma")) {
			pragmas = append(pragmas, line.Text)
		}
	}
	return pragmas
}

// lambdaSupport names the code that cudafe++ adds among the includes under --extended-lambda.
const lambdaSupport = "nvcc_internal_extended_lambda_implementation"

// HostCuts finds, in the host text that cudafe++ made of t, where each of t's cuts lies:
// at the first marker of a file that comes later. rename is the one that t was made with.
func (t *Text) HostCuts(host []byte, rename func(string) string) []int {
	partOf := map[string]int{}
	for _, header := range t.Headers {
		partOf[Escape(rename(header.Path))] = header.Part
	}
	var offsets []int
	first, reached := "", 1
	for line := range walkLive(host) {
		if line.Offset == 0 {
			first = line.File
		}
		if !line.IsMarker || line.File == first || line.File == lambdaSupport {
			continue
		}
		part := partOf[line.File]
		if part == 0 {
			return append(offsets, line.Offset)
		}
		if part > reached {
			offsets, reached = append(offsets, line.Offset), part
		}
	}
	return offsets
}

// NamesFileOf reports whether a message may name a file that has tokens in a text.
func NamesFileOf(message string, text []byte) bool {
	file := ""
	for line := range walkLive(text) {
		if line.File != file && !line.IsMarker && !line.IsBlank() {
			if file = line.File; strings.Contains(message, Unescape(file)) || strings.Contains(message, file) {
				return true
			}
		}
	}
	return false
}
