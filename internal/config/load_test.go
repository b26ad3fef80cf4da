package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// loadProject resolves the settings of a project with that file, for a user who has set nothing.
func loadProject(t *testing.T, dir, text string) (*Config, error) {
	for _, setting := range Settings {
		t.Setenv(setting.Variable(), "")
	}
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(dir, "none"))
	t.Chdir(dir)
	if err := os.WriteFile(FileName, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"jobs = 3\ntimeout = \"90s\"\ntrim_paths = true\n",
		"\ufeffjobs = 3\r\n\r\ntimeout = '1m 30s'\r\ntrim_paths = 1",
		"# größe\n  JOBS=\" 3 \"\nTimeout = \"90S\"\ntrim-paths = \"Yes\"\n[[budget]]\nregisters = 1\n",
	} {
		if c, err := loadProject(t, t.TempDir(), text); err != nil || c.Jobs != 3 || c.Timeout != 90*time.Second || !c.TrimPaths {
			t.Errorf("%q: %+v, %v", text, c, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"jbos = 1":                             `no setting "jbos"`,
		"jobs = 0":                             "above 0",
		"timeout = 30":                         "with a unit",
		"memory_limit = \"lots\"":              "want a size",
		"audit = \"maybe\"":                    "want 1 or 0",
		"jobs = 1\nJobs = 2":                   "set twice",
		"\njobs = = 1":                         FileName + ":2:",
		strings.Repeat("#", maxFileSize) + "#": "at most 4 MiB",
	} {
		if _, err := loadProject(t, t.TempDir(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

// What a project may set is listed here again, so that a new row cannot join it unseen.
func FuzzProjectSetsOnlyItsOwn(f *testing.F) {
	for _, setting := range Settings {
		f.Add(setting.Key + ` = "1"`)
		f.Add(strings.ToUpper(setting.Key) + ` = "7s"`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		dir := t.TempDir()
		want, _ := loadProject(t, dir, "")
		got, err := loadProject(t, dir, text)
		if err != nil {
			return
		}
		got.Jobs, got.TrimPaths, got.Timeout, got.MemoryLimit = want.Jobs, want.TrimPaths, want.Timeout, want.MemoryLimit
		got.Audit, got.Incremental, got.Values = want.Audit, want.Incremental, want.Values
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gave %+v", text, got)
		}
	})
}
