package loadcheck

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
	"github.com/loadcheck/loadcheck/validate/verdict/notice"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// retryAfter is the pause after a load that could not begin or go on.
	retryAfter = 2 * time.Second
	// A load is given up if the wall clock strays this far from the run's, or if the process did not run for longPause.
	clockJump = 2 * time.Second
	longPause = 5 * time.Second
	// wakeUpTime is how long a machine that may have slept gets to bring its network back.
	wakeUpTime = 5 * time.Second
)

// Journal is told what Watch finds, one call at a time. No call may block for long.
type Journal interface {
	// Noticed returns where the results of a deploy go. Judged follows before the next Noticed.
	Noticed(Rollout) (Outputs, error)
	// Judged comes with an error if an output is not whole. The summary is nil only with one.
	Judged(Rollout, *result.Summary, error)
	// Incident tells of trouble that is over, and that no deploy accounts for.
	Incident(Incident)
	// Status comes several times a second.
	Status(Status)
}

// Rollout is a deploy that something else started. To may be known only once it has been judged.
type Rollout struct {
	Began    time.Time
	From, To string // versions, or else a workload's images; empty if there are neither
	Sign     history.Trait
}

// Incident is a stretch of trouble.
type Incident struct {
	Began, Ended time.Time
	What         string
}

// Status is how a watched service is now.
type Status struct {
	Target   string   // the first URL
	Versions []string // that are answering
	// Deploying is the To of the deploy in hand, which may show only after its first sign.
	Deploying string
	// Trouble is nil if there is none. OfDeploy says that a deploy accounts for it.
	Trouble  *Incident
	OfDeploy bool
	Answers  bool // it has, at some time
	// Failing says that many requests fail, even if that has become usual.
	Failing bool
	Blind   bool   // see BlindAdvice
	Paused  string // why no load is being sent, if none is
}

// Watch sends the plan's load until ctx ends, and judges each deploy that it notices as an ordinary run. The plan must
// await a deploy, but neither its WaitDeploy nor its Outputs apply. An error says why the first load could not begin.
//
// Each load ends with its deploy's verdict, since only then are writes read back and sessions and streams accounted
// for. The next begins at once.
func Watch(ctx context.Context, plan Plan, journal Journal) error {
	if !plan.AwaitsDeploy() {
		return errors.New("the plan awaits no deploy")
	}
	if err := plan.Validate(); err != nil {
		return err
	}
	w := newWatcher(plan.WithImplied(), journal)
	for isFirst := true; ctx.Err() == nil; isFirst = false {
		round := w.newRound()
		err := round.run(ctx, round)
		if err != nil && isFirst && round.began.IsZero() && !loadgen.IsNotReady(err) {
			return err
		}
		select {
		case <-time.After(w.rest(round, err)):
		case <-ctx.Done():
		}
	}
	return nil
}

// watcher is the host of one vigil after another.
type watcher struct {
	plan     Plan
	journal  Journal
	detector *notice.Detector
	status   Status
	unable   *Incident // since when no load could begin
	// clock returns the wall clock's time alone, and the time for which this process has run.
	clock func() (time.Time, time.Duration)
}

func newWatcher(plan Plan, journal Journal) *watcher {
	started := time.Now()
	return &watcher{
		plan: plan, journal: journal, detector: &notice.Detector{Patience: plan.Deploy.Timeout},
		clock: func() (time.Time, time.Duration) {
			now := time.Now()
			return now.Round(0), now.Sub(started)
		},
	}
}

// rest follows a load, and returns how long to wait before the next.
func (w *watcher) rest(r *round, err error) time.Duration {
	if r.began.IsZero() && err != nil {
		now, _ := w.clock()
		w.unable = &Incident{Began: cmp.Or(w.unable, &Incident{Began: now}).Began, Ended: now, What: err.Error()}
	}
	wait := retryAfter
	switch {
	case r.lapse != "":
		w.status.Paused, wait = r.lapse, wakeUpTime
	case err != nil:
		w.status.Paused = cmp.Or(w.status.Paused, err.Error())
	default:
		return 0
	}
	w.status.Trouble, w.status.OfDeploy = w.unable, false
	w.journal.Status(w.status)
	return wait
}

func (w *watcher) open(v *vigil, deploy *notice.Deploy) (history.Sink, *verdict.Analyzer) {
	_ = v.episodes.Abandon(deploy.To + " was deployed before this deploy had settled") // a hearing never fails
	h := &hearing{journal: w.journal, deploy: deploy, began: v.began.Add(deploy.Began)}
	outputs, err := w.journal.Noticed(h.rollout())
	if err == nil {
		h.analysis, err = newAnalysis(outputs, nil, liveRun)
	}
	if h.err = err; err != nil {
		h.analysis, _ = newAnalysis(Outputs{}, nil, liveRun) // it opens no file
	}
	return h, h.analysis.analyzer
}

func (w *watcher) incident(v *vigil, t *notice.Trouble) { w.journal.Incident(*incidentOf(v, t)) }

func incidentOf(v *vigil, t *notice.Trouble) *Incident {
	if t == nil {
		return nil
	}
	return &Incident{Began: v.began.Add(t.From), Ended: v.began.Add(t.Last), What: t.What}
}

func (w *watcher) looked(v *vigil, _ time.Duration) (stop bool) {
	trouble, isIncident := w.detector.Trouble()
	w.status = Status{
		Target: w.status.Target, Versions: w.detector.Versions(), Blind: w.detector.IsBlind(),
		Answers: w.detector.HasAnswered(), Failing: w.detector.IsFailing(),
		Trouble: incidentOf(v, trouble), OfDeploy: !isIncident,
	}
	if v.deploy != nil {
		w.status.Deploying = v.deploy.To
	}
	w.journal.Status(w.status)
	return false
}

// ending lists the trouble that the load ends in, since the next load knows nothing of it.
func (w *watcher) ending(v *vigil, _ history.End) error {
	if trouble, isIncident := w.detector.Trouble(); isIncident && v.deploy == nil {
		w.incident(v, trouble)
	}
	w.detector.Judged(false) // if it was cut short
	return nil
}

// hearing is the Sink of one deploy's history. A failed output spoils only that deploy's verdict.
type hearing struct {
	journal  Journal
	analysis *analysis
	deploy   *notice.Deploy
	began    time.Time
	err      error
}

func (h *hearing) rollout() Rollout {
	return Rollout{Began: h.began, From: h.deploy.From, To: h.deploy.To, Sign: h.deploy.Sign}
}

func (h *hearing) note(err error) error {
	h.err = cmp.Or(h.err, err)
	return nil
}

// Start implements history.Sink.
func (h *hearing) Start(start history.Start) error {
	_ = h.note(h.analysis.Start(start))
	h.analysis.started = true // the analyzer has, even if the log has not
	return nil
}

// Records implements history.Sink.
func (h *hearing) Records(records []history.Record) error { return h.note(h.analysis.Records(records)) }

// Mark implements history.Sink.
func (h *hearing) Mark(mark history.Mark) error { return h.note(h.analysis.Mark(mark)) }

// End implements history.Sink. A run that was not saved whole cannot pass, just as it would not if it were read again.
func (h *hearing) End(end history.End) error {
	if _ = h.note(h.analysis.End(end)); h.err != nil {
		why := "the run could not be saved: " + h.err.Error()
		_ = h.analysis.analyzer.Mark(history.Mark{At: end.At, Kind: history.Incomplete, Text: why})
	}
	summary, err := h.analysis.conclude(h.err)
	h.journal.Judged(h.rollout(), summary, err)
	return nil
}

// round is a vigil that ends when the clock cannot be trusted. Connections do not survive a machine's sleep, so what
// the load meets after one says nothing of the service.
type round struct {
	*vigil
	watcher *watcher
	wall    time.Time
	ran     time.Duration
	lapse   string // what became of the clock, once something has
}

func (w *watcher) newRound() *round {
	r := &round{vigil: &vigil{plan: w.plan, detector: w.detector, host: w}, watcher: w}
	r.trusts = r.trustsClock
	return r
}

// Start implements history.Sink.
func (r *round) Start(start history.Start) error {
	w := r.watcher
	r.wall, r.ran = w.clock()
	if w.unable != nil {
		w.journal.Incident(*w.unable)
	}
	w.unable, w.status.Target = nil, start.Load.Target
	return r.vigil.Start(start)
}

// trustsClock gives up the deploy in hand the first time that it does not.
func (r *round) trustsClock() bool {
	if r.lapse != "" {
		return false
	}
	wall, ran := r.watcher.clock()
	switch strayed := (wall.Sub(r.wall) - (ran - r.ran)).Abs(); {
	case ran-r.ran > longPause:
		r.lapse = "loadcheck did not run for " + human.Duration(ran-r.ran)
	case strayed > clockJump:
		r.lapse = "the clock jumped by " + human.Duration(strayed) + ", or the machine slept"
	default:
		r.wall, r.ran = wall, ran
		return true
	}
	_ = r.episodes.Abandon(r.lapse) // a hearing never fails
	r.over = true
	return false
}
