// Package dropin runs an unchanged program with kernkiln in the place of libnvrtc.
// A small preloaded library forwards each compile over a socket to this process.
package dropin

import "github.com/kernkiln/kernkiln/internal/rtc"

// Session is one run of a program.
type Session struct {
	Compiler *rtc.Compiler
	// CacheDir keeps the built library between runs, and may be empty.
	CacheDir string
	// Library, if set, stands in for whichever libnvrtc the program loads.
	Library string
	// Record hears of each program that has compiled, from several goroutines.
	Record func(*rtc.Compiled)
	// Assemble makes each of those a cubin, even where the program took only PTX.
	Assemble bool
	// Warn hears why kernkiln could not serve a compile.
	Warn func(error)
}
