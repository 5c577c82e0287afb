package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/assets"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/writes"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// userSource joins what users do: logins, journeys, read-backs and asset fetches.
type userSource struct {
	*workload
	described history.UserLoad
	started   bool
	journeys  [][]users.Step // one for each request that has a script

	// Each of these is nil if the run does not use it.
	pool    *users.Pool
	reader  *writes.Reader
	watcher *assets.Watcher
}

// newUsers returns the source of a run's users, journeys, writes and assets, and
// the users themselves. Either is nil if the run has none.
func (w *workload) newUsers() (*source.Source, *users.Pool, error) {
	u := &userSource{workload: w}
	if err := u.addPool(); err != nil {
		return nil, nil, err
	}
	scripts := map[int]source.Script{}
	for i := range w.Requests {
		request := &w.Requests[i]
		if u.pool == nil && !request.needsScript() {
			continue
		}
		steps, err := u.stepsOf(request)
		if err != nil {
			return nil, nil, err
		}
		u.journeys = append(u.journeys, steps)
		scripts[i] = users.Script(steps, u.pool)
	}
	if len(w.AssetOrigins) > 0 && u.watcher == nil {
		return nil, nil, errors.New("origins for assets are given, but no request has its assets checked")
	}
	if u.pool == nil && len(scripts) == 0 {
		return nil, nil, nil
	}
	if err := u.checkClasses(scripts); err != nil {
		return nil, nil, err
	}
	src := &source.Source{Scripts: scripts, Before: u.before, Beside: u.beside, After: u.after, Close: u.close}
	src.Describe = func(load *history.Load) { load.Users = &u.described }
	return src, u.pool, nil
}

func (r *Request) needsScript() bool {
	return len(r.Steps) > 0 || len(r.Capture) > 0 || r.Verify != nil || r.Assets
}

func (u *userSource) addPool() error {
	count, err := u.Users.count(u.Shard)
	if err != nil || count == 0 {
		return err
	}
	login, err := u.prepareSteps("login", "", u.Users.Login)
	if err != nil {
		return err
	}
	for i, step := range u.Users.Login {
		if step.Verify != nil || step.Assets {
			return fmt.Errorf("login: step %s cannot have verify or assets", login[i].Class)
		}
		if step.Expect.Status.IsZero() { // a form's login ends in a redirect
			_ = step.Expect.Status.UnmarshalText([]byte("2xx,3xx"))
			login[i].Build = step.builder()
		}
	}
	u.pool = users.NewPool(count, u.Shard, login, u.Users.Relogin)
	u.described.Users = count
	u.described.Relogin = history.Micros(u.Users.Relogin)
	return nil
}

// stepsOf returns a request of the mix as a journey, if only of one step.
func (u *userSource) stepsOf(request *Request) ([]users.Step, error) {
	name := cmp.Or(request.Class, defaultClass)
	written, prefix := request.Steps, name+"."
	if len(written) == 0 {
		written, prefix = []Step{{Request: *request}}, ""
		written[0].Class = name
	} else if len(request.Capture) > 0 || request.Verify != nil {
		return nil, fmt.Errorf("%s: capture and verify belong on one of its steps", name)
	}
	steps, err := u.prepareSteps(name, prefix, written)
	if err != nil {
		return nil, err
	}
	journey := history.Journey{Name: name}
	var captured []string
	for i := range steps {
		step := &steps[i]
		journey.Classes = append(journey.Classes, step.Class)
		for _, c := range step.Captures {
			captured = append(captured, c.Name)
		}
		if verify := written[i].Verify; verify != nil {
			if err := u.addWrite(step, verify, slices.Clone(captured)); err != nil {
				return nil, fmt.Errorf("%s: verify: %w", step.Class, err)
			}
		}
		if written[i].Assets || request.Assets {
			if err := u.addPage(step); err != nil {
				return nil, err
			}
		}
	}
	if len(request.Steps) > 0 {
		u.described.Journeys = append(u.described.Journeys, journey)
	}
	return steps, nil
}

// prepareSteps checks the steps of a journey or the login, and makes their classes.
func (u *userSource) prepareSteps(name, classPrefix string, written []Step) ([]users.Step, error) {
	if len(written) > maxSteps {
		return nil, fmt.Errorf("%s: it has %d steps, and the limit is %d", name, len(written), maxSteps)
	}
	var steps []users.Step
	for i := range written {
		s := &written[i]
		stepName := cmp.Or(s.Class, strconv.Itoa(i+1))
		step := users.Step{Class: classPrefix + stepName, After: s.After, Build: s.builder()}
		for _, c := range s.Capture {
			step.Captures = append(step.Captures, users.Capture(c))
		}
		err := cmp.Or(s.check(i), u.checkRequest(&s.Request))
		if slices.ContainsFunc(steps, func(other users.Step) bool { return other.Class == step.Class }) {
			err = errors.New("another step has this name")
		}
		if err != nil && stepName != name {
			err = fmt.Errorf("step %s: %w", stepName, err)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func (u *userSource) addWrite(step *users.Step, verify *Verify, captured []string) error {
	if verify.Within < 0 || verify.Within > maxPause {
		return fmt.Errorf("within must be between zero and %v", maxPause)
	}
	request := verify.Request
	request.Expect = validate.Expect{}
	if err := u.checkRequest(&request); err != nil {
		return err
	}
	if u.reader == nil {
		u.reader = writes.NewReader(u.pool, u.shardRPS(), u.Concurrency)
	}
	step.Observers = append(step.Observers, u.reader.Add(writes.Class{
		Name: step.Class, Build: request.builder(), Count: verify.Count, Within: verify.Within, Captures: captured,
	}))
	u.described.Writes = append(u.described.Writes, history.WriteClass{Class: step.Class, Counted: verify.Count != ""})
	return nil
}

func (u *userSource) addPage(step *users.Step) error {
	if u.watcher == nil {
		origins, err := parseOrigins(u.AssetOrigins)
		if err != nil {
			return err
		}
		u.watcher = assets.NewWatcher(origins, u.Timeout)
		u.described.Assets = true
	}
	step.KeepBody = true
	step.Observers = append(step.Observers, u.watcher.Observer(step.Build))
	return nil
}

// checkClasses refuses a class of writes or of a journey's step that other requests
// share, since the verdict counts writes and journeys by their classes.
func (u *userSource) checkClasses(scripts map[int]source.Script) error {
	uses := map[string]int{}
	for i := range u.Requests {
		classes := []string{cmp.Or(u.Requests[i].Class, defaultClass)}
		if script, ok := scripts[i]; ok {
			classes = script.Classes
		}
		for _, class := range classes {
			uses[class]++
		}
	}
	var own []string
	for _, write := range u.described.Writes {
		own = append(own, write.Class)
	}
	for _, journey := range u.described.Journeys {
		own = append(own, journey.Classes...)
	}
	for _, class := range own {
		if uses[class] > 1 {
			return fmt.Errorf("%s: a write or a journey needs a name that no other request has", class)
		}
	}
	return nil
}

func (u *userSource) before(ctx context.Context, engine source.Engine) error {
	if u.pool != nil {
		err := u.pool.Start(ctx, engine)
		if failed, ok := errors.AsType[*users.LoginError](err); ok {
			return fmt.Errorf("user %d %w: %w", failed.User+1, ErrLogin, failed)
		}
		if err != nil {
			return err
		}
		u.probeLogin(ctx, engine)
	}
	if u.reader != nil {
		if err := u.reader.Start(ctx, engine); err != nil {
			return err
		}
	}
	if u.watcher != nil {
		u.watcher.Start(engine)
	}
	u.started = true
	return nil
}

// probeLogin finds out whether any request could show a lost session.
func (u *userSource) probeLogin(ctx context.Context, engine source.Engine) {
	// A transcript shows each request once.
	if len(u.Users.Login) == 0 || len(u.journeys) == 0 || u.transcript != nil {
		return
	}
	probe := u.pool.Probe(ctx, u.journeys, u.described.Writes)
	if probe.NeededBy == "" && len(u.Streams) > 0 {
		probe.Unknown = append(probe.Unknown, "the streams")
	}
	if probe.Unneeded() {
		u.Warnings = append(slices.Clip(u.Warnings), history.LoginUnneeded)
	}
	engine.Mark(history.Mark{Event: probe, Ignorable: !probe.Unneeded()})
}

func (u *userSource) beside(ctx context.Context, _ source.Engine) {
	if u.started && u.watcher != nil {
		u.watcher.Watch(ctx)
	}
}

func (u *userSource) after(ctx context.Context, _ source.Engine) {
	if !u.started { // the run was interrupted first
		return
	}
	if u.pool != nil {
		u.pool.EndLoad()
	}
	if u.watcher != nil {
		u.watcher.Finish(ctx)
	}
	if u.reader != nil {
		u.reader.ReadBack(ctx)
	}
	u.close() // no login may follow the history's end
}

func (u *userSource) close() {
	if u.pool != nil {
		u.pool.Close()
	}
	if u.reader != nil {
		u.reader.Close()
	}
}
