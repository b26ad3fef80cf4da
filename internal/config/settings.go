// Package config holds every setting in one table and resolves each from the
// environment, the project's kernkiln.toml, the user's, or its default.
package config

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// Config is the resolved value of every setting.
type Config struct {
	Dir          string
	MaxSize      int64
	Jobs         int
	TrimPaths    bool
	Root         string
	Timeout      time.Duration
	MemoryLimit  int64
	Audit        bool
	Incremental  bool
	ResidentSize int64
	ResidentIdle time.Duration
	NVRTC        string
	Remote       Remote

	// ProjectFile is the nearest kernkiln.toml above the current directory, or empty.
	ProjectFile string
	// Values says, for each row of Settings, what it was set to and where.
	Values []Value
}

// Remote is how to reach and use a Remote Execution API server.
type Remote struct {
	URL         string
	Instance    string
	ReadOnly    bool
	Headers     string
	CACert      string
	ClientCert  string
	ClientKey   string
	Timeout     time.Duration
	Exec        bool
	Platform    string
	Toolkit     string
	UploadTools bool
}

// Setting is one row of the table.
type Setting struct {
	// Key names the setting in kernkiln.toml; Variable derives from it.
	Key     string
	Default string
	Help    string
	Trust   Trust
	field   func(*Config) any
}

// Trust says where a setting may come from and whether it may be shown.
type Trust int

const (
	// Project settings may be set by a repository's kernkiln.toml.
	Project Trust = iota
	// User settings move data or load code, so a cloned repository cannot set them.
	User
	// Secret settings are User settings whose value is never printed.
	Secret
)

// Variable is the setting's name in the environment.
func (s Setting) Variable() string { return "KERNKILN_" + strings.ToUpper(s.Key) }

// Settings is the table. An empty default is explained by the help.
var Settings = []Setting{
	{"dir", "", "the cache and the private work directories; by default kernkiln in the user's cache directory", User, func(c *Config) any { return &c.Dir }},
	{"max_size", "10GB", "the size of the cache; least recently used entries go first", User, func(c *Config) any { return &c.MaxSize }},
	{"jobs", "", "stages at once, across all calls; by default make's jobserver, else the cores", Project, func(c *Config) any { return &c.Jobs }},
	{"trim_paths", "0", "make paths under the project root relative in every output", Project, func(c *Config) any { return &c.TrimPaths }},
	{"root", "", "the project root; by default the checkout that holds the source", User, func(c *Config) any { return &c.Root }},
	{"timeout", "", "end a stage that runs longer than this, and exit 124; by default none", Project, func(c *Config) any { return &c.Timeout }},
	{"memory_limit", "", "end a stage that holds more memory than this; by default none", Project, func(c *Config) any { return &c.MemoryLimit }},
	{"audit", "0", "also run plain nvcc, compare, and fail on a difference", Project, func(c *Config) any { return &c.Audit }},
	{"incremental", "1", "reuse the work done on a file's leading includes; the output is the same either way", Project, func(c *Config) any { return &c.Incremental }},
	{"resident_size", "", "memory for front-end snapshots; by default a quarter of the machine's or cgroup's", User, func(c *Config) any { return &c.ResidentSize }},
	{"resident_idle", "10m", "how long the resident process waits for work; 0 starts no background process", User, func(c *Config) any { return &c.ResidentIdle }},
	{"nvrtc", "", "the path of libnvrtc; by default the toolkit's, else the loader's", User, func(c *Config) any { return &c.NVRTC }},
	{"remote", "", "grpc://HOST:PORT or grpcs://HOST:PORT of a Remote Execution API server", User, func(c *Config) any { return &c.Remote.URL }},
	{"remote_instance", "", "the server's instance name", User, func(c *Config) any { return &c.Remote.Instance }},
	{"remote_read_only", "0", "use the server's results, and upload none", User, func(c *Config) any { return &c.Remote.ReadOnly }},
	{"remote_headers", "", "NAME=VALUE headers for the server, such as a token, separated by commas", Secret, func(c *Config) any { return &c.Remote.Headers }},
	{"remote_ca_cert", "", "a PEM file of the authorities that sign the server; by default the system's", User, func(c *Config) any { return &c.Remote.CACert }},
	{"remote_client_cert", "", "a PEM file with this client's certificate", User, func(c *Config) any { return &c.Remote.ClientCert }},
	{"remote_client_key", "", "a PEM file with this client's key", User, func(c *Config) any { return &c.Remote.ClientKey }},
	{"remote_timeout", "5s", "how long the server may stay silent before the compile goes on without it", User, func(c *Config) any { return &c.Remote.Timeout }},
	{"remote_exec", "0", "also run heavy stages on the server", User, func(c *Config) any { return &c.Remote.Exec }},
	{"remote_platform", "", "NAME=VALUE platform properties for remote stages, separated by commas", User, func(c *Config) any { return &c.Remote.Platform }},
	{"remote_toolkit", "", "the toolkit's directory on the workers; by default the same as here", User, func(c *Config) any { return &c.Remote.Toolkit }},
	{"remote_upload_tools", "0", "send NVIDIA's tools to the server, if their licence allows you to", User, func(c *Config) any { return &c.Remote.UploadTools }},
}

// set parses text by the type of the setting's field. Sizes are int64 and counts are int.
func (s Setting) set(c *Config, text string) error {
	switch field := s.field(c).(type) {
	case *string:
		// No shell has seen a path in a settings file.
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(text, "~/") {
			text = home + text[1:]
		}
		*field = text
	case *bool:
		switch strings.ToLower(text) {
		case "1", "true", "on", "yes":
			*field = true
		case "0", "false", "off", "no":
			*field = false
		default:
			return errors.New("want 1 or 0")
		}
	case *int:
		count, err := strconv.Atoi(text)
		if err != nil || count < 1 {
			return errors.New("want a whole number above 0")
		}
		*field = count
	case *int64:
		parse := units.FromHumanSize
		if strings.ContainsAny(text, "iI") {
			parse = units.RAMInBytes
		}
		size, err := parse(text)
		if err != nil || size <= 0 || size > 1<<62 {
			return errors.New("want a size above 0, such as 500MB or 2.5GiB")
		}
		*field = size
	case *time.Duration:
		duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || duration < 0 {
			return errors.New("want a time with a unit, such as 30s or 5m")
		}
		*field = duration
	}
	return nil
}
