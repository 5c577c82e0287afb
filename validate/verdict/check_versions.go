package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/report/finding"
	"github.com/loadcheck/loadcheck/validate"
)

// versionChecker follows which versions answer, and judges --expect-version.
type versionChecker struct {
	noChecks
	*run
	log            versionLog
	firstOKVersion *string
	unversioned    sightings // OK responses that named none
}

func newVersionChecker(r *run) *versionChecker {
	return &versionChecker{run: r, log: versionLog{byName: map[string]*versionState{}, expect: r.Criteria.ExpectVersion}}
}

func (c *versionChecker) request(r *request) {
	if r.outcome == validate.OK && c.firstOKVersion == nil {
		c.firstOKVersion = new(r.version)
	}
	if r.outcome == validate.OK && r.version == "" {
		c.unversioned.add(r.due)
	}
	if r.version != "" && c.log.add(r) {
		r.showsChange = true
	}
}

func (c *versionChecker) window() time.Duration { return cmp.Or(c.Criteria.StableFor, time.Second) }

func (c *versionChecker) waitsFor(end time.Duration) wait {
	if result, found := c.judgeEnd(end); c.log.expect != "" && result == Fail {
		return wait{found, true}
	}
	return wait{}
}

func (c *versionChecker) judge(s *Summary) (j judgement) {
	s.Versions = c.log.figures()
	c.tellChanges(&j)
	if c.log.overflow {
		j.warn(finding.TooManyVersions{Limit: maxVersions})
	}
	if c.log.expect == "" {
		return j
	}
	end := time.Duration(s.Duration)
	expected := check{name: "expect-version " + c.log.expect, result: Inconclusive, found: finding.EndedTooEarly}
	if !c.endedEarly() {
		expected.result, expected.found = c.judgeEnd(end)
	}
	j.checks = []check{expected}
	if from := end - c.window(); c.log.expected.since(from) && c.unversioned.since(from) {
		j.warn(finding.SomeUnversioned)
	}
	return j
}

func (c *versionChecker) judgeEnd(end time.Duration) (Result, finding.Finding) {
	v, from := &c.log, end-c.window()
	switch {
	case v.other.since(from) && v.expected.count == 0:
		return Fail, finding.VersionNeverCame{Expected: v.expect, Other: v.lastOther}
	case v.other.since(from):
		return Fail, finding.VersionLingered{Version: v.lastOther, BeforeEnd: end - v.other.last}
	case v.responses == 0:
		return Inconclusive, finding.NoVersionNamed
	case !v.expected.since(from):
		return Inconclusive, finding.NoVersionLately{For: c.window()}
	case c.hasDeploy() && c.beganOnExpected():
		return Inconclusive, finding.VersionWasThere{Version: v.expect}
	default:
		return Pass, finding.VersionAlone{Version: v.expect, For: c.window()}
	}
}

func (c *versionChecker) beganOnExpected() bool {
	v, before := &c.log, c.started.first
	if c.deploy != nil {
		before = max(before, time.Duration(c.deploy.Start))
	}
	if v.other.count > 0 && v.other.first < max(before, time.Second) {
		return false
	}
	return v.expected.first <= before && (c.firstOKVersion == nil || *c.firstOKVersion != "")
}

func (c *versionChecker) tellChanges(j *judgement) {
	changes := slices.DeleteFunc(slices.Clone(c.log.list), func(v *versionState) bool { return v.replaced == nil })
	told, rest := gravest(changes, func(v *versionState) int64 { return v.Count })
	for _, v := range told {
		old := v.replaced
		at, until := max(v.arrived, v.answered), old.Last
		if old.comebacks > 0 {
			until = old.gone
		}
		j.tell(time.Duration(at), EventVersion, finding.VersionChanged{From: old.Version.Version, To: v.Version.Version, Overlap: time.Duration(min(until, v.Last) - at)})
	}
	if len(rest) > 0 {
		j.tell(time.Duration(rest[0].arrived), EventVersion, finding.MoreVersions{Versions: int64(len(rest))})
	}
	back := slices.DeleteFunc(slices.Clone(c.log.list), func(v *versionState) bool { return v.comebacks == 0 })
	for _, v := range back[:min(len(back), toldOfEach)] {
		j.tell(time.Duration(v.back), EventVersion, finding.VersionCameBack{Version: v.Version.Version, Away: time.Duration(v.back - v.gone)})
		j.warn(finding.Rollback{Version: v.Version.Version, At: time.Duration(v.back)})
	}
}
