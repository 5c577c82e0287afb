package users

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type journeyChecker struct {
	check.Base
	*timeline.Timeline
	kinds    []*journeyKind
	byClass  map[string]*journeyKind
	underWay map[int64]journeySoFar // by their position in the schedule
}

// journeyKind gathers the journeys of one name.
type journeyKind struct {
	history.Journey
	started   int64
	completed timeline.Occurrences // dated by their start
	broken    timeline.Occurrences // dated by their failed step
	brokenAt  []int64              // for each step

	// The broken ones by what their responses showed: two versions, or only one.
	spanning, unspanning int64
	from, to             string // the versions of the first that spanned two
	// The rest began by lastStart, and broke from firstBreak on.
	lastStart, firstBreak time.Duration
}

// journeySoFar is a journey that has more steps to come.
type journeySoFar struct {
	began    time.Duration
	from, to string // the first version that answered, and another if there was one
}

// NewJourneyChecker returns a checker that counts journeys and says where they broke. It has no gate, since
// a step that fails is a failed request.
func NewJourneyChecker(t *timeline.Timeline) check.Checker {
	c := &journeyChecker{Timeline: t, byClass: map[string]*journeyKind{}, underWay: map[int64]journeySoFar{}}
	for _, journey := range t.Load.Users.Journeys {
		kind := &journeyKind{Journey: journey, brokenAt: make([]int64, len(journey.Classes))}
		c.kinds = append(c.kinds, kind)
		for _, class := range journey.Classes {
			c.byClass[class] = kind
		}
	}
	return c
}

func (c *journeyChecker) AddRequest(r *timeline.Request) {
	kind := c.byClass[r.Class.Name]
	if kind == nil || int(r.Step) >= len(kind.Classes) {
		return
	}
	journey := c.underWay[r.Seq]
	delete(c.underWay, r.Seq)
	if r.Step == 0 {
		kind.started++
		journey = journeySoFar{began: r.Due}
	}
	version := r.Version
	if c.Load.VersionURL != "" {
		version = "" // only the polls say which version answered
	}
	if journey.from == "" {
		journey.from = version
	} else if version != "" && version != journey.from {
		journey.to = version
	}

	switch {
	case r.Outcome != history.OK:
		kind.noteBreak(journey, r, version)
	case r.Continues:
		c.underWay[r.Seq] = journey
	case int(r.Step) == len(kind.Classes)-1:
		kind.completed.Add(journey.began)
	}
}

func (k *journeyKind) noteBreak(journey journeySoFar, r *timeline.Request, version string) {
	switch {
	case journey.to != "":
		if k.spanning == 0 {
			k.from, k.to = journey.from, journey.to
		}
		k.spanning++
	case version != "" || r.Step == 0 || r.Outcome == history.Transport || r.Status > 500:
		// One version answered it all, or the service did not answer this step.
		k.unspanning++
	default:
		if k.undecided() == 0 {
			k.firstBreak = r.Ended()
		}
		k.firstBreak = min(k.firstBreak, r.Ended())
		k.lastStart = max(k.lastStart, journey.began)
	}
	k.broken.Add(r.Due)
	k.brokenAt[r.Step]++
}

// undecided counts the broken journeys whose last response named no version.
func (k *journeyKind) undecided() int64 { return k.broken.Count - k.spanning - k.unspanning }

// onlyAcross returns the two versions, if every journey that broke spanned two.
// Where the responses do not tell, it goes by when the version changed.
func (k *journeyKind) onlyAcross(versions []result.Version) (from, to string) {
	if k.unspanning > 0 || k.completed.Count == 0 {
		return "", ""
	}
	if k.undecided() == 0 {
		return k.from, k.to
	}
	if len(versions) != 2 {
		return "", ""
	}
	older, newer := versions[0], versions[1]
	changeBegan := time.Duration(min(older.Last, newer.First))
	changeEnded := time.Duration(max(older.Last, newer.First))
	if k.lastStart > changeEnded || k.firstBreak < changeBegan || !k.completed.Since(changeEnded) {
		return "", ""
	}
	return older.Version, newer.Version
}

func (c *journeyChecker) Judge(s *result.Summary, j *check.Judgement) {
	s.Journeys = &result.Journeys{}
	for _, kind := range c.kinds {
		s.Journeys.Started += kind.started
		s.Journeys.Completed += kind.completed.Count
		s.Journeys.Broken += kind.broken.Count
		// A shard that is judged alone may miss a journey that the others took.
		if kind.completed.Count == 0 && (kind.started > 0 || c.Shard.Count <= 1) {
			j.AddMissingEvidence(check.Findingf("no_journey_completed", "no %v journey was completed", kind.Name))
		}
		if _, to := kind.onlyAcross(s.Versions); to != "" {
			s.BrokeAcrossVersions = append(s.BrokeAcrossVersions, kind.Classes...)
		}
		if kind.broken.Count > 0 {
			j.AddHarm(kind.broken.First, kind.broken.Last, result.EventJourney, kind.describeBreaks(s.Versions))
		}
	}
}

func (k *journeyKind) describeBreaks(versions []result.Version) string {
	text := human.Sprintf("%v of %v broke", k.broken.Count, human.Plural(k.started, k.Name+" journey"))
	most := slices.Max(k.brokenAt)
	if most < k.broken.Count {
		text += human.Sprintf(", %v of them", most)
	}
	text += " at " + k.Classes[slices.Index(k.brokenAt, most)]
	if from, to := k.onlyAcross(versions); to != "" {
		text += ", and only where they spanned two versions (" + from + ", then " + to + ")"
	}
	return text
}
