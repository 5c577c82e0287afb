package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios"
	"github.com/loadcheck/loadcheck/scenarios/option"
)

// runFlags is the command line of a run.
type runFlags struct {
	*scenarios.Settings
	flags   *flagSet
	judging []string // the names of the gate and deploy flags

	outputs                    loadcheck.Outputs
	prometheus                 string
	demo, quiet, version, once bool
}

func declareRun(fs *flagSet) *runFlags {
	r := &runFlags{Settings: scenarios.New(fs.stdin), flags: fs}
	for _, group := range r.Options {
		fs.group(group.Title)
		fs.options(group.Options)
		for _, o := range group.Options {
			if group.Judges {
				r.judging = append(r.judging, o.Name)
			}
		}
	}
	declareOutputs(fs, &r.outputs)
	fs.group("Other")
	fs.toggle(&r.once, "once", "send each request once, and show it with its answer; the deploy is not run")
	fs.text(&r.prometheus, "prometheus",
		"serve /metrics during the run at `[HOST:]PORT`; on loopback unless a host is given")
	fs.toggle(&r.quiet, "quiet,q", "show no progress, only the summary")
	fs.toggle(&r.demo, "demo", "use the built-in backend, even with gates, a deploy or a file")
	fs.toggle(&r.version, "version", "print loadcheck's version")
	return r
}

func (fs *flagSet) options(options []*option.Option) {
	for _, o := range options {
		fs.add(o.Name+","+o.Short, o.Usage, o.Flag())
	}
}

// parseRunWith reads the flags and the URL of a run that is to happen
// elsewhere, where lookupEnv says what a scenario's variables hold.
func parseRunWith(args []string, stdin io.Reader, lookupEnv func(string) (string, bool)) (*runFlags, error) {
	fs := newFlagSet()
	fs.stdin = stdin
	r := declareRun(fs)
	r.Templates.LookupEnv = lookupEnv
	if err := fs.parse(args); err != nil {
		return nil, err
	}
	return r, r.readTarget()
}

// readTarget takes the URL, or else decides on the demo backend.
func (r *runFlags) readTarget() error {
	args := r.flags.Args()
	if len(args) > 0 {
		if err := mistypedCommand(args[0]); err != nil {
			return err
		}
	}
	switch {
	case r.once && r.prometheus != "":
		return errors.New("--prometheus has nothing to serve with --once")
	case len(args) > 1:
		const advice = "put quotes around a value that holds spaces"
		return fmt.Errorf("a run takes one URL, but there are %d arguments: %s", len(args), advice)
	case len(args) == 1 && r.demo:
		return errors.New("give a URL or --demo, not both")
	case len(args) == 1:
		return r.SetURL(args[0])
	case r.demo || r.flags.Changed("scenario") || r.flags.Changed("targets") || r.flags.Changed("stream"):
		return nil
	}
	for _, name := range r.judging {
		if r.flags.Changed(name) {
			const advice = "is $URL unset? To use the built-in backend, add --demo"
			return fmt.Errorf("there is no URL for --%s to judge: %s", name, advice)
		}
	}
	for _, name := range []string{"unix-socket", "proxy", "resolve"} {
		if r.flags.Changed(name) {
			return fmt.Errorf("--%s needs a URL, such as http://localhost/", name)
		}
	}
	r.demo = true
	return nil
}

// mistypedCommand explains a word that stands where the URL should.
func mistypedCommand(word string) error {
	if !regexp.MustCompile(`^[A-Za-z]+$`).MatchString(word) {
		return nil
	}
	switch nearest, slip := parse.Nearest(word, append(commandNames(), "help")); {
	case word == nearest:
		return fmt.Errorf("the command goes before its flags: loadcheck %s [flags]", word)
	case word == "version":
		return errors.New("unknown command version: did you mean --version?")
	case slip:
		return fmt.Errorf("unknown command %s: did you mean %s?", word, nearest)
	}
	return nil
}

// meantAsBody matches what curl's --json takes: JSON, or @FILE.
var meantAsBody = regexp.MustCompile(`(?s)^\s*(@|\{\s*["']|["'].*["']\s*$|[{[].*[]}]\s*$)`)

// plan reads the files that the flags name, and checks the whole.
func (r *runFlags) plan() (loadcheck.Plan, error) {
	if meantAsBody.MatchString(r.outputs.JSON) {
		return loadcheck.Plan{}, errors.New("--json names the file for the summary, and not a body as in curl: " +
			"send JSON with --body and -H 'Content-Type: application/json', or write ./ before the file's name")
	}
	plan, err := r.Plan()
	if err != nil {
		return plan, err
	}
	plan.Load.Demo = r.demo
	inputs := slices.Clone(plan.Load.Criteria.BackendLogs)
	for _, file := range r.Files.Read {
		inputs = append(inputs, file.Path)
	}
	return plan, spareInputs(&r.outputs, inputs)
}
