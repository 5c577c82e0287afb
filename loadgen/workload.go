package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/loadgen/internal/dial"
	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/loadgen/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
)

const defaultClass = "default"

// workload is a Config worked out once, so that sending is little more than
// copying bytes.
type workload struct {
	*Config
	mix     []*mixEntry // one for each of Requests
	classes []history.Class
	spec    schedule.Spec
	sources []*source.Source

	routes    routes
	secrets   *secret.Set
	userAgent string
}

// mixEntry is a Request that is ready to send. It has a target or a script.
type mixEntry struct {
	*Request
	classes []string // of its steps; a request with a target has one
	target  *target
	play    func(source.Journey)
}

func compile(cfg *Config) (*workload, error) {
	if err := cfg.checkSettings(); err != nil {
		return nil, err
	}
	w := &workload{
		Config:    cfg,
		spec:      schedule.Spec{RPS: cfg.RPS, Poisson: cfg.Poisson, Seed: cfg.Seed},
		routes:    routes{network: cfg.Network, byKey: map[routeKey]*dial.Route{}},
		secrets:   &secret.Set{Spared: cfg.Criteria.ExpectVersion}, // blanked, it could never match
		userAgent: "loadcheck/" + buildinfo.Version(),
	}
	for _, stage := range cfg.Stages {
		w.spec.Stages = append(w.spec.Stages, schedule.Stage(stage))
	}
	w.secrets.Add(cfg.Secrets...)
	if cfg.Network.Proxy != nil {
		w.secrets.AddURL(cfg.Network.Proxy)
	}
	if err := w.addSources(); err != nil {
		return nil, err
	}
	if len(cfg.Requests) == 0 && w.sourceTarget() == "" {
		return nil, errors.New("there is no request to send")
	}
	if err := w.addRequests(); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *workload) addRequests() error {
	totalWeight := 0
	for i := range w.Requests {
		request := &w.Requests[i]
		entry, err := w.newMixEntry(i)
		if err != nil && len(w.Requests) > 1 {
			err = fmt.Errorf("request %d (%s): %w", i+1, cmp.Or(request.Class, defaultClass), err)
		}
		if err != nil {
			return err
		}
		weight := cmp.Or(request.Weight, 1)
		if weight < 0 || weight > maxTotalWeight-totalWeight {
			return fmt.Errorf("weights must be positive and add up to %s at most", human.Count(maxTotalWeight))
		}
		totalWeight += weight
		w.mix = append(w.mix, entry)
		w.spec.Kinds = append(w.spec.Kinds, schedule.Kind{Weight: weight, Class: w.addToClass(entry.classes[0], weight)})
		for _, class := range entry.classes[1:] {
			w.addToClass(class, weight)
		}
		if len(w.classes) > maxClasses {
			return fmt.Errorf("a run has at most %d classes", maxClasses)
		}
	}
	return nil
}

func (w *workload) newMixEntry(index int) (*mixEntry, error) {
	request := &w.Requests[index]
	if u, err := url.Parse(request.URL); err == nil {
		w.secrets.AddURL(u)
	}
	w.secrets.AddHeader(request.Header)
	entry := &mixEntry{Request: request, classes: []string{cmp.Or(request.Class, defaultClass)}}
	for _, src := range w.sources {
		if script, ok := src.Scripts[index]; ok {
			entry.classes, entry.play = script.Classes, script.Play
			return entry, nil
		}
	}
	if w.encoderFor(request.URL) != nil {
		entry.play = request.play
		return entry, nil
	}
	var err error
	entry.target, err = w.newTarget(request.forSource(), false)
	return entry, err
}

// addToClass returns the class's position, adding it if it is new.
func (w *workload) addToClass(name string, weight int) int {
	i := slices.IndexFunc(w.classes, func(c history.Class) bool { return c.Name == name })
	if i < 0 {
		i = len(w.classes)
		w.classes = append(w.classes, history.Class{Name: name})
	}
	w.classes[i].Weight += weight
	return i
}

func (r *Request) forSource() source.Request {
	return source.Request{Method: r.Method, URL: r.URL, Header: r.Header, Body: r.Body, Expect: &r.Expect}
}

// play is the script of a request that a source must encode.
func (r *Request) play(journey source.Journey) {
	journey.Send(0, func(id string) (source.Request, error) {
		request := r.forSource()
		if r.Vary == nil {
			return request, nil
		}
		v := r.Vary(Turn{Seq: journey.Seq(), Nth: journey.Nth(), ID: id})
		if v.Header != nil {
			request.Header = v.Header
		}
		if v.Body != nil {
			request.Body = v.Body
		}
		if u, err := url.Parse(r.URL); err == nil && v.Target != "" {
			request.URL = (&url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}).String() + v.Target
		}
		return request, nil
	})
}
