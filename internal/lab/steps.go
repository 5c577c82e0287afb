package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// step is one verb of a deploy, with its options. Each returns only when it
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

	Term  string        `yaml:"term"`
	Stop  string        `yaml:"stop"`
	Route []string      `yaml:"route"`
	Touch string        `yaml:"touch"`
	See   string        `yaml:"see"`
	Sleep time.Duration `yaml:"sleep"`
}

func (s step) check(slots []string) error {
	verbs := map[string]bool{
		"start": s.Start != "", "ready": s.Ready != "", "drain": s.Drain != "", "term": s.Term != "", "stop": s.Stop != "",
		"route": len(s.Route) > 0, "touch": s.Touch != "", "see": s.See != "", "sleep": s.Sleep > 0,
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
	case min(s.Every, s.Quiet) < 0 || s.Passes < 0:
		return errors.New("no option may be negative")
	case verbs["touch"]:
		return checkName(s.Touch)
	}
	named := s.Route
	if name := cmp.Or(s.Ready, s.Drain, s.Term, s.Stop); name != "" {
		named = []string{name}
	}
	for _, name := range named {
		if !slices.Contains(slots, name) {
			return fmt.Errorf("there is no replica %q, only %s", name, human.List(slots))
		}
	}
	return nil
}

// teller adds a sentence to the run's story.
type teller func(string)

func (r *rig) perform(ctx context.Context, steps []step, tell teller) error {
	for i, s := range steps {
		did, err := r.step(ctx, s, tell)
		if err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
		if did != "" {
			tell(did)
		}
	}
	return nil
}

func (r *rig) step(ctx context.Context, s step, tell teller) (did string, err error) {
	switch {
	case s.Start != "":
		return s.Version + " started on " + s.Start, r.replicas[s.Start].start(ctx, s.Version, s.Serve, s.Restart)
	case s.Ready != "":
		return r.replicas[s.Ready].awaitReady(ctx, cmp.Or(s.Every, 100*time.Millisecond), cmp.Or(s.Passes, 1))
	case s.Drain != "":
		return s.Drain + " has no work left", r.replicas[s.Drain].drain(ctx, cmp.Or(s.Quiet, 500*time.Millisecond))
	case s.Term != "":
		return "", r.replicas[s.Term].term(tell)
	case s.Stop != "":
		return r.replicas[s.Stop].stop(ctx, tell)
	case s.Route != nil:
		return fmt.Sprintf("%s, still the same process, loaded a config that routes to %s", r.proxy.kind.program, human.List(s.Route)),
			r.proxy.route(ctx, s.Route)
	case s.Touch != "":
		return "the file " + s.Touch + " was created", os.WriteFile(filepath.Join(r.state, s.Touch), nil, 0o666)
	case s.See != "":
		return "", r.proxy.see(ctx, s.See) // the story has the load's own sighting
	default:
		return "", sleep(ctx, s.Sleep)
	}
}

func (r *replica) awaitReady(ctx context.Context, every time.Duration, passes int) (string, error) {
	streak := 0
	return fmt.Sprintf("%s passed %s", r.name, human.Plural(passes, "health probe")),
		await(ctx, r.name+" to be ready", every, func() (bool, error) {
			streak++
			if status, _ := probe(ctx, r.addr); status != http.StatusOK {
				streak = 0
			}
			return streak == passes, r.intact()
		})
}

func (r *replica) drain(ctx context.Context, quiet time.Duration) error {
	return await(ctx, r.name+" to run out of work", 200*time.Millisecond, func() (bool, error) {
		a, err := r.activity()
		return a.inFlight == 0 && time.Since(a.last) >= quiet, err
	})
}

func (r *replica) term(tell teller) error {
	a, err := r.activity()
	switch err = errors.Join(err, r.intact()); {
	case err != nil:
		return err
	case !r.running() || !r.termed.IsZero():
		return fmt.Errorf("%s is not running, or is stopping already", r.name)
	case a.last.IsZero():
		return fmt.Errorf("none of the load has reached %s, so stopping it would show nothing", r.name)
	}
	r.endSupervision()
	r.termed = time.Now()
	r.process.signal(syscall.SIGTERM)
	tell(fmt.Sprintf("%s on %s got SIGTERM with %s in flight", r.version, r.name, human.Plural(a.inFlight, "request")))
	return nil
}

func (r *replica) stop(ctx context.Context, tell teller) (string, error) {
	if r.termed.IsZero() || !r.running() {
		if err := r.term(tell); err != nil {
			return "", err
		}
	}
	how := "has ended"
	if r.process.endWithin(ctx, killAfter-time.Since(r.termed)) {
		how = "was killed"
	}
	r.process = nil
	return fmt.Sprintf("%s on %s %s", r.version, r.name, how), ctx.Err()
}
