package deploy

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// A run with a duration has waited out a rollout once it has lasted as long as one without
	// would have: three times --stable-for, or its default.
	rolloutPatience  = 3
	defaultStableFor = 15 * time.Second
	// Without a deploy command, the versions of a run's first second are the old ones.
	firstLook = time.Second
	// A value that may be a document's own counts as a new version only if it is this unlikely
	// to have been there all along.
	newVersionAlpha = 0.001
)

// rollout follows one class's answers from the versions that the run began with to others. It
// needs no expected version.
type rollout struct {
	began   []string // "" stands for answers that name none
	answers int64
	// uncertain says that the values may not be the service's version at all.
	uncertain bool
	old, next presence
}

// presence is when a version answered, in time and in positions among a class's answers.
type presence struct {
	name                   string // the latest
	seen                   timeline.Occurrences
	first, last, widestGap int64
}

func (p *presence) add(s timeline.VersionAnswer, position int64) {
	if p.seen.Count == 0 {
		p.first, p.last = position, position-1
	}
	p.widestGap = max(p.widestGap, position-p.last)
	p.name, p.last = s.Version, position
	p.seen.Add(s.Due)
}

// isGone reports whether it has been absent for far longer than it ever was.
func (p *presence) isGone(answers int64) bool {
	return answers-p.last > max(timeline.GoneAnswers, timeline.GoneFactor*p.widestGap)
}

func (c *versionChecker) followRollout(s timeline.VersionAnswer) {
	r := c.rollouts.Of(s.Class)
	isBefore := s.Due <= c.Started.First+firstLook
	if c.HasDeploy() {
		isBefore = !c.DeployBegun(s.AnsweredAt) || s.Due <= c.Started.First
	}
	isOld := slices.Contains(r.began, s.Version)
	if isBefore && !isOld && len(r.began) < timeline.MaxVersions {
		r.began, isOld = append(r.began, s.Version), true
	}
	// An answer without a version is the old version's only if that never named one.
	if len(r.began) == 0 || s.Version == "" && !slices.Equal(r.began, []string{""}) {
		return
	}
	r.uncertain = r.uncertain || s.Version == "" || s.Request != nil && s.Request.VersionGuessed
	r.answers++
	if isOld {
		r.old.add(s, r.answers)
	} else {
		r.next.add(s, r.answers)
	}
}

// showsNewVersion reports whether a version came that the run did not begin with. Documents with
// versions of their own show several from the start, or rare ones spread over the whole run.
func (r *rollout) showsNewVersion() bool {
	if r.next.seen.Count == 0 || !r.uncertain {
		return r.next.seen.Count > 0
	}
	// This is the chance that so many answers, placed at random, lie so close together.
	k, share := float64(r.next.seen.Count), float64(r.next.last-r.next.first+1)/float64(r.answers)
	return len(r.began) == 1 && k*math.Pow(share, k-1) < newVersionAlpha
}

// rolloutState is how a rollout stands.
type rolloutState int

const (
	rolloutFine       rolloutState = iota // it is over, or none shows
	rolledBack                            // the new version came and went
	rolloutUnfinished                     // both versions answer
	rolloutUnseen                         // a rare class last had the old version, and has not been sent since
)

// stateSince says what the class has shown from a time on.
func (r *rollout) stateSince(from time.Duration) rolloutState {
	switch {
	case !r.showsNewVersion():
		return rolloutFine
	case r.next.isGone(r.answers) && r.next.seen.Last+timeline.GoneAtLeast <= r.old.seen.Last:
		return rolledBack
	case r.old.seen.Since(from) && r.old.last > r.next.first && !r.old.isGone(r.answers):
		return rolloutUnfinished
	case r.old.last > r.next.last:
		return rolloutUnseen
	default:
		return rolloutFine
	}
}

// finding describes a rollout that is not fine.
func (r *rollout) finding(state rolloutState) *result.Finding {
	old := cmp.Or(r.old.name, "the old version")
	if state == rolledBack {
		return check.Findingf("rolled_back", "rolled back: %v answered for %v, and the run ended on %v",
			r.next.name, r.next.seen.Last-r.next.seen.First, old).
			WithNext("Look in the deploy's output for why it was rolled back.")
	}
	return check.Findingf("rollout_unfinished",
		"unfinished: %v and %v both still answered at the end", old, r.next.name).
		WithNext(findTheOldReplica)
}

// troubledRollout returns the first class's rollout that is not fine as the run ends.
func (c *versionChecker) troubledRollout(end time.Duration) (*rollout, rolloutState) {
	for _, class := range append(c.Classes.Listed(), &c.Versions.Polls) {
		r := c.rollouts.Of(class)
		if state := r.stateSince(end - c.window()); state != rolloutFine {
			return r, state
		}
	}
	if r := c.lingering(); r != nil {
		return r, rolloutUnfinished
	}
	return nil, rolloutFine
}

// lingering returns the busiest class's rollout if that is an awaited deploy's, and has long been unfinished. Such a
// run waits so long that a rare old replica is bound to miss a window by chance, so it needs more proof of the end.
func (c *versionChecker) lingering() *rollout {
	if !c.Criteria.Awaited {
		return nil
	}
	busiest := &rollout{}
	for _, class := range append(c.Classes.Listed(), &c.Versions.Polls) {
		if r := c.rollouts.Of(class); r.answers > busiest.answers && r.showsNewVersion() {
			busiest = r
		}
	}
	if busiest.stateSince(0) != rolloutUnfinished || !busiest.old.seen.Since(busiest.next.seen.First+2*c.window()) {
		return nil
	}
	return busiest
}

func (c *versionChecker) IsRolling() bool { return c.lingering() != nil }

// judgeRollout fails a deploy that was rolled back, or that stayed unfinished for as long as a
// run waits.
func (c *versionChecker) judgeRollout(end time.Duration, j *check.Judgement) {
	r, state := c.troubledRollout(end)
	if state == rolloutFine {
		return
	}
	waitedFrom := r.next.seen.First
	if c.Deploy != nil && c.Deploy.End != nil {
		waitedFrom = time.Duration(*c.Deploy.End)
	}
	hasWaited := c.gaveUp || end-waitedFrom >= rolloutPatience*cmp.Or(c.Criteria.StableFor, defaultStableFor)
	finished := check.Condition{Name: "rollout", Implied: true, Verdict: result.Fail, Finding: r.finding(state)}
	if state == rolloutUnseen || state == rolloutUnfinished && !hasWaited {
		finished.Verdict = result.Inconclusive
		finished.Finding.Next = "Leave out --dur or raise it, so that the load follows the rollout to its end."
	}
	j.AddCheck(finished)
}
