package report

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Further classes are drawn only if they look retried. All are in the table.
const (
	maxHistograms  = 6
	maxClassCharts = 12
)

func latencySection(s *result.Summary) Section {
	return Section{
		Title:   "Latency",
		Figures: true,
		Note: "From when a request was due to its last byte or its failure. " +
			"Own lag is the part of that before loadcheck started it." + chartLimitNote(len(s.Classes)),
		Blocks: []Block{
			from(Page, classCharts(s)),
			latencyTable(s),
			phaseTable(s),
			shardTable(s),
			upTo(Screen, histograms(s)),
		},
	}
}

func classNames(s *result.Summary) []string { return slices.Sorted(maps.Keys(s.Classes)) }

// drawnClasses names the first classes that have latencies, and any other that looks retried.
func drawnClasses(s *result.Summary, limit int) []string {
	var names []string
	for _, name := range classNames(s) {
		class := s.Classes[name]
		if class.Latency.Max != nil && (len(names) < limit || looksRetried(class)) {
			names = append(names, name)
		}
	}
	return names
}

func looksRetried(class *result.Class) bool { return class.Suspected != nil && *class.Suspected > 0 }

func groupColumns(name string) []Column {
	return []Column{
		words(name), optional("started"), figures("errors"),
		figures("p50"), optional("p90"), figures("p99"), optional("p99.9"), figures("max"),
	}
}

func groupRow(name string, g result.Group) []Cell {
	row := []Cell{plain(name), plain(human.Count(g.Counts.Started())), tally(g.Counts.Errors(), "", Bad)}
	return append(row, percentiles(g.Latency)...)
}

func percentiles(p result.Percentiles) []Cell {
	return []Cell{duration(p.P50), duration(p.P90), duration(p.P99), duration(p.P999), duration(p.Max)}
}

// latencyTable has the percentiles of the run, of each class and of each
// connection mode, above the generator's own lag.
func latencyTable(s *result.Summary) Table {
	table := Table{Columns: groupColumns("Latency")}
	if len(s.Classes) > 1 {
		table.Rows = append(table.Rows, groupRow("all", s.Group))
	}
	for _, name := range classNames(s) {
		table.Rows = append(table.Rows, groupRow(name, s.Classes[name].Group))
	}
	if s.Start.Load.Conn != history.Auto { // nobody asked to compare them
		table.Rows = append(table.Rows, connModeRows(s)...)
	}
	if s.Lag.Max != nil {
		lag := append(Cells(Quiet, "own lag", "", ""), percentiles(s.Lag)...)
		for i := range lag {
			lag[i].Tone = Quiet
		}
		table.Rows = append(table.Rows, lag)
	}
	return table
}

// connModeRows compares the connection modes, if the run used both.
func connModeRows(s *result.Summary) [][]Cell {
	reuse, fresh := s.ConnModes[history.Reuse], s.ConnModes[history.Fresh]
	if reuse == nil || fresh == nil {
		return nil
	}
	return [][]Cell{groupRow("conn reuse", *reuse), groupRow("conn fresh", *fresh)}
}

// phaseTable has each class's latency before, during and after the run's change.
func phaseTable(s *result.Summary) Table {
	table := Table{Columns: []Column{words("p50 / p99"), figures("before"), figures("during"), figures("after")}}
	for _, name := range classNames(s) {
		if p := s.Classes[name].Phases; p != nil {
			table.Rows = append(table.Rows, []Cell{plain(name), phase(p.Before), phase(p.During), phase(p.After)})
		}
	}
	return table
}

func phase(g result.Group) Cell {
	if g.Latency.P50 == nil {
		return duration(nil)
	}
	return plain(g.Latency.P50.String() + " / " + g.Latency.P99.String())
}

func histograms(s *result.Summary) Histograms {
	if all := s.Latency.Histogram; all == nil || all.Count() < 2 {
		return nil
	}
	var rows Histograms
	for _, name := range drawnClasses(s, maxHistograms) {
		row := Histogram{Name: name, Latency: s.Classes[name].Latency.Histogram}
		for _, suspect := range s.Retries.Suspects {
			if suspect.Class == name {
				row.Marked = append(row.Marked, time.Duration(suspect.Latency))
			}
		}
		if looksRetried(s.Classes[name]) {
			row.Remark = retryRemark(s, name)
		}
		rows = append(rows, row)
	}
	return rows
}

func retryRemark(s *result.Summary, class string) string {
	var ratio float64
	for _, burst := range s.Retries.Bursts {
		if burst.Class == class && burst.Usual > 0 {
			ratio = max(ratio, float64(burst.Longest)/float64(burst.Usual))
		}
	}
	text := human.Count(*s.Classes[class].Suspected) + " suspected of a retry"
	if ratio > 0 {
		text += ", at up to " + human.Number(math.Round(ratio*10)/10) + "× the usual"
	}
	return text
}
