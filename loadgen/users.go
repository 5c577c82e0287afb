package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen/internal/source/assets"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/rpc"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/writes"
	"github.com/loadcheck/loadcheck/validate/history"
)

// This file compiles what users do: logins, journeys, read-backs and asset fetches.

func (w *workload) addUsers() error {
	count, err := w.Users.count(w.Shard)
	if err != nil || count == 0 {
		return err
	}
	login, err := w.compileSteps("login", "", w.Users.Login)
	if err != nil {
		return err
	}
	for i, step := range w.Users.Login {
		if step.Verify != nil || step.Assets {
			return fmt.Errorf("login: step %s cannot have verify or assets", login[i].Class)
		}
		if expect := step.Expect; expect.Status.IsZero() { // a form's login ends in a redirect
			_ = expect.Status.UnmarshalText([]byte("2xx,3xx"))
			login[i].Expect = &expect
		}
	}
	w.users = users.NewPool(count, w.Shard, login, w.Users.Relogin)
	if w.hasBaseline() {
		w.users.Retries = 3 // the service may have errors of its own, and nothing is judged yet
	}
	w.userLoad = &history.UserLoad{Users: count, Relogin: history.Micros(w.Users.Relogin)}
	return nil
}

// compileJourney compiles a request of the mix that is sent in a session, if only as one step.
func (w *workload) compileJourney(name string, request *Request) ([]users.Step, error) {
	w.userLoad = cmp.Or(w.userLoad, &history.UserLoad{})
	written, prefix := request.Steps, name+"."
	if len(written) == 0 {
		written, prefix = []Step{{Request: *request}}, ""
		written[0].Class = name
	} else if len(request.Capture) > 0 || request.Verify != nil {
		return nil, fmt.Errorf("%s: capture and verify belong on one of its steps", name)
	}
	steps, err := w.compileSteps(name, prefix, written)
	if err != nil {
		return nil, err
	}
	journey := history.Journey{Name: name}
	var captures []Capture
	for i := range steps {
		step := &steps[i]
		journey.Classes = append(journey.Classes, step.Class)
		captures = slices.Concat(captures, step.Captures)
		step.Hooks = slices.Insert(step.Hooks, 0, users.CheckSession)
		if verify := written[i].Verify; verify != nil {
			if err := w.addWrite(step, verify, captures); err != nil {
				return nil, fmt.Errorf("%s: verify: %w", step.Class, err)
			}
		}
		if written[i].Assets || request.Assets {
			if err := w.addPage(step); err != nil {
				return nil, err
			}
		}
	}
	if len(request.Steps) > 0 {
		w.userLoad.Journeys = append(w.userLoad.Journeys, journey)
	}
	return steps, nil
}

// compileSteps compiles the steps of a journey or of the login.
func (w *workload) compileSteps(name, classPrefix string, written []Step) ([]users.Step, error) {
	if len(written) > maxSteps {
		return nil, fmt.Errorf("%s: it has %d steps, and the limit is %d", name, len(written), maxSteps)
	}
	var steps []users.Step
	for i := range written {
		s := &written[i]
		stepName := cmp.Or(s.Class, strconv.Itoa(i+1))
		class := classPrefix + stepName
		request, _, err := w.compileRequest(&s.Request, rpc.Call{ReadsFields: s.readsFields()})
		err = cmp.Or(s.check(i), err)
		if slices.ContainsFunc(steps, func(other users.Step) bool { return other.Class == class }) {
			err = errors.New("another step has this name")
		}
		if err != nil && stepName != name {
			err = fmt.Errorf("step %s: %w", stepName, err)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		request.KeepBody = slices.ContainsFunc(s.Capture, Capture.ReadsBody)
		steps = append(steps, users.Step{
			Request: request, Class: class, After: s.After, Captures: s.Capture,
			Hooks: []users.Hook{users.KeepCookies, users.CaptureValues},
		})
	}
	return steps, nil
}

// addWrite makes a step a write. The captures are those of its journey so far.
func (w *workload) addWrite(step *users.Step, verify *Verify, captures []Capture) error {
	if verify.Within < 0 || verify.Within > maxPause {
		return fmt.Errorf("within must be between zero and %v", maxPause)
	}
	readBack, _, err := w.compileRequest(&verify.Request, rpc.Call{ReadsFields: verify.Count != ""})
	if err != nil {
		return err
	}
	readBack.Expect = nil
	if w.writes == nil {
		w.writes = writes.NewReader(w.users, w.shardRPS(), w.Concurrency)
	}
	step.Hooks = append(step.Hooks, w.writes.Add(writes.Class{
		Name: step.Class, ReadBack: readBack, Count: verify.Count, Within: verify.Within, Captures: captures,
	}))
	w.userLoad.Writes = append(w.userLoad.Writes, history.WriteClass{Class: step.Class, Counted: verify.Count != ""})
	return nil
}

// addPage has the assets fetched that a step's responses name.
func (w *workload) addPage(step *users.Step) error {
	if w.assets == nil {
		var origins []string
		for _, text := range w.AssetOrigins {
			u, err := parseURL(text)
			if err != nil || u.User != nil || strings.Trim(u.RequestURI(), "/") != "" {
				return errors.New("an origin for assets is only a scheme and a host, such as https://cdn.example.com")
			}
			origins = append(origins, assets.Origin(u))
		}
		w.assets = assets.NewWatcher(origins, w.Timeout, w.sideRate())
		w.assets.MarkPages = w.Criteria.Awaited
		w.userLoad.Assets = true
	}
	step.KeepBody = true
	step.Hooks = append(step.Hooks, w.assets.FindAssets)
	return nil
}

// addUserSources adds the sources that the login and the mix have turned out to need.
func (w *workload) addUserSources() error {
	if len(w.AssetOrigins) > 0 && w.assets == nil {
		return errors.New("origins for assets are given, but no request has its assets checked")
	}
	if w.userLoad == nil {
		return nil
	}
	if w.users != nil {
		w.sources = append(w.sources, Source{Before: w.logIn, After: hook(w.users.EndLoad), Close: w.users.Close})
	}
	if a := w.assets; a != nil {
		w.sources = append(w.sources, Source{
			Before: withEngine(a.Start), Beside: hook(a.Watch), After: hook(a.Finish), Forget: a.Forget,
		})
	}
	if r := w.writes; r != nil {
		w.sources = append(w.sources, Source{
			Before: withEngine(r.Start), After: hook(r.ReadBack), Forget: r.Forget, Close: r.Close,
		})
	}
	if w.users != nil { // the fetches and read-backs above are the last to need a login
		w.sources = append(w.sources, Source{After: func(context.Context, *Session) { w.users.Close() }})
	}
	return w.checkClasses()
}

// checkClasses refuses a class of writes or of a journey's step that other requests
// share, since the verdict counts writes and journeys by their classes.
func (w *workload) checkClasses() error {
	uses := map[string]int{}
	for _, entry := range w.mix {
		for _, step := range entry.steps {
			uses[step.Class]++
		}
	}
	var own []string
	for _, write := range w.userLoad.Writes {
		own = append(own, write.Class)
	}
	for _, journey := range w.userLoad.Journeys {
		own = append(own, journey.Classes...)
	}
	for _, class := range own {
		if uses[class] > 1 {
			return fmt.Errorf("%s: a write or a journey needs a name that no other request has", class)
		}
	}
	return nil
}

// logIn logs the users in, and then finds out whether any request could show a lost session.
func (w *workload) logIn(ctx context.Context, s *Session) error {
	err := w.users.Start(ctx, s.engine)
	// A transcript shows each request once, so it has no probe.
	if err != nil || len(w.Users.Login) == 0 || len(w.mix) == 0 || w.Transcript != nil {
		return err
	}
	var journeys [][]users.Step
	for _, entry := range w.mix {
		journeys = append(journeys, entry.steps)
	}
	probe := w.users.Probe(ctx, journeys, w.userLoad.Writes)
	if probe.NeededBy == "" && len(w.Streams) > 0 {
		probe.Unknown = append(probe.Unknown, "the streams")
	}
	if probe.Unneeded() {
		w.Warnings = append(w.Warnings, history.LoginUnneeded)
	}
	s.Mark(history.Mark{Event: probe, Ignorable: !probe.Unneeded()})
	return nil
}
