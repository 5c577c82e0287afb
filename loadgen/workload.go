package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/pause"
	"github.com/loadcheck/loadcheck/loadgen/internal/schedule"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/loadgen/transcript"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	defaultClass = "default"
	// With history.Auto, at most this many requests a second go on fresh connections.
	maxAutoFresh = 50
)

// workload is a Config worked out once, so that sending is little more than
// copying bytes.
type workload struct {
	*Config
	mix     []*mixEntry // one for each of Requests
	classes []history.Class
	spec    schedule.Spec
	sources []*source.Source

	routes     *routes
	pauses     *pause.Watch
	secrets    *secret.Redactor
	userAgent  string
	transcript *transcript.Transcript // nil unless the run keeps one
}

// mixEntry is a Request that is ready to send. It has a target or a script.
type mixEntry struct {
	*Request
	classes  []string // of its steps; a request with a target has one
	target   *target
	endpoint string // the target's, as in validate.Request
	play     func(source.Journey)
}

func compile(cfg *Config, secrets *secret.Redactor) (*workload, error) {
	if err := cfg.checkSettings(); err != nil {
		return nil, err
	}
	pauses := &pause.Watch{}
	w := &workload{
		Config:    cfg,
		pauses:    pauses,
		spec:      schedule.Spec{RPS: cfg.RPS, Poisson: cfg.Poisson, Seed: cfg.Seed},
		routes:    newRoutes(cfg.Network, pauses),
		secrets:   secrets,
		userAgent: "loadcheck/" + buildinfo.Version(),
	}
	if cfg.Conn == history.Auto && !cfg.Criteria.JudgesDeploy() {
		cfg.Conn = history.Reuse
	}
	if cfg.Conn == history.Auto {
		w.spec.MaxFresh = maxAutoFresh
	}
	for _, stage := range cfg.Stages {
		w.spec.Stages = append(w.spec.Stages, schedule.Stage(stage))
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
		w.spec.Kinds = append(w.spec.Kinds, schedule.Kind{
			Weight: weight,
			Class:  w.addToClass(entry.classes[0], weight),
			Steps:  len(entry.classes),
		})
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
	entry := &mixEntry{Request: request, classes: []string{cmp.Or(request.Class, defaultClass)}}
	for _, src := range w.sources {
		if script, ok := src.Scripts[index]; ok {
			entry.classes, entry.play = script.Classes, script.Play
			return entry, nil
		}
	}
	if w.encoderFor(request.URL) != nil {
		entry.play = request.script()
		return entry, nil
	}
	var err error
	if entry.target, err = w.prepare(request.forSource(), scheduled); err != nil {
		return nil, err
	}
	entry.endpoint = "request " + strconv.Itoa(index)
	if fixed := entry.target.fixed; request.Vary == nil {
		// A list of targets may name the same one many times.
		head := fixed.AppendHead([]byte(entry.target.route.Address), "", false)
		entry.endpoint = fmt.Sprintf("%x %x", xxhash.Sum64(head), xxhash.Sum64(fixed.Body))
	}
	return entry, nil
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

// script returns what sends the request as a journey of one step.
func (r *Request) script() func(source.Journey) {
	build := r.builder()
	return func(journey source.Journey) {
		journey.Send(0, func(id string) (source.Request, error) {
			return build(users.Turn{Seq: journey.Seq(), Nth: journey.Nth(), ID: id})
		})
	}
}
