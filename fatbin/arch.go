package fatbin

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Arch is a GPU architecture, such as sm_90a.
type Arch struct {
	// Number is ten times the major compute capability plus the minor.
	Number int
	// Suffix is "a" for code bound to one architecture, "f" for one family, else empty.
	Suffix string
}

// String is the name that nvcc gives to the architecture.
func (a Arch) String() string { return "sm_" + strconv.Itoa(a.Number) + a.Suffix }

// Compare orders architectures from old to new.
func (a Arch) Compare(b Arch) int {
	return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Suffix, b.Suffix))
}

// MarshalText writes the architecture's name.
func (a Arch) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads what [ParseArch] reads.
func (a *Arch) UnmarshalText(text []byte) (err error) {
	*a, err = ParseArch(string(text))
	return err
}

var archSpelling = regexp.MustCompile(`^(?:sm|compute|lto)?[_-]?(\d{0,2})\.?(\d)([af]?)$`)

// ParseArch reads sm_90a, compute_90a, 90a or 9.0a, in either letter case.
func ParseArch(text string) (Arch, error) {
	match := archSpelling.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return Arch{}, fmt.Errorf("%q is not an architecture such as sm_90", text)
	}
	number, err := strconv.Atoi(match[1] + match[2])
	return Arch{number, match[3]}, err
}
