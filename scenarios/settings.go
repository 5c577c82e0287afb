// Package scenarios turns what users write into the Plan of a run. The formats are
// described in docs/scenarios.md, and the YAML files in this folder are examples.
//
// One table of options (options.go) serves both as flags and as a scenario's keys. Flags are set first, and the file
// then fills in only what they left alone. A scenario, curl's flags, --mix and --targets each give requests as
// request.Request, which requests.go compiles for the engine.
package scenarios

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/curl"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/scenario"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// ReadPlan returns the whole run that a scenario file describes.
// Its duration is zero unless the file gives one.
func ReadPlan(path string) (Plan, error) {
	s := New(nil)
	s.scenarioPath = path
	err := s.complete()
	if !s.Options.Given("dur") && !s.Options.Given("stages") {
		s.plan.Load.Duration = 0
	}
	return s.plan, err
}

// Load returns only the load of a scenario file, for loadgen.Run. Its ${NAME}
// variables are taken from the environment.
//
// To act on the keys deploy, follow, wait-ready and fail-fast, use the package
// loadcheck. If the file has a deploy, a run of this Config cannot pass by itself.
func Load(path string) (loadgen.Config, error) {
	s := New(nil)
	s.scenarioPath = path
	err := s.complete()
	load := s.plan.Load
	if load.Duration == 0 { // nothing here runs the deploy whose settling would end the run
		load.Duration = loadgen.DefaultConfig().Duration
	}
	// Only the caller can run the deploy. Unless it marks one, the run cannot pass.
	if s.plan.AwaitsDeploy() && err == nil {
		err = errors.New("the scenario waits for a deploy, which loadgen.Run does not: the package loadcheck does")
	}
	if s.plan.HasDeploy() {
		load.Criteria.Deploy = true
		load.Warnings = append(load.Warnings,
			"the scenario has a deploy command, which loadgen.Run does not run: the package loadcheck does")
	}
	return load, err
}

// Settings collects the flags and the files of a run, and makes its Plan of them.
type Settings struct {
	Options   option.Table
	Files     *files.Reader
	Templates *template.Parser
	// SecretData has the paths of the data files that hold credentials.
	SecretData []string

	plan         Plan // most options write straight into it
	scenarioPath string
	requests     requestSources
	streams      streamFlags
	ramp         time.Duration
	tls          tlsFiles
	warnings     parse.Warnings
}

// New returns the default settings. A file named "-" is read from stdin.
func New(stdin io.Reader) *Settings {
	s := &Settings{
		Files:     files.NewReader(stdin),
		Templates: &template.Parser{LookupEnv: os.LookupEnv},
		plan:      defaultPlan(),
	}
	s.requests.curl = curl.New(s.Files, &s.warnings)
	s.Options = newTable(s)
	return s
}

// SetURL sets the target, in place of any that a file names.
func (s *Settings) SetURL(text string) (err error) {
	s.requests.url, err = request.ParseTarget(text)
	return err
}

// Plan reads the files that the settings name, and returns the run, checked.
func (s *Settings) Plan() (Plan, error) {
	if err := s.complete(); err != nil {
		return Plan{}, err
	}
	return s.plan, s.plan.Validate()
}

// complete adds to the plan what no single option can set.
func (s *Settings) complete() (err error) {
	if err := s.readScenario(); err != nil {
		return err
	}
	load := &s.plan.Load
	if err := s.compileTraffic(); err != nil {
		return err
	}
	if load.Network.TLS, err = s.tls.config(); err != nil {
		return err
	}
	err = errors.Join(shapeLoad(&s.plan, s.ramp, s.Options), s.Options.CheckNeeds(), s.requests.curl.Check())
	if err != nil {
		return err
	}
	if s.requests.curl.Removes(load.Rules.IDHeader) {
		s.warnings.Add("-H cannot remove the header that carries each request's id: --id-header '' does")
	}
	if load.Shard.Count > 1 && (load.RunID == "" || load.StartAt.IsZero()) {
		s.warnings.Add("shards merge into one run only if they are given the same --run-id and --start-at")
	}
	load.Warnings = s.warnings
	load.Secrets = append(load.Secrets, s.Templates.Secrets...)
	return nil
}

func (s *Settings) readScenario() (err error) {
	if s.scenarioPath == "" {
		return nil
	}
	reader := scenario.Reader{
		Path: s.scenarioPath, Options: s.Options,
		SkipURL: s.requests.url != nil || s.requests.targetsPath != "",
		Files:   s.Files, Templates: s.Templates, Warnings: &s.warnings,
	}
	s.requests.scenario, err = reader.Read()
	if s.Options.Find("deploy").Source == option.FromFile {
		s.plan.Deploy.Dir = filepath.Dir(s.scenarioPath)
	}
	if s.Options.Find("follow").Source == option.FromFile {
		s.plan.FollowDir = filepath.Dir(s.scenarioPath)
	}
	return err
}
