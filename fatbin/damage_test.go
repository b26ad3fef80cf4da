package fatbin_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/fatbin"
)

// samples makes a small binary of each kind.
func samples(t testing.TB) map[string][]byte {
	dir := t.TempDir()
	run(t, dir, `
		cp $DATA/small.ptx .
		ptxas -arch sm_90 small.ptx -o small.cubin
		ptxas -arch sm_90 -c small.ptx -o relocatable.cubin
		images="--image3=kind=elf,sm=90,file=small.cubin --image3=kind=ptx,sm=80,file=small.ptx"
		fatbinary -64 --create=plain.fatbin --compress=false $images
		fatbinary -64 --create=packed.fatbin --compress-all $images
		fatbinary -64 --create=lz4.fatbin --compress-all --compress-mode=speed $images 2>/dev/null || cp packed.fatbin lz4.fatbin
		printf '.section .nv_fatbin,"a"\n.incbin "packed.fatbin"\n' | as -o host.o
		objcopy -O pe-x86-64 host.o host.obj
		objcopy -O pe-bigobj-x86-64 host.o big.obj
		ld -m i386pep --dll -e 0 -s host.obj -o host.dll
		cp host.o a_name_longer_than_sixteen.o; ar rc lib.a a_name_longer_than_sixteen.o`)
	files := map[string][]byte{}
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range paths {
		files[filepath.Base(path)] = readFile(t, path)
	}
	return files
}

// readAll does all that a caller can do with a file, and counts its kernels.
func readAll(data []byte) (kernels int, err error) {
	file, err := fatbin.NewFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return 0, err
	}
	for _, image := range file.Images {
		data, err := image.Data(nil)
		if err != nil {
			return 0, err
		}
		if image.Kind == fatbin.KindCubin {
			cubin, err := fatbin.ParseCubin(data)
			if err != nil {
				return 0, err
			}
			kernels += len(cubin.Kernels)
		}
	}
	return kernels, nil
}

func namesItsCause(t testing.TB, err error) {
	t.Helper()
	if err != nil && !errors.Is(err, fatbin.ErrForeign) && !errors.Is(err, fatbin.ErrTruncated) && !errors.Is(err, fatbin.ErrCorrupt) &&
		!errors.Is(err, fatbin.ErrOpaque) && !strings.Contains(err.Error(), "thin archive") {
		t.Errorf("no cause is named: %v", err)
	}
}

func TestDamagedFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, whole := range samples(t) {
		if name == "small.ptx" {
			continue
		}
		if kernels, err := readAll(whole); kernels != 1 || err != nil {
			t.Fatalf("%s: %d kernels, %v", name, kernels, err)
		}
		// A cut that spares all the GPU code may pass. One that loses any may not,
		// once the file is past being a whole, empty archive.
		for size := 201; size < len(whole); size += 7 {
			if kernels, err := readAll(whole[:size]); kernels != 1 && !errors.Is(err, fatbin.ErrTruncated) {
				t.Fatalf("%s cut to %d bytes: %d kernels, %v", name, size, kernels, err)
			}
		}
		var before, after runtime.MemStats
		for range 300 {
			data := bytes.Clone(whole)
			word := []uint32{0, 1 << 29, 0xffffffff, random.Uint32()}[random.IntN(4)]
			binary.LittleEndian.PutUint32(data[random.IntN(len(data)/4)*4:], word)
			runtime.ReadMemStats(&before)
			_, err := readAll(data)
			runtime.ReadMemStats(&after)
			namesItsCause(t, err)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
				t.Fatalf("%s: a damaged copy allocated %d bytes", name, allocated)
			}
		}
	}
}

func TestImageThatClaimsToBeEmpty(t *testing.T) {
	data := samples(t)["lz4.fatbin"]
	clear(data[16+56:][:8])
	if _, err := readAll(data); !errors.Is(err, fatbin.ErrCorrupt) {
		t.Error(err)
	}
}

func TestForeignFiles(t *testing.T) {
	for data, want := range map[string]string{
		"":                                      "it is empty",
		"__global__ void k() {}":                `starts with "__global__ void "`,
		"PK\x03\x04":                            "zip archive",
		"\x7fELF\x01" + strings.Repeat(" ", 60): "32-bit",
		"MZ" + strings.Repeat("\x00", 64):       "no PE signature",
	} {
		if _, err := readAll([]byte(data)); !errors.Is(err, fatbin.ErrForeign) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", data, err, want)
		}
	}
}

func TestPTXAsEditorsSaveIt(t *testing.T) {
	ptx := string(readFile(t, "testdata/small.ptx"))
	for _, text := range []string{ptx, "\ufeff" + ptx, strings.ReplaceAll(ptx, "\n", "\r\n")} {
		file, err := fatbin.NewFile(strings.NewReader(text), int64(len(text)))
		if err != nil || file.Images[0].String() != "the sm_80 ptx" {
			t.Errorf("%.20q: %v, %v", text, file, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := readAll(data)
		namesItsCause(t, err)
	})
}

func FuzzCubin(f *testing.F) {
	files := samples(f)
	f.Add(files["small.cubin"])
	f.Add(files["relocatable.cubin"])
	f.Fuzz(func(t *testing.T, data []byte) {
		cubin, err := fatbin.ParseCubin(data)
		if namesItsCause(t, err); err != nil {
			return
		}
		for _, k := range cubin.Kernels {
			if min(k.Registers, k.Frame, k.Shared, k.StaticShared, k.Local, k.Code, k.MaxThreads) < 0 || k.Code > int64(len(data)) {
				t.Errorf("impossible figures: %+v", k)
			}
		}
	})
}
