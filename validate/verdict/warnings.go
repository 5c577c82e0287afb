package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/gonum/mathext"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate"
)

func (a *Analyzer) warnings(s *Summary) []string {
	warnings := []string{}
	warn := func(format string, args ...any) { warnings = appendNew(warnings, fmt.Sprintf(format, args...)) }
	if a.start.Load.Demo {
		warn("no target was given, so this run tested the built-in demo backend, not your service")
	}
	for _, v := range a.course.versions.cameBack() {
		warn("the old version %s came back %s into the run: a rollback, or a replica that was left behind", v.Version.Version, v.back)
	}
	if s.Stability != nil && *s.Stability == Unverified && a.start.Criteria.StableImplied && !a.endedEarly() {
		warn("stability is unverified: without instance ids a crash loop can hide; see --instance-header")
	}
	if s.Deploy != nil && s.Deploy.succeeded() && a.start.Criteria.ExpectVersion == "" &&
		len(s.Versions) == 1 && a.course.instances.restarts.count == 0 && s.Counts.Errors() == 0 && !a.endedEarly() {
		warn("%s answered throughout, so the deploy may have done nothing; see --expect-version", s.Versions[0].Version)
	}
	if n := s.Retries.ExecutedTwice; n != nil && *n > 0 {
		warn("the backend logs show that %s ran more than once", human.Plural(*n, "request"))
	}
	if r := s.Retries; r.ConfirmedNote != "" && (r.Confirmed != nil || a.start.Load.AttemptsHeader != "") {
		warn("confirmed retries: %s", r.ConfirmedNote)
	}
	if note := s.Retries.ExecutedTwiceNote; note != "" && len(a.start.Criteria.BackendLogs) > 0 {
		warn("backend log: %s", note)
	}
	for _, text := range slices.Concat(a.start.Warnings, a.marks.warnings, a.blindSpots(s), lagWarning(s), a.limitWarnings(s), lookalikeWarning(s)) {
		warn("%s", text)
	}
	return warnings
}

// blindSpots says where the run's end was judged on only some of its responses.
func (a *Analyzer) blindSpots(s *Summary) (warnings []string) {
	c, criteria := &a.course, a.start.Criteria
	from := time.Duration(s.Duration) - cmp.Or(criteria.StableFor, time.Second)
	if criteria.ExpectVersion != "" && c.versions.expected.since(from) && c.unversioned.since(from) {
		warnings = append(warnings, "some responses at the end named no version, so an old one could hide among them")
	}
	if criteria.StableFor > 0 && c.instances.seen.since(from) && c.anonymous.since(from) {
		warnings = append(warnings, "some responses at the end had no instance id, so a restart could hide among them")
	}
	return warnings
}

// lagWarning speaks when a good part of the latency was spent on this side.
func lagWarning(s *Summary) []string {
	const format = "requests started late (lag %s %s), which latency includes: this machine was busy, or --concurrency too low"
	distorts := func(lag, latency *Millis, least time.Duration) bool {
		return lag != nil && *lag >= Millis(least) && *lag >= *latency/4
	}
	switch {
	case distorts(s.Lag.P50, s.Latency.P50, 5*time.Millisecond):
		return []string{fmt.Sprintf(format, "p50", *s.Lag.P50)}
	case distorts(s.Lag.P99, s.Latency.P99, 25*time.Millisecond):
		return []string{fmt.Sprintf(format, "p99", *s.Lag.P99)}
	}
	return nil
}

// lookalikeWarning speaks when a CSV seems to spell one class in two ways, so
// that a gate on it would miss some of its requests.
func lookalikeWarning(s *Summary) []string {
	if len(s.Start.Load.Classes) > 0 {
		return nil
	}
	spellings := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Classes)) {
		key := strings.ToLower(strings.TrimRight(norm.NFKC.String(name), "."))
		if other, ok := spellings[key]; ok {
			return []string{fmt.Sprintf("the classes %+q and %+q look alike, but are judged apart", other, name)}
		}
		spellings[key] = name
	}
	return nil
}

// limitWarnings says where a limit kept the analysis from seeing everything.
func (a *Analyzer) limitWarnings(s *Summary) (warnings []string) {
	if len(s.TooLarge) > 0 {
		var checks []string
		for _, check := range slices.Sorted(maps.Keys(s.TooLarge)) {
			checks = append(checks, check.String())
		}
		warnings = append(warnings, fmt.Sprintf("%s had a body too large to check (%s); the main limit is %d MiB",
			human.Plural(a.tally.counts.Scheduled-a.tally.skipped[0], "response"), human.List(checks), validate.MaxBody>>20))
	}
	if len(a.tally.classes.all) > maxClasses {
		warnings = append(warnings, fmt.Sprintf("there are over %d classes; the rest are reported together as %s", maxClasses, otherClass))
	}
	if a.course.versions.overflow {
		warnings = append(warnings, fmt.Sprintf("over %d versions answered, and only the first are listed: is that header or field a version?", maxVersions))
	}
	return warnings
}

// caveats say what the run could not have seen.
func (a *Analyzer) caveats(s *Summary) []string {
	caveats := []string{}
	started := s.Counts.Started()
	if started == 0 {
		return caveats
	}
	if gap := a.course.widestGap; gap > 0 {
		caveats = append(caveats, fmt.Sprintf("an outage shorter than %s could fall between two requests", Millis(gap)))
	}
	if errs := s.Counts.Errors(); errs < started {
		// The one-sided Clopper-Pearson bound.
		bound := mathext.InvRegIncBeta(float64(errs+1), float64(started-errs), 0.95)
		caveats = append(caveats, fmt.Sprintf("the true error rate could be up to %s (95%% confidence)", human.Percent(bound)))
	}
	if text := thinPercentiles(s); text != "" {
		caveats = append(caveats, text)
	}
	if n := a.tally.unframed; n > 0 {
		caveats = append(caveats, human.Plural(n, "response")+" declared no end, so a cut one would look whole")
	}
	return caveats
}

// thinPercentiles names the percentiles that are no more than the maximum, for
// the class that has the fewest samples.
func thinPercentiles(s *Summary) string {
	fewest, name := int64(0), ""
	for _, class := range slices.Sorted(maps.Keys(s.Classes)) {
		if n := s.Classes[class].Latency.Histogram.Count(); n > 0 && (fewest == 0 || n < fewest) {
			fewest, name = n, class
		}
	}
	var thin string
	switch {
	case fewest == 0 || fewest >= 1000:
		return ""
	case fewest >= 100:
		thin = "p99.9 is"
	case fewest >= 10:
		thin = "p99 and p99.9 are"
	default:
		thin = "p90 and above are"
	}
	if len(s.Classes) == 1 {
		return fmt.Sprintf("with %s, %s just the slowest", human.Plural(fewest, "sample"), thin)
	}
	return fmt.Sprintf("%s has %s, so its %s just the slowest", name, human.Plural(fewest, "sample"), thin)
}
