package report

import (
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// versionSection sets the versions side by side, so that a canary can be judged.
func versionSection(s *result.Summary) Section {
	if len(s.Versions) < 2 {
		return Section{}
	}
	c := clock{s}
	table := Table{Columns: []Column{
		words("Version"), figures("answered"), figures("errors"), figures("p50"), figures("p99"), optional("max"),
		optional("first"), optional("last"),
	}}
	var differences List
	for _, v := range s.Versions {
		row := []Cell{plain(v.Version), plain(human.Plural(v.Count, "time")), {}, {}, {}, {}}
		if g := v.Group; g != nil {
			row = []Cell{
				plain(v.Version), plain(human.Count(g.Counts.Started())), tally(g.Counts.Errors(), "", Bad),
				duration(g.Latency.P50), duration(g.Latency.P99), duration(g.Latency.Max),
			}
		}
		answered := answerSpan(s, v)
		table.Rows = append(table.Rows, append(row, quiet(c.offset(answered.Start)), quiet(c.offset(answered.End))))
		if v.Difference != "" {
			differences.Items = append(differences.Items, Cell{Text: v.Difference, Tone: Warn})
		}
	}
	return Section{
		Title:   "Versions",
		Note:    "A request counts for the version that its response named. A proxy's own errors name none.",
		Figures: true,
		Blocks:  []Block{table.withoutEmptyColumns(), differences},
	}
}

// answerSpan runs from a version's first answer to its last.
func answerSpan(s *result.Summary, v result.Version) result.Span {
	var spans []result.Span
	for _, span := range s.VersionSpans {
		if span.Version == v.Version {
			spans = append(spans, span.Span)
		}
	}
	if len(spans) == 0 {
		return result.Span{Start: v.First, End: v.Last}
	}
	return result.Span{Start: spans[0].Start, End: max(v.Last, spans[len(spans)-1].End)}
}

// shortVersion abbreviates a version for a chart or a tile.
func shortVersion(s *result.Summary, version string) string {
	var all []string
	for _, v := range s.Versions {
		all = append(all, v.Version)
	}
	return Abbreviate(version, all, maxChartName)
}
