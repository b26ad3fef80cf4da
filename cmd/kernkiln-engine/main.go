// Command kernkiln-engine does everything that kernkiln cannot answer from its cache.
package main

import (
	"os"

	"github.com/kernkiln/kernkiln/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
