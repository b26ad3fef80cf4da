package options

import (
	"slices"
	"strconv"
	"strings"
)

// Release is what one libnvrtc accepts. The zero value stands for the newest.
type Release struct {
	// Version is such as "12.4".
	Version string
	// Accepted are those of Probes that the library took.
	Accepted []string
	// Native returns the architecture of the first GPU. When it is nil, "native" stays as it is.
	Native func() (string, error)
}

// Probes lists the options to try on a library, each with spaces between its strings.
// Asking the library is exact for every release, which a table of versions could not be.
func Probes() []string {
	var probes []string
	for i := range natives {
		if !natives[i].has(pch) && natives[i].long != "gpu-architecture" {
			probes = append(probes, natives[i].probe())
		}
	}
	return probes
}

func (r Release) accepts(probe string) bool {
	return r.Version == "" || slices.Contains(r.Accepted, probe)
}

func (r Release) has(long string) bool {
	option := nativeNamed(long)
	if option.has(pch) {
		option = nativeNamed("pch-verbose") // came with them, and trying it allocates nothing
	}
	return long == "gpu-architecture" || r.accepts(option.probe())
}

// MakesCubins reports whether the release holds ptxas, as all do from 11.1.
func (r Release) MakesCubins() bool { return r.has("ptxas-options") }

// defaultArch is the number of the architecture that is compiled for when none is named.
func (r Release) defaultArch() string {
	text, _, _ := strings.Cut(r.Version, ".")
	switch major, err := strconv.Atoi(text); {
	case err != nil || major >= 13:
		return "75"
	case major >= 11:
		return "52"
	default:
		return "30"
	}
}

func (r Release) String() string { return strings.TrimSpace("NVRTC " + r.Version) }
