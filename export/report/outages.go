package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	maxOutageKinds = 3
	maxLastLine    = 100
)

// outageSection lists every outage, if the story has no room for them all.
func outageSection(s *result.Summary) Section {
	untold := func(o result.Outage) bool {
		return !slices.ContainsFunc(s.Story, func(e result.Event) bool {
			return e.Kind == result.EventOutage && e.At == o.Start && e.End == o.End
		})
	}
	if !slices.ContainsFunc(s.Outages, untold) {
		return Section{}
	}
	c := clock{s}
	table := Table{Columns: []Column{
		words("Outage"), words("at"), figures("lasted"), figures("failed"), figures("succeeded"),
		{Name: "with", Words: true, Optional: true}, {Name: "last line before it", Words: true, Optional: true},
	}}
	for _, o := range s.Outages {
		began := Cell{Text: c.offset(o.Start), Zoom: c.zoom(o.Start, o.End)}
		table.Rows = append(table.Rows, []Cell{
			began, plain(c.wall(o.Start)), plain((o.End - o.Start).String()),
			tally(o.Failed, "", Bad), tally(o.Succeeded, "", Plain), plain(outageKinds(o)), quiet(lastLine(o.Output)),
		})
	}
	var rest List
	if more := s.OutageCount - int64(len(s.Outages)); more > 0 {
		rest.Items = Cells(Quiet, "and "+human.Plural(more, "more outage")+", none longer than the longest here")
	}
	return Section{Title: "Every outage", Blocks: []Block{table.withoutEmptyColumns(), rest}}
}

// outageKinds names the ways in which an outage's requests failed, the most frequent first.
func outageKinds(o result.Outage) string {
	counts := map[string]int64{}
	for reason, n := range o.Reasons {
		if reason != history.Status {
			counts[string(reason)] = n
		}
	}
	for status, n := range o.Statuses {
		counts[strconv.Itoa(status)] = n
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), strings.Compare(a, b))
	})
	return human.Abridge(names, maxOutageKinds)
}

// lastLine returns the deploy's last step before an outage, or else the last followed line.
func lastLine(e *result.Excerpt) string {
	if e == nil {
		return ""
	}
	var step, latest string
	for _, line := range e.Lines {
		latest = line.Text
		if line.Source == result.DeploySource {
			step = line.Text
		}
	}
	return safetext.Clip(spaced(cmp.Or(step, latest)), maxLastLine)
}
