package options

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/kernkiln/kernkiln/internal/cmdline"
)

// given is one option as it was spelled. It is NVRTC's, nvcc's, or neither's.
type given struct {
	from   []string
	native *native
	nvcc   string
	value  string
	// accepted says that NVRTC takes this very spelling.
	accepted bool
}

// scan reads the options. A string that holds several is taken apart.
func scan(args []string) ([]*given, error) {
	var all []*given
	for len(args) > 0 {
		if fields := strings.Fields(args[0]); len(fields) == 0 || holdsSeveral(fields) {
			several, err := scan(fields)
			if err != nil {
				return nil, err
			}
			all, args = append(all, several...), args[1:]
			continue
		}
		option, err := next(args)
		if err != nil {
			return nil, err
		}
		all, args = append(all, option), args[len(option.from):]
	}
	return all, nil
}

// Length returns how many of the arguments the first option takes up.
func Length(args []string) int {
	if option, err := next(args); err == nil {
		return len(option.from)
	}
	return 1
}

// splitName ends the name at the first equals sign or space.
func splitName(word string) (name, separator, value string) {
	at := strings.IndexFunc(word, func(r rune) bool { return r == '=' || unicode.IsSpace(r) })
	if at < 0 {
		return word, "", ""
	}
	if word[at] == '=' {
		return word[:at], "=", word[at+1:]
	}
	return word[:at], " ", strings.TrimSpace(word[at:])
}

// holdsSeveral is true of "-arch=sm_90 -lineinfo", and false where the spaces belong to a value.
func holdsSeveral(fields []string) bool {
	if len(fields) < 2 {
		return false
	}
	first, err := next(fields)
	switch {
	case err != nil, first.native == nil && first.nvcc == "":
		return false
	case first.native != nil:
		return !first.native.has(verbatim) && !strings.HasSuffix(first.native.long, "-options")
	default:
		return !strings.HasSuffix(first.nvcc, "-options") && !slices.Contains([]string{"system-include", "generate-code", "compiler-bindir"}, first.nvcc)
	}
}

func next(args []string) (*given, error) {
	word := strings.TrimSpace(args[0])
	name, separator, value := splitName(word)
	o := &given{from: args[:1], native: nativeSpelled(name), value: value, accepted: separator != " "}
	takesValue := o.native != nil && o.native.sample != ""
	if o.native == nil {
		if option := cmdline.Lookup(name); option != nil {
			o.nvcc, takesValue = option.Long, option.Form != cmdline.Flag
		} else {
			return attached(o, word), nil
		}
	}
	switch {
	case !takesValue && separator != "":
		return &given{from: o.from}, nil
	case !takesValue || separator != "":
	case o.native != nil && o.native.sample == "true" && (len(args) == 1 || !slices.Contains([]string{"true", "false"}, strings.TrimSpace(args[1]))):
		o.value, o.accepted = "true", false // a bare -rdc
	case len(args) == 1:
		return nil, fmt.Errorf("%s needs a value", name)
	default:
		o.from, o.value, o.accepted = args[:2], strings.TrimSpace(args[1]), o.native != nil && o.native.has(verbatim)
	}
	return o, nil
}

// attached reads a one-letter option with its value in the same string, as -Idir and -O3.
func attached(o *given, word string) *given {
	if len(word) < 3 {
		return o
	}
	if option := nativeSpelled(word[:2]); option != nil && option.has(verbatim) {
		o.native, o.value, o.accepted = option, word[2:], true
	} else if arg := cmdline.ParseText([]string{word}).Args[0]; arg.Option != nil {
		o.nvcc, o.value = arg.Option.Long, arg.Value
	}
	return o
}

const listQuotes = `"'\[] `

// list splits one of nvcc's lists, in any of the quotings that builds give it.
func list(value string) []string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.Trim(item, listQuotes); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// toolOptions splits what goes to one tool at spaces and commas, but for the
// commas inside a value, as in --diag_suppress=177,550.
func toolOptions(value string) []string {
	var words []string
	for _, field := range strings.Fields(value) {
		for i, item := range list(field) {
			if i > 0 && strings.Contains(words[len(words)-1], "=") && !strings.HasPrefix(item, "-") {
				words[len(words)-1] += "," + item
			} else {
				words = append(words, item)
			}
		}
	}
	return words
}
