package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func words(name string) Column    { return Column{Name: name, Words: true} }
func figures(name string) Column  { return Column{Name: name} }
func optional(name string) Column { return Column{Name: name, Optional: true} }

// tally writes a count that has its tone only if it is not zero.
func tally(n int64, suffix string, tone Tone) Cell {
	if n == 0 {
		tone = Quiet
	}
	return Cell{Text: human.Count(n) + suffix, Tone: tone}
}

// duration writes a time that may not be known.
func duration(m *result.Millis) Cell {
	if m == nil {
		return quiet("–")
	}
	return plain(m.String())
}

func share(part, whole int64) Cell {
	if whole == 0 {
		return quiet("–")
	}
	return plain(human.Percent(float64(part) / float64(whole)))
}

func countSection(s *result.Summary) Section {
	facts := slices.Concat(requestFacts(s), streamFacts(s.Streams))
	return Section{Title: "Counts", Figures: true, Blocks: []Block{facts}}
}

func requestFacts(s *result.Summary) Facts {
	if s.Counts.Scheduled == 0 && s.Streams != nil {
		return nil
	}
	facts := Facts{{"Requests", outcomes(s.Counts)}}
	if c := s.Connections; c.Opened+c.Reused > 0 {
		facts = append(facts, Fact{"Conns", connections(c)})
	}
	return append(facts, Fact{"Checked", checks(s)})
}

func outcomes(c result.Counts) []Cell {
	parts := []Cell{
		plain(human.Count(c.Scheduled) + " scheduled"),
		tally(c.OK, " ok", Good),
		tally(c.HTTP, " http", Bad),
		tally(c.Transport, " transport", Bad),
		tally(c.Invalid, " invalid", Bad),
	}
	if c.Unsent > 0 {
		parts = append(parts, tally(c.Unsent, " unsent", Warn))
	}
	return parts
}

func connections(c result.Connections) []Cell {
	parts := Cells(Plain, human.Count(c.Opened)+" opened", human.Plural(c.Reused, "request")+" on reused ones")
	if c.IdleCloses > 0 {
		parts = append(parts, plain(human.Count(c.IdleCloses)+" closed idle by the server"))
	}
	if c.Resent > 0 {
		parts = append(parts, plain(human.Count(c.Resent)+" resent as unprocessed"))
	}
	return parts
}

// checks says how many responses each check covered.
func checks(s *result.Summary) []Cell {
	const always = history.CheckLength | history.CheckID | history.CheckVersion | history.CheckJSON
	var parts []Cell
	var unused []string
	for check := range (^history.Checks(0)).All() {
		covered := check.String() + " " + human.Count(s.Checks[check])
		switch {
		case s.TooLarge[check] > 0:
			text := fmt.Sprintf("%s (%s unchecked)", covered, human.Count(s.TooLarge[check]))
			parts = append(parts, Cell{Text: text, Tone: Warn})
		case s.Checks[check] > 0:
			parts = append(parts, plain(covered))
		case check&always != 0:
			unused = append(unused, check.String())
		}
	}
	if len(parts) == 0 && s.Start.Load.Target == "" {
		return Cells(Quiet, "not recorded")
	}
	if len(unused) > 0 {
		parts = append(parts, quiet(human.List(unused)+" never applied"))
	}
	return parts
}

// connectionSection counts requests and failures by the kind of connection
// that carried them.
func connectionSection(s *result.Summary) Section {
	c := s.Connections
	if c.Opened+c.Reused == 0 {
		return Section{}
	}
	table := Table{Columns: []Column{words("Sent on"), figures("requests"), figures("failed"), figures("share")}}
	add := func(name string, requests, failed int64) {
		row := []Cell{plain(name), plain(human.Count(requests)), tally(failed, "", Bad), share(failed, requests)}
		table.Rows = append(table.Rows, row)
	}
	add("a reused connection", c.Reused, c.FailedOnReused)
	add("a fresh connection", c.Opened, c.FailedOnNew)
	if rest := s.Counts.Errors() - c.FailedOnReused - c.FailedOnNew; rest > 0 {
		add("none could be made", rest, rest)
	}
	modes := Table{Columns: groupColumns("Latency"), Rows: connModeRows(s)}
	return Section{
		Title:   "Reused against fresh connections",
		Figures: true,
		Blocks:  []Block{from(Page, connectionCharts(s)), table, from(Page, modes)},
	}
}

// shardTable has a row for each shard of a merged run.
func shardTable(s *result.Summary) Table {
	table := Table{Columns: []Column{
		words("Shard"), figures("started"), figures("errors"), figures("unsent"),
		optional("p50"), figures("p99"), optional("lag p99"), words("state"),
	}}
	for _, shard := range s.Shards {
		state := quiet("whole")
		if shard.Problem != "" {
			state = Cell{Text: shard.Problem, Tone: Warn}
		}
		table.Rows = append(table.Rows, []Cell{
			plain(strconv.Itoa(shard.Index)), plain(human.Count(shard.Counts.Started())),
			tally(shard.Counts.Errors(), "", Bad), tally(shard.Counts.Unsent, "", Warn),
			duration(shard.Latency.P50), duration(shard.Latency.P99), duration(shard.Lag.P99), state,
		})
	}
	return table
}
