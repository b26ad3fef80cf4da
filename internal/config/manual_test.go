package config_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kernkiln/kernkiln/internal/config"
)

func TestManualListsEverySetting(t *testing.T) {
	manual, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range config.Settings {
		where := map[bool]string{true: "yes", false: "no"}[s.Trust == config.Project]
		if row := fmt.Sprintf("| `%s` | %s | %s | %s |\n", s.Variable(), cmp.Or(s.Default, "-"), where, s.Help); !strings.Contains(string(manual), row) {
			t.Errorf("docs/settings.md lacks this row:\n%s", row)
		}
	}
}
