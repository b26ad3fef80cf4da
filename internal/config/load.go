package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// FileName is the name of the project's and the user's settings file.
const FileName = "kernkiln.toml"

// Value is the text that a setting was given, and where it came from.
type Value struct {
	Setting
	Text   string
	Origin string
	// Ignored is what the project's file asked for and may not set.
	Ignored string
}

// Load resolves every setting for the current directory.
func Load() (*Config, error) {
	c := &Config{ProjectFile: findProjectFile(), Values: make([]Value, 0, len(Settings))}
	userFile := UserFile()
	user, err := readSettings(userFile)
	if err != nil {
		return nil, err
	}
	project, err := readSettings(c.ProjectFile)
	if err != nil {
		return nil, err
	}
	for _, setting := range Settings {
		value := Value{Setting: setting, Text: setting.Default, Origin: "default"}
		if text, ok := user[setting.Key]; ok {
			value.Text, value.Origin = text, userFile
		}
		if text, ok := project[setting.Key]; ok && setting.Trust == Project {
			value.Text, value.Origin = text, c.ProjectFile
		} else if ok && c.ProjectFile != userFile {
			value.Ignored = text
		}
		if text := strings.TrimSpace(os.Getenv(setting.Variable())); text != "" {
			value.Text, value.Origin = text, setting.Variable()
		}
		if value.Text != "" {
			if err := setting.set(c, value.Text); err != nil {
				return nil, fmt.Errorf("%s: %s is %q: %w", value.Origin, setting.Key, value.Text, err)
			}
		}
		c.Values = append(c.Values, value)
	}
	if c.Dir == "" {
		c.Dir = defaultDir()
		return c, nil
	}
	c.Dir, err = filepath.Abs(c.Dir)
	return c, err
}

// defaultDir is never another user's, who could read the sources in it and plant results.
// Users who share a home get one each. With none, calls go on without a cache.
func defaultDir() string {
	base, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	for _, name := range []string{"kernkiln", "kernkiln-" + strconv.Itoa(os.Geteuid())} {
		if dir := filepath.Join(base, name); !belongsToAnother(dir) {
			return dir
		}
	}
	return ""
}

// UserFile is the path of the user's own settings, or empty for a user with no home.
func UserFile() string {
	base, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(base, "kernkiln", FileName)
}

func findProjectFile() string {
	dir, err := os.Getwd()
	if err != nil {
		return ""
	}
	for {
		path := filepath.Join(dir, FileName)
		if _, err := os.Stat(path); err == nil {
			return path
		}
		if filepath.Dir(dir) == dir {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

const maxFileSize = 4 << 20

// DecodeFile reads a kernkiln.toml into target. Errors name the file and the line.
func DecodeFile(path string, target any) error {
	// A repository can hold a link to a device that never ends.
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileSize) {
		return fmt.Errorf("%s is not a file of at most %d MiB", path, maxFileSize>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	err = toml.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), target)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return fmt.Errorf("%s:%d: %w", path, line, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// budgetKey is the one key that is not a setting: `kernkiln check` reads it.
const budgetKey = "budget"

func readSettings(path string) (map[string]string, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, nil
	}
	var document map[string]any
	if err := DecodeFile(path, &document); errors.Is(err, fs.ErrPermission) {
		return nil, nil // another user's file above a shared directory
	} else if err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for spelled, value := range document {
		key := strings.ReplaceAll(strings.ToLower(spelled), "-", "_")
		if key == budgetKey {
			continue
		}
		if !slices.ContainsFunc(Settings, func(s Setting) bool { return s.Key == key }) {
			return nil, fmt.Errorf("%s: there is no setting %q; the manual's settings page lists them", path, spelled)
		}
		if _, twice := texts[key]; twice {
			return nil, fmt.Errorf("%s: %s is set twice", path, key)
		}
		texts[key] = strings.TrimSpace(fmt.Sprint(value))
	}
	return texts, nil
}
