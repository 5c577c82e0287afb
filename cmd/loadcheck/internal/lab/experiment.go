package lab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Experiment is an experiment file, read and checked.
type Experiment struct {
	Name string `yaml:"-"`
	// Like names an experiment whose settings this one starts from.
	Like    string `yaml:"like"`
	Title   string `yaml:"title"`
	Finding string `yaml:"finding"`
	// Stack names what is deployed; if empty, that is the demo backend.
	Stack string        `yaml:"stack"`
	Proxy string        `yaml:"proxy"`
	Needs []requirement `yaml:"needs"`

	Timing timing `yaml:"timing"`
	Quick  timing `yaml:"quick"`
	Setup  setup  `yaml:",inline"`
	// Cases each change the setup in their own way. There is at least one.
	Cases    []variant `yaml:"cases"`
	Rollback *rollback `yaml:"rollback"`

	Columns   []Figure    `yaml:"columns"`
	Expect    []condition `yaml:"expect"` // of all cases together
	Published *published  `yaml:"published"`

	source   string   // the name or path that it was read from
	chosenBy []string // the arguments that asked for it
	stack    stack
	proxy    proxyKind
}

// timing holds the run flags of the same names.
type timing struct {
	Dur           time.Duration `yaml:"dur"`
	DeployAt      time.Duration `yaml:"deploy-at"`
	StableFor     time.Duration `yaml:"stable-for"`
	SettleTimeout time.Duration `yaml:"settle-timeout"`
}

// setup is what one run does.
type setup struct {
	Replicas []string          `yaml:"replicas"` // they run v1, and are routed to, at the start
	Command  string            `yaml:"command"`  // replaces the stack's
	Serve    []string          `yaml:"serve"`    // flags for every replica
	Config   map[string]string `yaml:"config"`   // parts of the proxy's config and the stack's files, by name

	RPS         float64          `yaml:"rps"`
	Concurrency int              `yaml:"concurrency"`
	Conn        history.ConnMode `yaml:"conn"`
	Mix         []request        `yaml:"mix"`
	Streams     []stream         `yaml:"streams"`

	Deploy        []step `yaml:"deploy"`
	ExpectVersion string `yaml:"expect-version"`
}

// variant is one case of an experiment.
type variant struct {
	Name   string      `yaml:"name"`
	Title  string      `yaml:"title"` // if the experiment's does not say what this case does
	Setup  setup       `yaml:",inline"`
	Expect []condition `yaml:"expect"`
}

// rollback is a second deploy, which follows a run that failed.
type rollback struct {
	Deploy        []step      `yaml:"deploy"`
	ExpectVersion string      `yaml:"expect-version"`
	Expect        []condition `yaml:"expect"`
}

// published holds what others reported of the same deploy.
type published struct {
	Note    string             `yaml:"note"`
	Figures map[Figure]float64 `yaml:"figures"`
}

// with returns s, changed wherever change has a value.
func (s setup) with(change setup) setup {
	config := map[string]string{}
	maps.Copy(config, s.Config)
	maps.Copy(config, change.Config)
	return setup{
		Replicas:      listOr(change.Replicas, s.Replicas),
		Command:       cmp.Or(change.Command, s.Command),
		Serve:         listOr(change.Serve, s.Serve),
		Config:        config,
		RPS:           cmp.Or(change.RPS, s.RPS),
		Concurrency:   cmp.Or(change.Concurrency, s.Concurrency),
		Conn:          cmp.Or(change.Conn, s.Conn),
		Mix:           listOr(change.Mix, s.Mix),
		Streams:       listOr(change.Streams, s.Streams),
		Deploy:        listOr(change.Deploy, s.Deploy),
		ExpectVersion: cmp.Or(change.ExpectVersion, s.ExpectVersion),
	}
}

// describeClient says what the load is made of, and how it connects.
func (s setup) describeClient() string {
	var requests []string
	for _, r := range s.Mix {
		requests = append(requests, cmp.Or(r.Method, http.MethodGet)+" "+r.Path)
	}
	connections := "uses both new and reused connections"
	switch s.Conn {
	case history.Fresh:
		connections = "opens a connection for each request"
	case history.Reuse, "":
		connections = "reuses its connections"
	}
	return "sends " + human.List(requests) + ", and " + connections
}

func listOr[T any](list, otherwise []T) []T {
	if list == nil {
		return otherwise
	}
	return list
}

// requirements lists the programs that the experiment needs. Its own entry for a
// program replaces the proxy's or the stack's.
func (e *Experiment) requirements() []requirement {
	all := slices.Concat(e.Needs, e.stack.Needs)
	if e.Proxy != "" {
		all = append(all, e.proxy.Needs)
	}
	slices.SortStableFunc(all, func(a, b requirement) int { return cmp.Compare(a.Program, b.Program) })
	return slices.CompactFunc(all, func(a, b requirement) bool { return a.Program == b.Program })
}

// replicaNames names every replica that a run of s can have.
func (e *Experiment) replicaNames(s setup) []string {
	names := slices.Clone(s.Replicas)
	for _, step := range e.steps(s) {
		if step.Start != "" {
			names = append(names, step.Start)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (e *Experiment) steps(s setup) []step {
	if e.Rollback == nil {
		return s.Deploy
	}
	return slices.Concat(s.Deploy, e.Rollback.Deploy)
}

func (e *Experiment) check() error {
	switch {
	case e.Title == "":
		return errors.New("it has no title")
	case e.Rollback != nil && len(e.Rollback.Deploy) == 0:
		return errors.New("its rollback has no deploy steps")
	}
	for _, need := range e.requirements() {
		if need.Program == "" || strings.ContainsRune(need.Program, '/') {
			return errors.New("each entry under needs must name a program on PATH")
		}
	}
	for _, t := range []timing{e.Timing, e.Quick} {
		if t.DeployAt <= 0 || min(t.Dur, t.StableFor, t.SettleTimeout) < 0 || t.Dur != 0 && t.DeployAt >= t.Dur {
			return errors.New("deploy-at must be above zero and before dur, and no time may be negative")
		}
	}
	seen := map[string]bool{}
	for _, c := range e.Cases {
		if err := checkName(c.Name); err != nil {
			return fmt.Errorf("cases: %w", err)
		}
		if seen[c.Name] {
			return fmt.Errorf("two cases are named %s", c.Name)
		}
		seen[c.Name] = true
		if err := e.checkSetup(c.Setup); err != nil {
			return fmt.Errorf("case %s: %w", c.Name, err)
		}
	}
	return e.checkClasses()
}

// checkClasses finds a figure of a class that no case has.
func (e *Experiment) checkClasses() error {
	figures := slices.Clone(e.Columns)
	conditions := slices.Clone(e.Expect)
	classes := map[string]bool{}
	if e.Rollback != nil {
		conditions = append(conditions, e.Rollback.Expect...)
	}
	for _, c := range e.Cases {
		conditions = append(conditions, c.Expect...)
		for _, r := range c.Setup.Mix {
			classes[cmp.Or(r.Class, "default")] = true
		}
	}
	for _, c := range conditions {
		figures = append(figures, c.figure)
	}
	for _, f := range figures {
		if class, _ := f.split(); class != "" && !classes[class] {
			return fmt.Errorf("%s: the mix has no class %q", f, class)
		}
	}
	return nil
}

func (e *Experiment) checkSetup(s setup) error {
	if len(s.Replicas) == 0 || len(s.Deploy) == 0 || len(s.Mix) == 0 {
		return errors.New("replicas, mix and deploy must each have an entry")
	}
	if err := s.checkPaths(); err != nil {
		return err
	}
	if err := e.checkDriver(s); err != nil {
		return err
	}
	replicas := e.replicaNames(s)
	for _, name := range replicas {
		if err := checkName(name); err != nil {
			return fmt.Errorf("replicas: %w", err)
		}
	}
	for i, step := range e.steps(s) {
		if err := step.check(e, replicas); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	if _, err := e.recipe(s, e.steps(s)); err != nil {
		return err
	}
	_, err := e.load(s, "127.0.0.1")
	return err
}

// checkDriver finds a setting that the stack's driver lacks or would ignore.
func (e *Experiment) checkDriver(s setup) error {
	driver := e.stack.Driver
	hasCommand := cmp.Or(s.Command, e.stack.Command) != ""
	switch {
	case hasCommand != (driver == commandDriver):
		return errors.New("command goes with a stack whose driver is command, which needs one")
	case driver == composeDriver && (e.Proxy != "" || len(s.Serve) > 0):
		return errors.New("with Compose, the proxy and the servers' flags belong in " + composeFile)
	case driver == commandDriver && e.Proxy == "" && (len(s.Replicas) > 1 || e.stack.NotHTTP):
		return errors.New("without a proxy, there can be only one replica, and it must speak HTTP")
	}
	return nil
}

// checkName admits the names that are safe in paths and in proxy configs.
func checkName(name string) error {
	if ok, _ := regexp.MatchString(`^[a-zA-Z0-9][a-zA-Z0-9_-]{0,63}$`, name); !ok {
		return fmt.Errorf("%q is not a name: use up to 64 letters, digits, - and _", name)
	}
	return nil
}
