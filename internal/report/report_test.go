package report

import (
	"bytes"
	"encoding/csv"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kernkiln/kernkiln/fatbin"
)

func kernelNamed(mangled string) *Kernel {
	return &Kernel{Name: Demangle(mangled), Mangled: mangled, Arch: fatbin.Arch{Number: 90}, File: "k.o"}
}

func TestNames(t *testing.T) {
	for mangled, want := range map[string][3]string{
		"plain":                    {"plain", "plain", "plain"},
		"_Z":                       {"_Z", "_Z", "_Z"},
		"_ZN2ns4tileILi8EEEvPFviE": {"ns::tile<8>", "ns::tile", "void ns::tile<8>(void (*)(int))"},
		"__nv_static_25__e6369cb1_4_k_cu_09d379b9__Z4filePf": {"file", "file", "file(float*)"},
		"_ZN36_GLOBAL__N__e6369cb1_4_k_cu_09d379b94hideEv":   {"hide", "hide", "(anonymous namespace)::hide()"},
		"_ZN3cub24CUB_200802_SM_800_900_NS4sortEv":           {"cub::CUB_200802_SM_800_900_NS::sort", "cub::CUB_200802_SM_800_900_NS::sort", "cub::sort()"},
		"_Z4pickIiENSt9enable_ifILb1EvE4typeET_":             {"pick<int>", "pick", "std::enable_if<true, void>::type pick<int>(int)"},
	} {
		k := kernelNamed(mangled)
		if got := [3]string{k.ShortName(), k.Template(), k.Identity()}; got != want {
			t.Errorf("%s: %q, want %q", mangled, got, want)
		}
	}
}

const ptxasLog = `1>ptxas info    : Compiling entry function '_Z1kv' for 'sm_90'
1>ptxas info    : Function properties for _Z6calleev
1>    8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
1>ptxas info    : Function properties for _Z1kv
1>    40 bytes stack frame, 36 bytes spill stores, 52 bytes spill loads
1>ptxas info    : Used 32 registers, used 1 barriers, 40 bytes cumulative stack size, 128 bytes smem
`

func TestFillSpills(t *testing.T) {
	for name, test := range map[string]struct {
		log  string
		want string
	}{
		"Visual Studio":  {strings.ReplaceAll(ptxasLog, "\n", "\r\n"), "88"},
		"twice":          {ptxasLog + ptxasLog, "88"},
		"contradicting":  {ptxasLog + strings.ReplaceAll(ptxasLog, "36 b", "20 b"), "?"},
		"another build":  {strings.ReplaceAll(ptxasLog, "40 bytes stack", "48 bytes stack"), "?"},
		"another target": {strings.ReplaceAll(ptxasLog, "sm_90", "sm_80"), "?"},
	} {
		k := kernelNamed("_Z1kv")
		k.Registers, k.Frame = 32, 40
		(&Report{Kernels: []*Kernel{k}}).FillSpills(test.log)
		if got := Spills.Text(k); got != test.want {
			t.Errorf("%s: %s, want %s", name, got, test.want)
		}
	}
}

func TestTableFitsAnyWidth(t *testing.T) {
	long := kernelNamed("größe_" + strings.Repeat("x", 300) + "\x1b[2J")
	long.File = strings.Repeat("dir/", 30) + "k.o"
	r := &Report{Kernels: []*Kernel{long, kernelNamed("k")}}
	for width := 20; width < 500; width++ {
		var out strings.Builder
		if err := r.WriteTable(&out, width); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(out.String()) {
			if utf8.RuneCountInString(line) > width+1 || strings.Contains(line, "\x1b") {
				t.Fatalf("width %d: %q", width, line)
			}
		}
		if width >= 80 && !strings.Contains(out.String(), "LIMIT") {
			t.Fatalf("width %d loses a figure:\n%s", width, &out)
		}
	}
}

func TestCSVKeepsTextAsText(t *testing.T) {
	var out bytes.Buffer
	if err := (&Report{Kernels: []*Kernel{kernelNamed(`=SUM(A1,"x")`)}}).WriteCSV(&out); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(&out).ReadAll()
	if err != nil || rows[1][0] != `'=SUM(A1,"x")` || rows[0][6] != "spill_stores" || rows[1][6] != "" {
		t.Errorf("%q, %v", rows, err)
	}
}

func TestSavedReportsComeBack(t *testing.T) {
	for _, count := range []int{0, 1, 512, 3000} {
		r := &Report{Kernels: []*Kernel{}, Images: []Images{}}
		for i := range count {
			k := kernelNamed("_Z1kILi1EEvv")
			k.Stack = known(int64(i) - 1)
			r.Kernels = append(r.Kernels, k)
		}
		var out bytes.Buffer
		if err := r.WriteJSON(&out); err != nil {
			t.Fatal(err)
		}
		got, err := ReadJSON(strings.NewReader("\ufeff" + strings.ReplaceAll(out.String(), "\n", "\r\n")))
		if err != nil || !reflect.DeepEqual(got, r) {
			t.Errorf("%d kernels: %v", count, err)
		}
	}
}

func TestSavedAsUTF16(t *testing.T) {
	saved := func(text string) io.Reader {
		return transform.NewReader(strings.NewReader(strings.ReplaceAll(text, "\n", "\r\n")), unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder())
	}
	if r, err := ReadJSON(saved(`{"version": 1, "kernels": [{"name": "é", "arch": "sm_90"}]}`)); err != nil || r.Kernels[0].Name != "é" {
		t.Errorf("the report is %v, %v", r, err)
	}
	if usages, err := ReadPtxas(saved(ptxasLog)); err != nil || len(usages) == 0 || !slices.Equal(usages, ParsePtxas(ptxasLog)) {
		t.Errorf("the log gives %v, %v", usages, err)
	}
}

func TestAssumedBlockSize(t *testing.T) {
	for _, test := range []struct{ asked, bound, required, want int64 }{
		{0, 0, 0, 256}, {0, 512, 0, 512}, {64, 0, 0, 64}, {64, 512, 0, 64}, {1024, 512, 0, 512}, {64, 0, 96, 96},
	} {
		k := &Kernel{MaxThreads: test.bound, RequiredThreads: test.required}
		if k.assume(Launch{BlockSize: test.asked}); k.BlockSize != test.want {
			t.Errorf("%+v: %d", test, k.BlockSize)
		}
	}
}

func FuzzParsePtxas(f *testing.F) {
	f.Add(ptxasLog)
	f.Fuzz(func(t *testing.T, log string) {
		for _, usage := range ParsePtxas(log) {
			if usage.Mangled == "" || !strings.Contains(log, usage.Mangled) || usage.SpillStores < 0 {
				t.Errorf("%+v", usage)
			}
		}
	})
}

func FuzzNames(f *testing.F) {
	f.Add("_ZN2ns4tileILi8EEEvPFviE")
	f.Add("_Z4pickIiENSt9enable_ifILb1EvE4typeET_")
	f.Fuzz(func(t *testing.T, mangled string) {
		k := kernelNamed(mangled)
		if len(k.Template()) > len(k.Name) || len(k.Identity()) > len(k.Name) {
			t.Errorf("%q gives %q and %q", k.Name, k.Template(), k.Identity())
		}
	})
}

func FuzzReadJSON(f *testing.F) {
	f.Add(`{"version":1,"kernels":[{"name":"k","arch":"sm_90","registers":8,"stack":null,"max_threads":64}],"images":[{"arch":"sm_90"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ReadJSON(strings.NewReader(text))
		if err != nil {
			return
		}
		r.Assume(Launch{})
		var out bytes.Buffer
		if err := r.WriteTable(&out, 80); err != nil {
			t.Error(err)
		}
		out.Reset()
		if err := r.WriteJSON(&out); err != nil {
			t.Error(err)
		}
		if _, err := ReadJSON(&out); err != nil {
			t.Error(err)
		}
	})
}

func TestNullRegistersAreNotZero(t *testing.T) {
	_, err := ReadJSON(strings.NewReader(`{"version": 1, "kernels": [{"name": "k", "arch": "sm_90", "registers": null}]}`))
	if err == nil || !strings.Contains(err.Error(), "the registers of k are null") {
		t.Errorf("the error is %v", err)
	}
}
