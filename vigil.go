package loadcheck

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/notice"
)

// lookEvery is how often a vigil looks for a deploy, or asks whether one has settled.
const lookEvery = 250 * time.Millisecond

// vigil is the Sink of a load that awaits a deploy. It holds the history back until a deploy is noticed, then passes on
// the part that begins with that deploy's baseline, and ends the load once the service has settled.
type vigil struct {
	plan     Plan
	detector *notice.Detector
	host     host
	// trusts, if set, is asked before anything is taken in. Once it says no, the rest of the load counts for nothing.
	trusts func() bool

	mu       sync.Mutex
	began    time.Time
	episodes history.Episodes
	over     bool // the load is ending

	// These are of the deploy in hand.
	deploy   *notice.Deploy
	analyzer *verdict.Analyzer
	origin   time.Duration // of its episode
	ended    time.Duration // it stands for the end of a deploy command
}

// host is what a vigil is kept for: one deploy, or all of them.
type host interface {
	// open returns where the history of a deploy goes, and the analyzer that it reaches there.
	// The analyzer is nil if the deploy is to be judged as a part of the one in hand.
	open(v *vigil, deploy *notice.Deploy) (history.Sink, *verdict.Analyzer)
	incident(v *vigil, trouble *notice.Trouble)
	// looked follows each look, and reports whether the load should end without a verdict.
	looked(v *vigil, now time.Duration) (stop bool)
	// ending comes before the history's end.
	ending(v *vigil, end history.End) error
}

// run sends the load until the vigil ends it.
func (v *vigil) run(ctx context.Context, sink history.Sink) error {
	load, _ := withCommands(v.plan)
	load.Sources = append(load.Sources, loadgen.Source{Control: v.control})
	return loadgen.Run(ctx, load, sink)
}

func (v *vigil) control(ctx context.Context, session *loadgen.Session) {
	for session.SleepUntil(ctx, session.Now()+lookEvery) {
		if v.look(session.Now(), session.Forget) {
			session.Stop()
			return
		}
	}
}

// Start implements history.Sink.
func (v *vigil) Start(start history.Start) error {
	v.began = start.Time
	return v.sinks().Start(start)
}

// Records implements history.Sink.
func (v *vigil) Records(records []history.Record) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.sinks().Records(records)
}

// Mark implements history.Sink.
func (v *vigil) Mark(mark history.Mark) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.sinks().Mark(mark)
}

// End implements history.Sink.
func (v *vigil) End(end history.End) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return errors.Join(v.host.ending(v, end), v.sinks().End(end))
}

// sinks leaves the detector out once the load is ending, so that it finds in the next load what came meanwhile.
func (v *vigil) sinks() history.Tee {
	if v.trusts != nil && !v.trusts() {
		return nil
	}
	sinks := history.Tee{&v.episodes}
	if !v.over {
		sinks = append(sinks, v.detector)
	}
	if v.plan.Watch != nil {
		sinks = append(sinks, v.plan.Watch)
	}
	return sinks
}

// show gives a mark only to whoever watches the load as it happens.
func (v *vigil) show(mark history.Mark) {
	if v.plan.Watch != nil {
		_ = v.plan.Watch.Mark(mark) // if it fails, it will for the next records too
	}
}

// look acts on what has happened since the last look, and reports whether the load should end.
func (v *vigil) look(now time.Duration, forget func(history.Horizon)) (stop bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.over || v.trusts != nil && !v.trusts() {
		return true
	}
	news := v.detector.Look(now)
	if news.Incident != nil {
		v.host.incident(v, news.Incident)
	}
	if horizon := v.episodes.Forget(news.KeepFrom); v.deploy == nil && news.Deploy == nil {
		forget(horizon)
	}
	if news.Deploy != nil {
		v.begin(news.Deploy, now, forget)
	}
	v.over = v.deploy != nil && v.isJudged(now)
	v.over = v.host.looked(v, now) || v.over
	return v.over
}

func (v *vigil) begin(deploy *notice.Deploy, now time.Duration, forget func(history.Horizon)) {
	sink, analyzer := v.host.open(v, deploy)
	if analyzer != nil || now < v.deploy.Began+v.plan.Deploy.Timeout {
		v.ended = now
	}
	if analyzer == nil {
		return
	}
	// A sink that fails goes on failing, so the load hears of it with the next records.
	horizon, _ := v.episodes.Open(sink, deploy.Mark())
	v.deploy, v.analyzer, v.origin = deploy, analyzer, horizon.At
	forget(horizon)
}

// isJudged reports whether the deploy has settled, or has had all the time that it gets. One that has done harm gets
// none for its rollout, so that its verdict can stop that.
func (v *vigil) isJudged(now time.Duration) bool {
	settled, trouble := v.analyzer.Settled(now - v.origin)
	settled = settled && !v.detector.IsMixed(history.TraitAssets) // which no checker waits for
	if !settled && now < v.deploy.Began+v.plan.Deploy.Timeout && !v.analyzer.Broken() {
		v.ended = max(v.ended, v.rollingUntil(now, trouble))
	}
	switch {
	case settled:
	case v.plan.FailFast && v.analyzer.Broken():
		_ = v.episodes.Mark(history.Mark{At: now, Kind: history.FailFast}) // likewise
	case !isTimeUp(v.analyzer, v.plan.Deploy, v.ended-v.origin, now-v.origin, trouble):
		return false
	case trouble != "":
		_ = v.episodes.Mark(history.Mark{At: now, Kind: history.GaveUp, Text: trouble})
	}
	v.detector.Judged(settled)
	return true
}

// rollingUntil returns when the rollout was last seen to go on: the old answered beside the new, as in a canary.
func (v *vigil) rollingUntil(now time.Duration, trouble string) time.Duration {
	traits := []history.Trait{history.TraitAssets}
	if v.detector.IsChanging() {
		traits = append(traits, history.TraitVersion, history.TraitInstance)
	} else if trouble != "" {
		traits = append(traits, history.TraitVersion)
	}
	return max(v.origin+v.analyzer.RollingUntil(now-v.origin), v.detector.MixedUntil(traits...))
}
