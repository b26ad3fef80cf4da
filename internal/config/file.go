package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// FileName is the name of the project's and the user's settings file.
const FileName = "kernkiln.toml"

// userFilePath is the path of the user's own settings, or empty for a user with no home.
func userFilePath() string {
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
		if _, err := os.Stat(path); err == nil && !isStrangers(path) {
			return path
		}
		if filepath.Dir(dir) == dir {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

// isStrangers reports whether another user has left a file in a directory that is everyone's, such as /tmp.
func isStrangers(path string) bool {
	dir, err := os.Stat(filepath.Dir(path))
	return err == nil && dir.Mode()&fs.ModeSticky != 0 && belongsToAnother(path)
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
