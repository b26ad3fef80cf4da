package extract

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/kernkiln/kernkiln/fatbin"
)

const maxStem = 80

var (
	// Its Unicode classes would slow the start of every command.
	unsafeInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\pL\pN_+-]+`) })
	knownEnding  = regexp.MustCompile(`(?i)(\.(sm_\d+[af]?|cu|c|cc|cpp|cxx|o|obj|a|lib|so(\.\d+)*|dll|exe|fatbin|cubin|ptx))+$`)
	deviceName   = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)$`)
)

// stem makes one harmless file name, with no dot in it, from a path that the input supplied.
func stem(untrusted string) string {
	name := knownEnding.ReplaceAllString(path.Base(strings.ReplaceAll(untrusted, `\`, "/")), "")
	name = strings.ToValidUTF8(name[:min(len(name), maxStem)], "")
	name = strings.TrimLeft(unsafeInName().ReplaceAllString(name, "_"), "-")
	if name == "" || deviceName.MatchString(name) {
		name += "_"
	}
	return name
}

// item is an image and the name of its file, without the extension.
type item struct {
	image *fatbin.Image
	input string
	name  string
}

// nameItems names each image STEM.ARCH, or STEM.N.ARCH where several fatbins share a stem.
// It sees all the images, so that a filter never changes a name.
func nameItems(items []item) {
	type unit struct {
		input, member string
		fatbin        int
	}
	stems, numbers, units := map[unit]string{}, map[unit]int{}, map[string]int{}
	for _, it := range items {
		key := unit{it.input, it.image.Member, it.image.Fatbin}
		if stems[key] != "" {
			continue
		}
		switch {
		case it.image.Member != "":
			stems[key] = stem(it.image.Member)
		case it.image.Source != "" && !strings.Contains(it.image.Source, " "): // device linking lists many
			stems[key] = stem(it.image.Source)
		default:
			stems[key] = stem(it.input)
		}
		folded := strings.ToLower(stems[key])
		units[folded]++
		numbers[key] = units[folded]
	}
	taken := map[string]int{}
	for i, it := range items {
		key := unit{it.input, it.image.Member, it.image.Fatbin}
		name := stems[key]
		if count := units[strings.ToLower(name)]; count > 1 {
			name += fmt.Sprintf(".%0*d", len(strconv.Itoa(count)), numbers[key])
		}
		if it.image.Prelink {
			name += ".prelink"
		}
		// One fatbin can hold two images for one architecture.
		full := strings.ToLower(name + "." + it.image.Arch.String() + "." + string(it.image.Kind))
		if taken[full]++; taken[full] > 1 {
			name += ".v" + strconv.Itoa(taken[full])
		}
		items[i].name = name + "." + it.image.Arch.String()
	}
}
