package explain

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

var logs = []struct {
	name, text, dir, words string
	windows                bool
}{
	{"bare", "nvcc -c a.cu", "", "-c|a.cu", false},
	{"source first", "$ nvcc 'my file.cu' -o app && ./app", "", "my file.cu|-o|app", false},
	{"prompt", "(env) me@box:~/src$ nvcc -c a.cu 2>&1 | tee log", "~/src", "-c|a.cu", false},
	{"ninja", "ninja: Entering directory `build'\n[3/9] ccache /usr/bin/nvcc -DN=\\\"x\\\" -c ../a.cu\n", "build", `-DN="x"|-c|../a.cu`, false},
	{"ninja link", "[9/9] : && /usr/bin/nvcc a.o -o app && :", "", "a.o|-o|app", false},
	{"make", "make[1]: Entering directory '/p'\nmake[2]: Entering directory '/p/q'\nmake[2]: Leaving directory '/p/q'\ncd lib && nvcc -c a.cu\n", "/p/lib", "-c|a.cu", false},
	{"continued", "nvcc -c \\ \n\t-O3\\\n> a.cu\n", "", "-c|-O3|a.cu", false},
	{"CI", "2026-01-02T03:04:05.678Z \x1b[1m/opt/cuda/bin/nvcc\x1b[0m -c \\\n2026-01-02T03:04:05.679Z   a.cu", "", "-c|a.cu", false},
	{"web page", "nvcc\u00a0-c\u00a0a.cu", "", "-c|a.cu", false},
	{"progress", "[1/2] Building\r[2/2] nvcc -c a.cu\rdone", "", "-c|a.cu", false},
	{"old line ends", "nvcc.exe -c a.cu\ra.cu\r", "", "-c|a.cu", true},
	{"assignment", "CUDACXX=/usr/bin/nvcc -x; (cd /w; nvcc $FLAGS a.cu)", "/w", "$FLAGS|a.cu", false},
	{"Visual Studio", `12>  C:\My Work>"C:\CUDA Kit\bin\NVCC.EXE" -code=\"sm_80\" -o x64\a.obj "C:\My Work\a.cu"`, `C:\My Work`, `-code="sm_80"|-o|x64\a.obj|C:\My Work\a.cu`, true},
	{"MSBuild error", `1>CUDA.targets(8,9): error MSB3721: The command ""C:\K\nvcc.exe" -c "C:\a b.cu"" exited with code 2. [C:\p.vcxproj]`, "", `-c|C:\a b.cu`, true},
	{"PowerShell", "PS D:\\w> & \"C:\\K 1\\nvcc.exe\" -c `\n>> src\\a.cu", `D:\w`, `-c|src\a.cu`, true},
	{"cmd", "nvcc -c ^\n  src\\a.cu -I C:\\inc\\\nnext line", "", `-c|src\a.cu|-I|C:\inc\`, true},
	{"ninja on Windows", `[1/1] cmd.exe /C "cd /D C:\b && C:\PROGRA~1\nvcc.exe -dlink a.obj"`, `C:\b`, "-dlink|a.obj", true},
	{"database", `[{"directory": "/b", "command": "g++ -c h.cpp"}, {"directory": "/b", "command": "/usr/bin/nvcc -DN=\\\"x\\\" -c a.cu"}]`, "/b", `-DN="x"|-c|a.cu`, false},
	{"database of words", "\n[\n {\"directory\": \"/b\", \"arguments\": [\"kernkiln\", \"nvcc\", \"-c\", \"a b.cu\"]}\n]\n", "/b", "-c|a b.cu", false},
}

func TestLogsAsTheyAreSaved(t *testing.T) {
	for _, log := range logs {
		crlf := strings.ReplaceAll(log.text, "\n", "\r\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		for _, text := range []string{log.text, crlf, "\ufeff" + log.text, "\n\n" + log.text + "\n\n", utf16} {
			found, err := readAll(strings.NewReader(text))
			if err != nil || len(found) != 1 {
				t.Errorf("%s: %q gave %v, %v", log.name, text, found, err)
			} else if in := found[0]; in.Dir != log.dir || strings.Join(in.Words, "|") != log.words || in.Windows != log.windows || in.Local || in.CutShort {
				t.Errorf("%s: %q gave %#v", log.name, text, in)
			}
		}
	}
}

func TestProseIsNoCommand(t *testing.T) {
	found, err := readAll(strings.NewReader(`-- Check for working CUDA compiler: /usr/bin/nvcc - skipped
nvcc fatal   : Unknown option '-Wall'
nvcc warning : The -std=c++14 flag is not supported
nvcc: NVIDIA (R) Cuda compiler driver
sh: 1: nvcc: not found
I ran nvcc on a.cu
cmake -DCMAKE_CUDA_COMPILER=/usr/bin/nvcc -B build
gcc -c mynvcc -o a.o
`))
	if err != nil || len(found) > 0 {
		t.Errorf("got %v, %v", found, err)
	}
}

func readAll(r io.Reader) (found []Invocation, err error) {
	err = Read("log", r, func(in Invocation) { found = append(found, in) })
	return found, err
}

func TestPastedDatabase(t *testing.T) {
	for _, text := range []string{
		"```json\n[\n {\"arguments\": [\"nvcc\", \"-DA=\\\"b\\\"\", \"a.cu\"]}\n]\n```\n",
		`  "command": "nvcc '-DA=\"b\"' a.cu",`,
		`{"directory": "/p", "command": "nvcc -DA=\\\"b\\\" a.cu", "file": "a.cu"},`,
	} {
		if found, err := readAll(strings.NewReader(text)); err != nil || len(found) != 1 || !slices.Equal(found[0].Words, []string{`-DA="b"`, "a.cu"}) {
			t.Errorf("%s: got %q, %v", text, fmt.Sprint(found), err)
		}
	}
}

func TestALongListingKeepsItsOrder(t *testing.T) {
	for _, count := range []int{batchSize, batchSize + 2} {
		var out bytes.Buffer
		listing := NewListing(&out, JSON)
		for i := range count {
			listing.Add(Invocation{Words: []string{"-c", fmt.Sprint(i, ".cu")}})
		}
		var got struct{ Commands []struct{ Inputs []string } }
		if err := errors.Join(listing.Finish(t.Context(), Toolkit{}), json.Unmarshal(out.Bytes(), &got)); err != nil || len(got.Commands) != count {
			t.Fatalf("%d of %d commands, %v", len(got.Commands), count, err)
		}
		for i, command := range got.Commands {
			if command.Inputs[0] != fmt.Sprint(i, ".cu") {
				t.Fatalf("command %d reads %s", i, command.Inputs)
			}
		}
	}
}

func TestDamagedInput(t *testing.T) {
	for text, want := range map[string]string{
		"ok\n" + strings.Repeat("x", maxLine+1):                "line 2 is longer than 16 MiB",
		strings.Repeat(strings.Repeat("x", 1<<20)+" \\\n", 17): "line 1 is longer than 16 MiB",
		`[{"command": "nvcc -c a.cu"}, {"command": "nvcc -c`:   "entry 2 of the compilation database",
		`[{"command": "nvcc -c a.cu"}`:                         "entry 2 of the compilation database",
		`[{"command": ["nvcc"]}]`:                              "entry 1 of the compilation database",
	} {
		if _, err := readAll(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %s", text, err, want)
		}
	}
}

func TestWindowsDefaultNames(t *testing.T) {
	for line, want := range map[string]string{
		`nvcc.exe -c src\a.CU`: "a.obj", `nvcc.exe -ptx -odir out\x src\a.cu`: `out\x\a.ptx`, `nvcc.exe a.cu /FS`: "a.exe", `nvcc.exe -lib a.obj`: "a.lib",
	} {
		if e := Explain(commandsIn(line)[0], nil); len(e.Outputs) != 1 || e.Outputs[0].Path != want || e.has(Refused) {
			t.Errorf("%s: got %v and %v, want %s", line, e.Outputs, e.Findings, want)
		}
	}
}

// exercise reads a text, and explains, compares and prints all that it holds.
func exercise(t *testing.T, text []byte) {
	found, _ := readAll(bytes.NewReader(text))
	var explanations []*Explanation
	var out bytes.Buffer
	for _, in := range found {
		if in.Local {
			t.Errorf("%v would be run", in)
		}
		in.Words = slices.DeleteFunc(in.Words, func(word string) bool {
			return strings.Contains(word, "optf") || strings.Contains(word, "options-file")
		})
		e := Explain(in, nil)
		if c := Compare(e, e); len(c.Differences)+len(c.Folded) > 0 {
			t.Errorf("%v differs from itself: %v", in, c)
		}
		explanations = append(explanations, e)
		_ = Compare(explanations[0], e).WriteText(&out, true)
	}
	for _, form := range []Form{Brief, Full} {
		listing := NewListing(&out, form)
		for _, e := range explanations {
			listing.write(e)
		}
		listing.overview.write(listing.printer)
		_ = listing.close()
	}
	if bytes.ContainsAny(out.Bytes(), "\x1b\r\x00\a") {
		t.Errorf("a control character reached the terminal: %q", &out)
	}
}

func FuzzLog(f *testing.F) {
	for _, log := range logs {
		f.Add([]byte(log.text))
	}
	f.Add([]byte("nvcc -dc -G -gencode arch=compute_80,code=[sm_80,lto_80] -DA=1 -Ix -MD --keep a.cu -o \x1b\nnvcc -cubin -arch=sm_90a -DA=2 -Xcompiler \"a b\" -m 32 '' b.cu"))
	f.Fuzz(exercise)
}

func FuzzDatabase(f *testing.F) {
	f.Add(`"directory": "C:\\b", "command": "nvcc.exe -c a.cu"}, {"arguments": ["nvcc", "", "-ptx", "-arch=all", "b.cu"]}]`)
	f.Fuzz(func(t *testing.T, rest string) { exercise(t, []byte("[{"+rest)) })
}

func BenchmarkLog(b *testing.B) {
	line := "[1/9] /usr/bin/nvcc -forward-unknown-to-host-compiler " + strings.Repeat("-DSOME_FEATURE=1 -I/home/project/third_party/include ", 15) +
		"-O3 -std=c++17 -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -MD -MT a.o -MF a.o.d -x cu -c a.cu -o a.o\n"
	entry, _ := json.Marshal(map[string]string{"directory": "/home/project/build", "command": line[len("[1/9] ") : len(line)-1]})
	const commands = 50000
	for name, text := range map[string]string{
		"log": strings.Repeat(line, commands), "database": "[" + strings.Repeat(string(entry)+",", commands-1) + string(entry) + "]",
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				listing := NewListing(io.Discard, Brief)
				if err := errors.Join(Read(name, strings.NewReader(text), listing.Add), listing.Finish(b.Context(), Toolkit{})); err != nil || listing.written != commands {
					b.Fatal(listing.written, err)
				}
			}
		})
	}
}
