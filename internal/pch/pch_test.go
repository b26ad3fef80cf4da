package pch

import "testing"

func TestABodyFollowsOnlyPragmasThatCanBeRepeated(t *testing.T) {
	const ignored = "#pragma GCC diagnostic ignored \"-Wshadow\"\n"
	for prefix, want := range map[string]string{
		"int a;\n":                   "body",
		ignored + "#pragma unroll\n": ignored + "body",
		"#pragma pack(push, 1)\n#pragma pack(pop)\n": "body",
		"#pragma pack(push, 1)\n":                    "",
		"#pragma GCC target(\"avx\")\n":              "",
		"#pragma GCC diagnostic push\n#pragma GCC diagnostic error \"-Wshadow\"\n#pragma GCC diagnostic pop\n": "",
	} {
		if body, ok := Body([]byte(prefix+"body"), len(prefix)); ok != (want != "") || ok && string(body) != want {
			t.Errorf("after %q: %q, %v", prefix, body, ok)
		}
	}
}
