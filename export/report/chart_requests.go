package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/export/report/chart"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

const (
	// Past this many different tooltips, a dot's is only the name of its series.
	maxTips  = 2000
	maxIDLen = 200
)

// RequestChart returns the picture of a run's requests by time and latency, if
// it has any.
func RequestChart(s *result.Summary, plot *Plot) (chart.Chart, bool) {
	if plot == nil || s.Counts.Scheduled == 0 {
		return chart.Chart{}, false
	}
	dots := plot.Dots()
	p := requestPicture{
		Chart: timeChart(s, chart.Requests, "Every request, by time and latency"),
		clock: clock{s},
		tips:  map[string]int{},
		cuts:  map[result.Cut]bool{},
	}
	for _, cut := range s.Cuts {
		p.cuts[cut] = true
	}
	p.Lanes, p.Rules = lanes(s), classRules(s)
	if int64(len(dots)) < s.Counts.Scheduled {
		p.Title = "Requests by time and latency, thinned: a mark may stand for many"
	}
	p.addDots(dots)
	for _, suspect := range s.Retries.Suspects {
		p.addRing("suspected retry", chart.Suspected, Dot{
			Due: time.Duration(suspect.Due), Latency: time.Duration(suspect.Latency),
			Class: suspect.Class, ID: suspect.ID,
		})
	}
	for _, named := range namedRequests(s) {
		p.addNamed(named, dots)
	}
	return p.Chart, true
}

// named are requests that were found out after they had ended.
type named struct {
	IDs
	style chart.Style
}

func namedRequests(s *result.Summary) []named {
	var all []named
	if r := s.Retries; r.ExecutedTwice != nil {
		twice := IDs{Title: "executed twice", IDs: r.ExecutedTwiceIDs, Total: *r.ExecutedTwice}
		all = append(all, named{twice, chart.Twice})
	}
	if s.Writes != nil {
		all = append(all, named{duplicatedWrites(s.Writes), chart.Twice}, named{lostWrites(s.Writes), chart.Lost})
	}
	return all
}

// requestPicture is a chart of requests that is being built. A series that is
// begun later is drawn over the earlier ones.
type requestPicture struct {
	chart.Chart
	clock clock
	tips  map[string]int // positions in Labels
	cuts  map[result.Cut]bool
}

func (p *requestPicture) addDots(dots []Dot) {
	// The transport's failures come last, since their thin crosses hide least.
	order := []history.Outcome{history.OK, history.Unsent, history.HTTP, history.Invalid, history.Transport}
	for _, outcome := range order {
		byKind := map[string][]Dot{}
		counts := map[string]int64{}
		for _, dot := range dots {
			if dot.Outcome == outcome {
				kind := dotKind(dot)
				byKind[kind] = append(byKind[kind], dot)
				counts[kind] += dot.Count
			}
		}
		kinds := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
			return cmp.Or(cmp.Compare(counts[b], counts[a]), strings.Compare(a, b))
		})
		for rank, kind := range kinds {
			series, style := seriesOf(outcome, kinds, rank)
			for _, dot := range byKind[kind] {
				p.add(series, style, kind, dot)
			}
		}
	}
}

const okAfterRetry = "ok after a confirmed retry"

func dotKind(dot Dot) string {
	if dot.Outcome == history.OK && dot.Retried {
		return okAfterRetry
	}
	return safetext.Line(safetext.Clip(Kind(dot.Outcome, dot.Reason, dot.Status), 2*maxChartName))
}

// failedAt dates a failure as the summary's examples do: a timeout by when it
// was due, and any other by when it happened.
func failedAt(dot Dot) result.Millis {
	if dot.Reason == history.Timeout {
		return result.Millis(dot.Due)
	}
	return result.Millis(dot.Due + dot.Latency)
}

// drawnAt dates a request as the outages do, so that each has the marks that its label counts.
func (p *requestPicture) drawnAt(dot Dot) result.Millis {
	due, end := result.Millis(dot.Due), result.Millis(dot.Due+dot.Latency)
	if p.cuts[result.Cut{Due: due, End: end, Outcome: dot.Outcome}] {
		return end
	}
	return due
}

// seriesOf gives an outcome's commonest kind a series, and all its others a second.
func seriesOf(outcome history.Outcome, kinds []string, rank int) (string, chart.Style) {
	style := outcomeStyle(outcome)
	switch kind := kinds[rank]; {
	case kind == okAfterRetry:
		return kind, chart.Retried
	case rank == 0 || outcome == history.OK:
		return kind, style
	case len(kinds) == 2:
		return kind, style + chart.Variant
	default:
		return "other " + outcome.String(), style + chart.Variant
	}
}

// addNamed puts a ring round each named request that has a dot. If thinning has
// left some without one, the series says so.
func (p *requestPicture) addNamed(n named, dots []Dot) {
	ids := slices.Sorted(slices.Values(n.IDs.IDs))
	found := slices.DeleteFunc(slices.Clone(dots), func(dot Dot) bool {
		_, isNamed := slices.BinarySearch(ids, dot.ID)
		return !isNamed
	})
	series := n.Title
	if int64(len(found)) < n.Total {
		series += ", of " + human.Count(n.Total) + " in all"
	}
	if len(found) == 0 && n.Total > 0 {
		p.Series = append(p.Series, chart.Series{Name: series, Style: n.style})
	}
	for _, dot := range found {
		p.addRing(series, n.style, dot)
	}
}

// addRing marks one request, over the dot that it may have already.
func (p *requestPicture) addRing(series string, style chart.Style, dot Dot) {
	dot.Count = 1
	p.add(series, style, series, dot)
}

func (p *requestPicture) add(series string, style chart.Style, kind string, dot Dot) {
	at := p.drawnAt(dot)
	tip := p.tip(dot.Class+": "+kind, series)
	point := []float64{p.clock.seconds(at), chartMillis(dot.Latency), float64(dot.Count), float64(tip)}
	if style != outcomeStyle(history.OK) {
		point = append(point, float64(len(p.IDs)))
		p.IDs = append(p.IDs, safetext.Line(safetext.Clip(dot.ID, maxIDLen)))
	}
	if due := result.Millis(dot.Due); due != at {
		point = append(point, p.clock.seconds(due))
	}
	p.Add(series, style, point...)
}

// tip returns the position of a text in Labels, or of another once those are full.
func (p *requestPicture) tip(text, otherwise string) int {
	if _, known := p.tips[text]; !known && len(p.tips) >= maxTips {
		text = otherwise
	}
	if _, known := p.tips[text]; !known {
		p.tips[text] = len(p.Labels)
		p.Labels = append(p.Labels, safetext.Line(text))
	}
	return p.tips[text]
}

func shortClass(s *result.Summary, name string) string {
	return Abbreviate(name, classNames(s), maxChartName)
}

// classRules names the levels at which classes lie, so that a slow one is not
// taken for a fault. Classes that lie close together get none.
func classRules(s *result.Summary) []chart.Rule {
	var rules []chart.Rule
	for _, name := range classNames(s) {
		if median := s.Classes[name].Latency.P50; median != nil && *median > 0 {
			label := shortClass(s, name) + ", p50 " + median.String()
			rules = append(rules, chart.Rule{At: chartMillis(*median), Label: label})
		}
	}
	if len(rules) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(rules), func(rule chart.Rule) bool {
		return slices.ContainsFunc(rules, func(other chart.Rule) bool {
			return other != rule && max(rule.At, other.At) < 4*min(rule.At, other.At)
		})
	})
}
