package options

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// without is a release that lacks the named options.
func without(version string, longs ...string) Release {
	return Release{Version: version, Accepted: slices.DeleteFunc(Probes(), func(probe string) bool {
		return slices.ContainsFunc(longs, func(long string) bool { return nativeNamed(long).probe() == probe })
	})}
}

func words(text string) []string { return strings.Split(text, "|") }

var (
	newest Release
	old    = without("11.1", "dlink-time-opt", "diag-suppress", "warning-as-error", "pch-verbose", "no-cache")
	oldest = without("10.2", "ptxas-options")
)

var translations = []struct {
	release     Release
	given, want string
	notes       int
}{
	{newest, "--ptxas-options=-v", "-Xptxas|-v", 0},
	{newest, "--ptxas-options|-v", "-Xptxas|-v", 0},
	{newest, "-Xptxas -v", "-Xptxas|-v", 0},
	{newest, "-Xptxas=-v,-warn-spills", "-Xptxas|-v|-Xptxas|-warn-spills", 0},
	{newest, `-Xptxas="-v -O2"`, "-Xptxas|-v|-Xptxas|-O2", 0},
	{newest, "-Xptxas|--entry=a,b,-v", "-Xptxas|--entry=a,b|-Xptxas|-v", 0},
	{newest, "-Xptxas=-v|-res-usage", "-Xptxas|-v", 0},
	{newest, "-std|c++17|-rdc|-w", "--std=c++17|--relocatable-device-code=true|-w", 0},
	{newest, "-rdc|false", "--relocatable-device-code=false", 0},
	{newest, " -lineinfo -maxrregcount 32 -O3\r||-w", "-lineinfo|--maxrregcount=32|-w", 1},
	{newest, "-DLIST=1, 2|-I my dir|-I|a,b|-D|-w", "-DLIST=1, 2|--include-path=my dir|-I|a,b|-D|-w", 0},
	{newest, "-isystem|sys|-Iinc", "-Iinc|--include-path=sys", 0},
	{newest, "-gencode|arch=compute_90a,code=sm_90a", "--gpu-architecture=sm_90a", 0},
	{newest, `--generate-code=arch=compute_80,code=\"compute_80,sm_80\"`, "--gpu-architecture=sm_80", 0},
	{newest, "-gencode arch=compute_80,code=[sm_80]|-gencode=arch=compute_80,code=compute_80", "--gpu-architecture=sm_80", 0},
	{newest, "-arch=compute_80|-code=lto_80", "--dlink-time-opt|--gpu-architecture=compute_80", 0},
	{newest, "-cubin", "--gpu-architecture=sm_75", 0},
	{old, "-cubin", "--gpu-architecture=sm_52", 0},
	{Release{Native: func() (string, error) { return "sm_89", nil }}, "-arch=native", "--gpu-architecture=sm_89", 0},
	{newest, "-O3|-g|-c|-x|cu|-m64|--expt-relaxed-constexpr|-Xcompiler|-fPIC,-Wall|-lcuda|-w", "-w", 8},
	{newest, "-Werror|cross-execution-space-call,reorder", "--warning-as-error=reorder", 1},
	{newest, "--from-a-later-release=1", "--from-a-later-release=1", 0},
	{old, "--Werror=all-warnings|-diag-suppress|177,550|-pch", "-Xcudafe|--promote_warnings|-Xcudafe|--diag_suppress=177,550", 1},
	{oldest, "-arch=sm_75|-Xptxas=-v", "--gpu-architecture=compute_75", 0},
}

func TestTranslate(t *testing.T) {
	for _, c := range translations {
		got, err := Translate(words(c.given), c.release)
		if err != nil {
			t.Errorf("%s: %v", c.given, err)
		} else if !slices.Equal(got.Args(), words(c.want)) || len(got.Notes()) != c.notes {
			t.Errorf("%s became %q with the notes %q", c.given, got.Args(), got.Notes())
		}
	}
}

func TestRefusalsSayWhatToUse(t *testing.T) {
	for given, want := range map[string]string{
		"-arch=all":                           "use -arch=sm_90",
		"-gencode=arch=compute_80,code=sm_86": "use -arch=sm_86",
		"-gencode=sm_80":                      "want arch=",
		"-arch=compute_80|-cubin":             "use -arch=sm_80",
		"-Xcompiler=-fPIC,-DX":                "use -D",
		"-Xcompiler|-funsigned-char":          "changes types",
		"-fatbin":                             "fatbinary",
		"-m32":                                "64-bit",
		"-dlto":                               "NVRTC 11.1 does not have",
		"-maxrregcount":                       "needs a value",
	} {
		if _, err := Translate(words(given), old); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
}

func TestWhatKeepsAResultOutOfTheCache(t *testing.T) {
	for given, want := range map[string]string{
		"-arch=sm_80|-G|-Xcudafe|--diag_suppress=177": "",
		"-pch":                       "precompiled-header",
		"-time=t.csv":                "timing-output",
		"-Xptxas=-optf,f":            "unknown-option",
		"-Xcudafe|--preinclude=a.h":  "unknown-option",
		"--from-a-later-release=dir": "unknown-option",
	} {
		if got, _ := Translate(words(given), newest); got.Uncacheable() != want {
			t.Errorf("%s: got %q, want %q", given, got.Uncacheable(), want)
		}
	}
}

func TestTablesNameOptionsOfNvcc(t *testing.T) {
	for _, long := range slices.Concat(append(slices.Collect(maps.Values(dropped)), slices.Collect(maps.Keys(instead)))...) {
		if cmdline.Lookup("--"+long) == nil {
			t.Errorf("nvcc has no --%s", long)
		}
	}
}

// checkSettled expects a translation to need no other.
func checkSettled(t *testing.T, given []string) {
	once, err := Translate(given, newest)
	if err != nil || once.Unknown() {
		return
	}
	_, _ = once.String(), once.Measuring()
	twice, err := Translate(once.Args(), newest)
	if err != nil || !slices.Equal(once.Args(), twice.Args()) || !slices.Equal(once.IncludeDirs(), twice.IncludeDirs()) {
		t.Fatalf("%q became %q, and then %v (%v)", given, once.Args(), twice, err)
	}
}

func TestTranslatingTwiceChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var given []string
		for range 3 {
			given = append(given, words(translations[random.IntN(len(translations))].given)...)
		}
		checkSettled(t, given)
	}
}

func FuzzTranslate(f *testing.F) {
	for _, c := range translations {
		f.Add(c.given)
	}
	f.Fuzz(func(t *testing.T, given string) {
		if got, err := Translate(words(given), oldest); err == nil && len(got.String()) == 0 {
			t.Error("no explanation")
		}
		if got, err := Translate(words(given), newest); err == nil && got.Output() == Cubin && got.Arch == "" {
			t.Errorf("%q asks for a cubin of no architecture", given)
		}
	})
}
