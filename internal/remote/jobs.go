package remote

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/kernkiln/kernkiln/internal/config"
)

// The background jobs that speak to the server.
const (
	UploadJob = "upload"
	RelayJob  = "relay"
)

// jobVariable carries a job's settings, which hold tokens and so cannot be arguments.
const jobVariable = "KERNKILN_REMOTE_JOB"

func (s *Server) jobEnvironment() []string {
	job := config.Config{Dir: s.config.Dir, MaxSize: s.config.MaxSize, ResidentIdle: s.config.ResidentIdle, Remote: s.config.Remote}
	for _, path := range []*string{&job.Remote.CACert, &job.Remote.ClientCert, &job.Remote.ClientKey} {
		if *path != "" {
			*path, _ = filepath.Abs(*path) // the job runs in the root directory
		}
	}
	encoded, _ := json.Marshal(job) // plain data always encodes
	return append(os.Environ(), jobVariable+"="+string(encoded))
}

var errNotByHand = errors.New("this job is started by a compile")

func jobSettings() (*config.Config, error) {
	var cfg config.Config
	if json.Unmarshal([]byte(os.Getenv(jobVariable)), &cfg) != nil || cfg.Remote.URL == "" {
		return nil, errNotByHand
	}
	return &cfg, nil
}
