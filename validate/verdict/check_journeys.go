package verdict

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// journeyChecker counts journeys and says where they broke. It has no gate, since
// a step that fails is a failed request.
type journeyChecker struct {
	noChecks
	*run
	kinds    []*journeyKind
	byClass  map[string]*journeyKind
	underWay map[int64]journeySoFar // by their position in the schedule
}

// journeyKind gathers the journeys of one name.
type journeyKind struct {
	history.Journey
	started   int64
	completed sightings // dated by their start
	broken    sightings // dated by their failed step
	brokenAt  []int64   // for each step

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

func newJourneyChecker(t *run) *journeyChecker {
	c := &journeyChecker{run: t, byClass: map[string]*journeyKind{}, underWay: map[int64]journeySoFar{}}
	for _, journey := range t.Load.Users.Journeys {
		kind := &journeyKind{Journey: journey, brokenAt: make([]int64, len(journey.Classes))}
		c.kinds = append(c.kinds, kind)
		for _, class := range journey.Classes {
			c.byClass[class] = kind
		}
	}
	return c
}

func (c *journeyChecker) request(r *request) {
	kind := c.byClass[r.class.name]
	if kind == nil || int(r.step) >= len(kind.Classes) {
		return
	}
	journey := c.underWay[r.seq]
	delete(c.underWay, r.seq)
	if r.step == 0 {
		kind.started++
		journey = journeySoFar{began: r.due}
	}
	version := r.version
	if c.Load.VersionURL != "" {
		version = "" // only the polls say which version answered
	}
	if journey.from == "" {
		journey.from = version
	} else if version != "" && version != journey.from {
		journey.to = version
	}

	switch {
	case r.outcome != history.OK:
		kind.noteBreak(journey, r, version)
	case r.continues:
		c.underWay[r.seq] = journey
	case int(r.step) == len(kind.Classes)-1:
		kind.completed.add(journey.began)
	}
}

func (k *journeyKind) noteBreak(journey journeySoFar, r *request, version string) {
	switch {
	case journey.to != "":
		if k.spanning == 0 {
			k.from, k.to = journey.from, journey.to
		}
		k.spanning++
	case version != "" || r.step == 0 || r.outcome == history.Transport || r.status > 500:
		// One version answered it all, or the service did not answer this step.
		k.unspanning++
	default:
		if k.undecided() == 0 {
			k.firstBreak = r.ended()
		}
		k.firstBreak = min(k.firstBreak, r.ended())
		k.lastStart = max(k.lastStart, journey.began)
	}
	k.broken.add(r.due)
	k.brokenAt[r.step]++
}

// undecided counts the broken journeys whose last response named no version.
func (k *journeyKind) undecided() int64 { return k.broken.count - k.spanning - k.unspanning }

// onlyAcross returns the two versions, if every journey that broke spanned two.
// Where the responses do not tell, it goes by when the version changed.
func (k *journeyKind) onlyAcross(versions []result.Version) (from, to string) {
	if k.unspanning > 0 || k.completed.count == 0 {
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
	if k.lastStart > changeEnded || k.firstBreak < changeBegan || !k.completed.since(changeEnded) {
		return "", ""
	}
	return older.Version, newer.Version
}

func (c *journeyChecker) judge(s *result.Summary, j *judgement) {
	s.Journeys = &result.Journeys{}
	for _, kind := range c.kinds {
		s.Journeys.Started += kind.started
		s.Journeys.Completed += kind.completed.count
		// A shard that is judged alone may miss a journey that the others took.
		if kind.completed.count == 0 && (kind.started > 0 || c.Shard.Count <= 1) {
			j.addMissingEvidence(findingf("no_journey_completed", "no %v journey was completed", kind.Name))
		}
		if kind.broken.count > 0 {
			j.addHarm(kind.broken.first, kind.broken.last, result.EventJourney, kind.describeBreaks(s.Versions))
		}
	}
}

func (k *journeyKind) describeBreaks(versions []result.Version) string {
	text := human.Sprintf("%v of %v broke", k.broken.count, human.Plural(k.started, k.Name+" journey"))
	most := slices.Max(k.brokenAt)
	if most < k.broken.count {
		text += human.Sprintf(", %v of them", most)
	}
	text += " at " + k.Classes[slices.Index(k.brokenAt, most)]
	if from, to := k.onlyAcross(versions); to != "" {
		text += ", and only where they spanned two versions (" + from + ", then " + to + ")"
	}
	return text
}
