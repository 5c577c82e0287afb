package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

const (
	defaultQuiet  = 500 * time.Millisecond
	scriptTimeout = 2 * time.Minute
)

// step is one verb of a deploy, with its options. A step returns only when it
// has seen its effect, or fails.
type step struct {
	Start   string   `yaml:"start"`
	Version string   `yaml:"version"`
	Serve   []string `yaml:"serve"`
	Restart bool     `yaml:"restart"`

	Ready  string        `yaml:"ready"`
	Every  time.Duration `yaml:"every"`
	Passes int           `yaml:"passes"`

	Drain string        `yaml:"drain"`
	Quiet time.Duration `yaml:"quiet"`

	Install string `yaml:"install"` // a version
	Run     string `yaml:"run"`     // a shell script
	In      string `yaml:"in"`      // the replica for either; the first if left out

	Term  string        `yaml:"term"`
	Stop  string        `yaml:"stop"`
	Route []string      `yaml:"route"`
	Touch string        `yaml:"touch"`
	See   string        `yaml:"see"`
	Sleep time.Duration `yaml:"sleep"`
}

// replica returns the name of the replica that the step is about, if it has one.
func (s step) replica() string { return cmp.Or(s.Start, s.Ready, s.Drain, s.Term, s.Stop, s.In) }

func (s step) checkOptions() error {
	verbs := map[string]bool{
		"start": s.Start != "", "ready": s.Ready != "", "drain": s.Drain != "", "term": s.Term != "",
		"stop": s.Stop != "", "install": s.Install != "", "run": s.Run != "", "route": len(s.Route) > 0,
		"touch": s.Touch != "", "see": s.See != "", "sleep": s.Sleep > 0,
	}
	all := slices.Sorted(maps.Keys(verbs))
	maps.DeleteFunc(verbs, func(_ string, given bool) bool { return !given })
	switch {
	case len(verbs) != 1:
		return fmt.Errorf("a step has exactly one of %s", strings.Join(all, ", "))
	case verbs["start"] != (s.Version != ""):
		return errors.New("start and version go together")
	case !verbs["start"] && (s.Serve != nil || s.Restart):
		return errors.New("serve and restart go with start")
	case !verbs["ready"] && (s.Every != 0 || s.Passes != 0):
		return errors.New("every and passes go with ready")
	case !verbs["drain"] && s.Quiet != 0:
		return errors.New("quiet goes with drain")
	case !verbs["install"] && !verbs["run"] && s.In != "":
		return errors.New("in goes with install or run")
	case min(s.Every, s.Quiet) < 0 || s.Passes < 0:
		return errors.New("no option may be negative")
	case verbs["touch"]:
		return checkName(s.Touch)
	}
	return nil
}

// check reports why the step cannot be part of an experiment with these replicas.
func (s step) check(e *Experiment, replicas []string) error {
	if err := s.checkOptions(); err != nil {
		return err
	}
	switch {
	case e.stack.Driver == composeDriver && s.replica() != "":
		return errors.New(`to start or stop a Compose service, use run, with {{program "compose"}}`)
	case e.stack.Driver == backendDriver && s.Install != "":
		return errors.New("install needs a stack: the demo backend has no files")
	case e.stack.NotHTTP && s.Ready != "":
		return errors.New("ready needs replicas that speak HTTP")
	case e.Proxy == "" && s.Route != nil:
		return errors.New("route needs a proxy")
	}
	named := s.Route
	if name := s.replica(); name != "" {
		named = []string{name}
	}
	for _, name := range named {
		if !slices.Contains(replicas, name) {
			return fmt.Errorf("there is no replica %q, only %s", name, human.List(replicas))
		}
	}
	return nil
}

// describe writes the step as a line of a shell script: a run step as its
// commands, and any other as a comment that says what to do.
func (s step) describe(r renderer) (string, error) {
	var text string
	switch {
	case s.Run != "":
		script, err := r.render("run", s.Run)
		return strings.TrimSpace(script), err
	case s.Start != "":
		text = fmt.Sprintf("Start %s on %s", s.Version, s.Start)
		if len(s.Serve) > 0 {
			text = withFlags(text+", with", s.Serve)
		}
		if s.Restart {
			text += ", and start it again whenever it ends"
		}
	case s.Ready != "":
		text = fmt.Sprintf("Wait until %s passes %s", s.Ready, human.Plural(cmp.Or(s.Passes, 1), "health probe"))
	case s.Drain != "":
		text = fmt.Sprintf("Wait until %s has had no work for %s", s.Drain, cmp.Or(s.Quiet, defaultQuiet))
	case s.Install != "":
		text = "Put the files of " + s.Install + " in place"
	case s.Term != "":
		text = "Send SIGTERM to " + s.Term
	case s.Stop != "":
		text = "Stop " + s.Stop + " with SIGTERM, and wait until it has ended"
	case s.Route != nil:
		text = "Change the proxy's config to route to " + human.List(s.Route)
	case s.Touch != "":
		return "touch " + r.data.Dir + "/" + s.Touch, nil
	case s.See != "":
		text = "Wait until " + s.See + " answers"
	default:
		return fmt.Sprint("sleep ", s.Sleep.Seconds()), nil
	}
	return "# " + text, nil
}

// perform carries out steps, and notes what each did in a sentence.
func (b *testbed) perform(ctx context.Context, steps []step, note func(string)) error {
	for i, s := range steps {
		if err := b.performOne(ctx, s, note); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

func (b *testbed) performOne(ctx context.Context, s step, note func(string)) error {
	switch {
	case s.Route != nil:
		did := b.experiment.Proxy + ", still the same process, loaded a config that routes to " + human.List(s.Route)
		return noteIfDone(b.proxy.route(ctx, s.Route), note, did)
	case s.Touch != "":
		err := os.WriteFile(filepath.Join(b.dir, s.Touch), nil, 0o666)
		return noteIfDone(err, note, "the file "+s.Touch+" was created")
	case s.See != "":
		return b.awaitVersion(ctx, s.See) // the story has the load's own record of it
	case s.Sleep > 0:
		return sleep(ctx, s.Sleep)
	default:
		return b.driver.perform(ctx, s, note)
	}
}

// runScript carries out a run step. It is noted as it begins, since what the
// load then sees is its effect.
func (s step) runScript(
	ctx context.Context, b *testbed, r renderer, shell func(string) (*exec.Cmd, error), note func(string),
) error {
	script, err := r.render("run", s.Run)
	if err != nil {
		return err
	}
	cmd, err := shell("set -e\n" + script)
	if err != nil {
		return err
	}
	shown, _ := s.describe(b.experiment.exampleRenderer(b.setup)) // it rendered when the file was read
	firstLine, _, more := strings.Cut(shown, "\n")
	if more {
		firstLine += " …"
	}
	note("$ " + firstLine)
	_, err = runToEnd(ctx, "the script", cmd, scriptTimeout)
	return err
}

// noteIfDone notes what a step did, unless it failed with err.
func noteIfDone(err error, note func(string), did string) error {
	if err == nil {
		note(did)
	}
	return err
}
