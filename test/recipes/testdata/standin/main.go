// Command standin plays nvcc.exe and its cicc.exe under Wine, where there is no Visual Studio.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func main() {
	args := os.Args[1:]
	switch {
	case slices.Contains(args, "--version"):
		fmt.Println("Cuda compilation tools, release 12.4, V12.4.131")
	case strings.HasPrefix(filepath.Base(os.Args[0]), "cicc"):
		if slices.Contains(args, "-DGROW") {
			args = append(args, strings.Repeat("x", 300<<20))
		}
		time.Sleep(time.Minute)
		fmt.Println(len(args))
	case slices.Contains(args, "-G"):
		self, _ := os.Executable()
		_ = exec.Command(filepath.Join(filepath.Dir(self), "cicc.exe"), args...).Run()
	default:
		fmt.Printf("%q in %s\n", args, os.TempDir())
		if slices.Contains(args, "-DFAIL") {
			fmt.Fprintln(os.Stderr, "kernel.cu(1): error: failed")
			os.Exit(3)
		}
		if i := slices.Index(args, "-o"); i >= 0 {
			_ = os.WriteFile(args[i+1], []byte("object"), 0o666)
		}
	}
}
