// Package workload turns what users write (flags, a mix, a scenario file,
// vegeta's targets) into a loadgen.Config.
//
// One table of options serves both as flags and as a scenario's keys. Flags
// are set first, and the file then fills in only what they left alone.
package workload

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
)

// Settings is everything that was said about a run.
type Settings struct {
	// Load lacks its requests, its shape and its TLS settings: Config adds them.
	Load      loadgen.Config
	Deploy    Deploy
	WaitReady time.Duration
	FailFast  bool

	Files Files
	// LookupEnv supplies a scenario's ${NAME} values, and Env lists those used.
	LookupEnv func(name string) (string, bool)
	Env       []string

	url      *url.URL
	urlText  string // as a scenario wrote it, variables and all
	scenario string
	targets  string
	mix      string
	ramp     time.Duration
	tls      tlsFiles

	requests []request // a scenario's
	shared   request   // what it says of them all
	override override

	given   map[string]source // by option name
	filled  int               // how many variables have been filled in so far
	randoms uint64            // how many {{random}} values there are so far
}

// Deploy is a command to run under load.
type Deploy struct {
	Command, Dir               string
	At, Timeout, SettleTimeout time.Duration
}

// source says where an option was set. The zero value is its default.
type source uint8

const (
	byFile source = iota + 1
	byFlag
)

// New returns the default settings. A file named "-" is read from stdin.
func New(stdin io.Reader) *Settings {
	return &Settings{
		Load:      loadgen.DefaultConfig(),
		Deploy:    Deploy{At: 10 * time.Second, Timeout: 10 * time.Minute},
		Files:     Files{stdin: stdin},
		LookupEnv: os.LookupEnv,
		override:  override{header: http.Header{}},
		given:     map[string]source{},
	}
}

func (s *Settings) has(option string) bool { return s.given[option] != 0 }

// SetURL sets the target, in place of any that a file names.
func (s *Settings) SetURL(text string) (err error) {
	s.url, err = parseURL(text)
	s.given["url"] = byFlag
	return err
}

// Config reads the files that the settings name, and returns the load.
func (s *Settings) Config() (loadgen.Config, error) {
	if s.scenario != "" {
		if err := s.readScenario(); err != nil {
			return loadgen.Config{}, err
		}
	}
	requests, err := s.buildRequests()
	cfg := s.Load
	if cfg.Requests = requests; err != nil {
		return cfg, err
	}
	if cfg.Shard.Count > 1 && (cfg.RunID == "" || cfg.StartAt.IsZero()) {
		cfg.Warnings = append(cfg.Warnings, "shards merge into one run only if they are given the same --run-id and --start-at")
	}
	if cfg.Network.TLS, err = s.tls.config(); err != nil {
		return cfg, err
	}
	return cfg, errors.Join(s.shape(&cfg), s.checkCompanions(), s.checkDeploy(cfg.Duration))
}

// Scenario returns the load of a scenario file.
func Scenario(path string) (loadgen.Config, error) {
	s := New(nil)
	s.scenario = path
	cfg, err := s.Config()
	if cfg.Duration == 0 { // the caller has no deploy command to end the run
		cfg.Duration = s.Load.Duration
	}
	return cfg, err
}

// Mix returns the requests of a mix such as "fast:90,slow:10".
func Mix(target, mix string) ([]loadgen.Request, error) {
	s := New(nil)
	s.mix = mix
	if err := s.SetURL(target); err != nil {
		return nil, err
	}
	return s.buildRequests()
}

// Targets returns the requests of a file in one of vegeta's formats.
func Targets(path string) ([]loadgen.Request, error) {
	s := New(nil)
	s.targets = path
	return s.buildRequests()
}

// checkCompanions refuses an option that would silently do nothing.
func (s *Settings) checkCompanions() error {
	for _, pair := range [][2]string{
		{"deploy-at", "deploy"}, {"deploy-timeout", "deploy"}, {"settle-timeout", "deploy"},
		{"attempts-base", "attempts-header"}, {"backend-log-match", "backend-log"}, {"key", "cert"},
	} {
		// A file may prepare for a flag that only some of its runs are given.
		if s.given[pair[0]] == byFlag && !s.has(pair[1]) {
			return fmt.Errorf("--%s has no effect without --%s", pair[0], pair[1])
		}
	}
	return nil
}

func (s *Settings) checkDeploy(duration time.Duration) error {
	switch {
	case s.Deploy.Command == "":
		return nil
	case duration != 0 && s.Deploy.At >= duration:
		return fmt.Errorf("--deploy-at %v is not before the run's end at %v: give an earlier --deploy-at, or a longer --dur", s.Deploy.At, duration)
	case duration == 0 && s.has("stable-for") && s.Load.Criteria.StableFor == 0:
		return errors.New("with --stable-for 0 nothing would end the run after the deploy: give --dur")
	}
	return nil
}
