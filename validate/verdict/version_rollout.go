package verdict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/finding"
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
	seen                   sightings
	first, last, widestGap int64
}

func (p *presence) add(s sighting, position int64) {
	if p.seen.count == 0 {
		p.first, p.last = position, position-1
	}
	p.widestGap = max(p.widestGap, position-p.last)
	p.name, p.last = s.version, position
	p.seen.add(s.due)
}

// isGone reports whether it has been absent for far longer than it ever was.
func (p *presence) isGone(answers int64) bool {
	return answers-p.last > max(goneSightings, goneFactor*p.widestGap)
}

func (c *versionChecker) followRollout(s sighting) {
	r := c.rollouts.of(s.class)
	isBefore := s.due <= c.started.first+firstLook
	if c.hasDeploy() {
		isBefore = !c.deployBegun(s.answered) || s.due <= c.started.first
	}
	isOld := slices.Contains(r.began, s.version)
	if isBefore && !isOld && len(r.began) < maxVersions {
		r.began, isOld = append(r.began, s.version), true
	}
	// An answer without a version is the old version's only if that never named one.
	if len(r.began) == 0 || s.version == "" && !slices.Equal(r.began, []string{""}) {
		return
	}
	r.uncertain = r.uncertain || s.version == "" || s.request != nil && s.request.versionGuessed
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
	if r.next.seen.count == 0 || !r.uncertain {
		return r.next.seen.count > 0
	}
	// This is the chance that so many answers, placed at random, lie so close together.
	k, share := float64(r.next.seen.count), float64(r.next.last-r.next.first+1)/float64(r.answers)
	return len(r.began) == 1 && k*math.Pow(share, k-1) < newVersionAlpha
}

// trouble returns a rollback or an unfinished rollout, if the class shows one since a time.
func (r *rollout) trouble(from time.Duration) finding.Finding {
	switch {
	case !r.showsNewVersion():
		return nil
	case r.next.isGone(r.answers) && r.next.seen.last+goneAtLeast <= r.old.seen.last:
		return finding.RolledBack{Old: r.old.name, New: r.next.name, Answered: r.next.seen.last - r.next.seen.first}
	case r.old.seen.since(from) && r.old.last > r.next.first && !r.old.isGone(r.answers):
		return finding.RolloutUnfinished{Old: r.old.name, New: r.next.name}
	case r.old.last > r.next.last: // a rare class, which has not been sent since
		return finding.RolloutUnfinished{Old: r.old.name, New: r.next.name, TooShort: true}
	}
	return nil
}

// troubledRollout returns a class's rollout that is in trouble as the run ends, or nil.
func (c *versionChecker) troubledRollout(end time.Duration) (*rollout, finding.Finding) {
	for _, class := range append(c.tally.classes.listed(), &c.polls) {
		r := c.rollouts.of(class)
		if trouble := r.trouble(end - c.window()); trouble != nil {
			return r, trouble
		}
	}
	return nil, nil
}

// checkRollout fails a deploy that was rolled back, or that stayed unfinished for as long as a
// run waits.
func (c *versionChecker) checkRollout(end time.Duration) []check {
	r, trouble := c.troubledRollout(end)
	if trouble == nil {
		return nil
	}
	waitedFrom := r.next.seen.first
	if c.deploy != nil && c.deploy.End != nil {
		waitedFrom = time.Duration(*c.deploy.End)
	}
	hasWaited := c.gaveUp || end-waitedFrom >= rolloutPatience*cmp.Or(c.Criteria.StableFor, defaultStableFor)
	if unfinished, ok := trouble.(finding.RolloutUnfinished); ok && (!hasWaited || unfinished.TooShort) {
		unfinished.TooShort = true
		return []check{{name: "rollout", implied: true, result: result.Inconclusive, found: unfinished}}
	}
	return []check{{name: "rollout", implied: true, result: result.Fail, found: trouble}}
}
