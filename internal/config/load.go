package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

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
	userFile := userFilePath()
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
