// Command kernkiln is a driver for NVIDIA's CUDA compilers.
package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/kernkiln/kernkiln/internal/companion"
)

func main() {
	engine, err := companion.Path(companion.Engine)
	if err == nil {
		err = syscall.Exec(engine, os.Args, os.Environ())
	}
	fmt.Fprintln(os.Stderr, "kernkiln:", err)
	os.Exit(2)
}
