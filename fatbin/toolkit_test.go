package fatbin_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/report"
	"github.com/kernkiln/kernkiln/internal/scripttest"
)

// run runs a shell command in dir, with the toolkit first on PATH and this package's test data in $DATA.
func run(t testing.TB, dir, command string) string {
	t.Helper()
	data, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "DATA="+data, "PATH="+filepath.Join(scripttest.Toolkit(t), "bin")+":"+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

// contents is what this package reads from a binary, in the terms of NVIDIA's tools.
type contents struct {
	usage   map[string]int
	digests map[string]int
	kernels map[string]fatbin.Kernel
}

func read(t testing.TB, path string) contents {
	t.Helper()
	file, err := fatbin.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	images := slices.DeleteFunc(file.Images, func(m *fatbin.Image) bool { return m.Prelink || m.Kind == fatbin.KindLTO })
	got := contents{map[string]int{}, map[string]int{}, map[string]fatbin.Kernel{}}
	var mutex sync.Mutex
	err = fatbin.Each(context.Background(), images, func(i int, data []byte) error {
		digest := fmt.Sprintf(".%s %x", images[i].Kind, sha256.Sum256(data))
		mutex.Lock()
		defer mutex.Unlock()
		if got.digests[digest]++; images[i].Kind != fatbin.KindCubin {
			return nil
		}
		cubin, err := fatbin.ParseCubin(data)
		if err != nil {
			return err
		}
		arch := images[i].Arch
		if strings.TrimSuffix(arch.String(), "f") != cubin.Arch.String() {
			t.Errorf("%s says that it is for %s", images[i], cubin.Arch)
		}
		got.usage[fmt.Sprintf("%s GLOBAL:%d%s", arch, cubin.Global, banks(cubin.Constant))]++
		for _, k := range cubin.Kernels {
			stack := strconv.FormatInt(k.Stack, 10)
			if k.Stack == fatbin.Unknown {
				stack = "UNKNOWN"
			} else if cubin.Relocatable {
				stack = "0" // cuobjdump leaves out the frame, which the comparison with ptxas covers
			}
			got.usage[fmt.Sprintf("%s %s REG:%d STACK:%s SHARED:%d LOCAL:%d%s", arch, k.Name, k.Registers, stack, k.Shared, k.Local, banks(k.Constant))]++
			got.kernels[arch.String()+" "+k.Name] = k
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func banks(sizes [fatbin.ConstantBanks]int64) (text string) {
	for bank, size := range sizes {
		if size > 0 {
			text += fmt.Sprintf(" CONSTANT[%d]:%d", bank, size)
		}
	}
	return text
}

var bankUsage = regexp.MustCompile(`CONSTANT\[(\d+)\]:(\d+)`)

func cuobjdump(t testing.TB, path string) contents {
	t.Helper()
	want := contents{usage: map[string]int{}, digests: map[string]int{}}
	dir := t.TempDir()
	var arch, function string
	for line := range strings.Lines(run(t, dir, "cuobjdump -res-usage "+path+" 2>/dev/null")) {
		var sizes [fatbin.ConstantBanks]int64
		for _, match := range bankUsage.FindAllStringSubmatch(line, -1) {
			bank, _ := strconv.Atoi(match[1])
			sizes[bank], _ = strconv.ParseInt(match[2], 10, 64)
		}
		switch words := strings.Fields(line); {
		case strings.HasPrefix(line, "arch = "):
			arch = words[2]
		case strings.HasPrefix(line, " Function "):
			function = strings.TrimSuffix(words[1], ":")
		case strings.HasPrefix(line, "  GLOBAL:"):
			want.usage[arch+" "+words[0]+banks(sizes)]++
		case strings.HasPrefix(line, "  REG:") && sizes[0] > 0: // device functions have no parameter bank
			want.usage[arch+" "+function+" "+strings.Join(words[:4], " ")+banks(sizes)]++
		}
	}
	run(t, dir, "cuobjdump -xelf all "+path+"; cuobjdump -xptx all "+path)
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		want.digests[fmt.Sprintf("%s %x", filepath.Ext(file), sha256.Sum256(readFile(t, file)))]++
	}
	return want
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func same(t testing.TB, got, want contents) {
	t.Helper()
	if len(want.usage) == 0 || len(want.digests) == 0 {
		t.Fatal("there is nothing to compare with")
	}
	shown := 0
	for _, pair := range [][2]map[string]int{{got.usage, want.usage}, {got.digests, want.digests}} {
		all := maps.Clone(pair[0])
		maps.Copy(all, pair[1])
		for _, line := range slices.Sorted(maps.Keys(all)) {
			if pair[0][line] != pair[1][line] && shown < 10 {
				shown++
				t.Errorf("%d times, want %d: %s", pair[0][line], pair[1][line], line)
			}
		}
	}
}

// agreesWithPtxas returns how many kernels spill, and for how many of all the cubin leaves that unknown.
func agreesWithPtxas(t testing.TB, got contents, log string, relocatable bool) (spilling, unknown int) {
	t.Helper()
	usages := report.ParsePtxas(log)
	if len(usages) != len(got.kernels) {
		t.Fatalf("%d kernels, but ptxas compiled %d", len(got.kernels), len(usages))
	}
	for _, want := range usages {
		k := got.kernels[want.Arch.String()+" "+want.Mangled]
		have := report.Usage{Mangled: k.Name, Arch: want.Arch, Registers: k.Registers, Smem: k.StaticShared, Frame: k.Frame, SpillStores: k.SpillStores, SpillLoads: k.SpillLoads}
		if relocatable {
			have.Smem = k.Shared // ptxas too leaves out what the linker places
		}
		if want.SpillStores > 0 {
			spilling++
		}
		if k.SpillStores == fatbin.Unknown && k.SpillLoads == fatbin.Unknown {
			have.SpillStores, have.SpillLoads = want.SpillStores, want.SpillLoads
			unknown++
		}
		if have != want {
			t.Errorf("got %+v, but ptxas says %+v", have, want)
		}
	}
	return spilling, unknown
}

func marksSpills(t testing.TB) bool {
	return !regexp.MustCompile(`release (11\.|12\.[0-5],)`).MatchString(run(t, ".", "nvcc --version"))
}

func TestAgreesWithTheToolkit(t *testing.T) {
	for name, flags := range map[string]string{
		"uncompressed": "-no-compress",
		"compressed":   "-Xfatbin -compress-all",
		"debug":        "-G",
		"relocatable":  "-rdc=true",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			log := run(t, dir, "nvcc -c $DATA/kernels.cu -Xptxas -v -gencode arch=compute_80,code=[sm_80,sm_90,compute_80] "+flags)
			object := filepath.Join(dir, "kernels.o")
			got := read(t, object)
			same(t, got, cuobjdump(t, object))
			spilling, unknown := agreesWithPtxas(t, got, log, name == "relocatable")
			if name != "debug" && spilling != 2 || marksSpills(t) && unknown > 0 {
				t.Errorf("%d kernels spill and %d are unknown", spilling, unknown)
			}
			for _, arch := range []string{"sm_80", "sm_90"} {
				if k := got.kernels[arch+" _Z5tiledILi8192EEvPf"]; k.StaticShared != 32768 || k.Barriers != 4 || k.MaxThreads != 128 {
					t.Errorf("%s: %+v", arch, k)
				}
			}
			if name == "relocatable" {
				run(t, dir, "nvcc -shared -arch=sm_90 -dlink kernels.o -o linked.o; ld -r kernels.o linked.o -o both.o")
				same(t, read(t, filepath.Join(dir, "both.o")), cuobjdump(t, filepath.Join(dir, "both.o")))
			}
		})
	}
}

func TestLTOInputIsOpaqueButDescribed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	listing := run(t, dir, "echo '__global__ void k() {}' > k.cu; nvcc -fatbin -dlto -arch=sm_80 -ftz=true k.cu; cuobjdump -all k.fatbin")
	file, err := fatbin.Open(filepath.Join(dir, "k.fatbin"))
	if err != nil || len(file.Images) != 2 {
		t.Fatal(file, err)
	}
	defer file.Close()
	for _, image := range file.Images {
		_, err := image.Data(nil)
		if isLTO := image.Kind == fatbin.KindLTO; image.Opaque != isLTO || errors.Is(err, fatbin.ErrOpaque) != isLTO || !isLTO && err != nil {
			t.Errorf("%s: %v", image, err)
		}
		if !regexp.MustCompile(`Options = ` + regexp.QuoteMeta(image.Options) + ` *\n`).MatchString(listing) {
			t.Errorf("%s has the options %q, but cuobjdump says\n%s", image, image.Options, listing)
		}
	}
}

// TestContainers puts the same fatbins into every kind of host file. The Windows files come from GNU binutils.
func TestContainers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, dir, `
		nvcc -c $DATA/kernels.cu -Xcompiler -fPIC -arch=sm_90a -Xfatbin -compress-all -o one.o
		objcopy -O binary -j .nv_fatbin one.o one.fatbin
		printf '.section .nv_fatbin,"a"\n.balign 256\n.incbin "one.fatbin"\n' | as -o a_name_longer_than_sixteen.o
		echo text > odd.txt; echo 'int f(void) { return 1; }' | cc -c -fPIC -xc - -o host.o
		members="odd.txt one.o host.o a_name_longer_than_sixteen.o"
		ar rcs gnu.a $members; mkdir lib; ar rcsT lib/thin.a $members
		ld -shared one.o host.o a_name_longer_than_sixteen.o -o lib.so 2>/dev/null
		cat one.fatbin one.fatbin > two.fatbin
		for format in pe-x86-64 pe-bigobj-x86-64; do
			objcopy -O $format a_name_longer_than_sixteen.o $format.obj
		done
		ar rc windows.lib pe-x86-64.obj pe-bigobj-x86-64.obj
		ld -m i386pep --dll -e 0 pe-x86-64.obj -o one.dll`)
	fatbinData := readFile(t, filepath.Join(dir, "one.fatbin"))
	bsd := fmt.Sprintf("!<arch>\n%-48s%-10d`\nbsd.fatbin\x00\x00%s", "#1/12", 12+len(fatbinData), fatbinData)
	if err := os.WriteFile(filepath.Join(dir, "bsd.a"), []byte(bsd), 0o666); err != nil {
		t.Fatal(err)
	}
	one := cuobjdump(t, filepath.Join(dir, "one.o"))
	for name, copies := range map[string]int{
		"one.o": 1, "one.fatbin": 1, "two.fatbin": 2, "gnu.a": 2, "lib/thin.a": 2, "bsd.a": 1, "lib.so": 2,
		"pe-x86-64.obj": 1, "pe-bigobj-x86-64.obj": 1, "windows.lib": 2, "one.dll": 1,
	} {
		t.Run(name, func(t *testing.T) {
			want := contents{usage: maps.Clone(one.usage), digests: maps.Clone(one.digests)}
			for _, counts := range []map[string]int{want.usage, want.digests} {
				for key := range counts {
					counts[key] *= copies
				}
			}
			same(t, read(t, filepath.Join(dir, name)), want)
		})
	}
	archive := readFile(t, filepath.Join(dir, "gnu.a"))
	file, err := fatbin.NewFile(bytes.NewReader(archive), int64(len(archive)))
	if err != nil || file.Images[0].Member != "one.o" || file.Images[len(file.Images)-1].Member != "a_name_longer_than_sixteen.o" {
		t.Errorf("members: %v, %v", file, err)
	}
}

// libraries are the paths in KERNKILN_TEST_LIBRARIES, such as that of libcublas.
func libraries(t testing.TB) []string {
	paths := filepath.SplitList(os.Getenv("KERNKILN_TEST_LIBRARIES"))
	if len(paths) == 0 {
		t.Skip("KERNKILN_TEST_LIBRARIES lists no library")
	}
	return paths
}

func TestLibrariesAgreeWithCuobjdump(t *testing.T) {
	for _, path := range libraries(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			got := read(t, path)
			same(t, got, cuobjdump(t, path))
			t.Logf("%d kernels, %d images", len(got.kernels), len(got.digests))
		})
	}
}

// TestSpillsAgreeWithPtxas assembles the PTX files that KERNKILN_TEST_PTX matches with too few registers.
func TestSpillsAgreeWithPtxas(t *testing.T) {
	paths, _ := filepath.Glob(os.Getenv("KERNKILN_TEST_PTX"))
	if len(paths) == 0 {
		t.Skip("KERNKILN_TEST_PTX matches no file")
	}
	var kernels, spilling, unknown int
	dir := t.TempDir()
	for _, path := range paths {
		target := regexp.MustCompile(`\.target (sm_\w+)`).FindSubmatch(readFile(t, path))[1]
		log := run(t, dir, fmt.Sprintf("ptxas -v -arch %s -maxrregcount 24 --override-directive-values %s -o out.cubin", target, path))
		got := read(t, filepath.Join(dir, "out.cubin"))
		s, u := agreesWithPtxas(t, got, log, false)
		kernels, spilling, unknown = kernels+len(got.kernels), spilling+s, unknown+u
	}
	t.Logf("%d kernels, %d spill, %d unknown", kernels, spilling, unknown)
}

func BenchmarkParseLibrary(b *testing.B) {
	file, err := fatbin.Open(libraries(b)[0])
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	cubins := slices.DeleteFunc(file.Images, func(m *fatbin.Image) bool { return m.Kind != fatbin.KindCubin })
	for b.Loop() {
		if err := fatbin.Each(b.Context(), cubins, func(_ int, data []byte) error {
			_, err := fatbin.ParseCubin(data)
			return err
		}); err != nil {
			b.Fatal(err)
		}
	}
}
