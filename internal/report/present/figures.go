package present

import (
	"strconv"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Figure writes a latency that may not be known.
func Figure(m *verdict.Millis) Cell {
	if m == nil {
		return Cell{"–", Quiet}
	}
	return Cell{Text: m.String()}
}

func percentiles(p verdict.Percentiles) []Cell {
	return []Cell{Figure(p.P50), Figure(p.P90), Figure(p.P99), Figure(p.P999), Figure(p.Max)}
}

func latencyColumns(name string) []Column {
	return []Column{
		{Name: name, Words: true}, {Name: "started", Optional: true}, {Name: "errors"},
		{Name: "p50"}, {Name: "p90", Optional: true}, {Name: "p99"}, {Name: "p99.9", Optional: true}, {Name: "max"},
	}
}

func groupRow(name string, g verdict.Group) []Cell {
	row := []Cell{{Text: name}, {Text: human.Count(g.Counts.Started())}, Tally(g.Counts.Errors(), "", Bad)}
	return append(row, percentiles(g.Latency)...)
}

// Latency returns the percentiles of the run, of each class and of each
// connection mode, above the generator's own lag.
func Latency(s *verdict.Summary) Table {
	t := Table{Columns: latencyColumns("Latency")}
	if len(s.Classes) != 1 {
		t.Rows = append(t.Rows, groupRow("all", s.Group))
	}
	for _, name := range Classes(s) {
		t.Rows = append(t.Rows, groupRow(name, s.Classes[name].Group))
	}
	if reuse, fresh := s.ConnModes[history.Reuse], s.ConnModes[history.Fresh]; reuse != nil && fresh != nil {
		t.Rows = append(t.Rows, groupRow("conn reuse", *reuse), groupRow("conn fresh", *fresh))
	}
	if s.Lag.Max != nil {
		lag := append([]Cell{{Text: "own lag"}, {}, {}}, percentiles(s.Lag)...)
		for i := range lag {
			lag[i].Tone = Quiet
		}
		t.Rows = append(t.Rows, lag)
	}
	return t
}

// Phases returns each class's latency before, during and after the run's change.
func Phases(s *verdict.Summary) Table {
	t := Table{Columns: []Column{{Name: "p50 / p99", Words: true}, {Name: "before"}, {Name: "during"}, {Name: "after"}}}
	for _, name := range Classes(s) {
		if p := s.Classes[name].Phases; p != nil {
			t.Rows = append(t.Rows, []Cell{{Text: name}, phase(p.Before), phase(p.During), phase(p.After)})
		}
	}
	return t
}

func phase(g verdict.Group) Cell {
	if g.Latency.P50 == nil {
		return Figure(nil)
	}
	return Cell{Text: Figure(g.Latency.P50).Text + " / " + Figure(g.Latency.P99).Text}
}

// Shards returns a row for each shard of a merged run.
func Shards(s *verdict.Summary) Table {
	t := Table{Columns: []Column{
		{Name: "Shard", Words: true}, {Name: "started"}, {Name: "errors"}, {Name: "unsent"},
		{Name: "p50", Optional: true}, {Name: "p99"}, {Name: "lag p99", Optional: true}, {Name: "state", Words: true},
	}}
	for _, shard := range s.Shards {
		state := Cell{"whole", Quiet}
		if shard.Problem != "" {
			state = Cell{shard.Problem, Warn}
		}
		t.Rows = append(t.Rows, []Cell{
			{Text: strconv.Itoa(shard.Index)}, {Text: human.Count(shard.Counts.Started())},
			Tally(shard.Counts.Errors(), "", Bad), Tally(shard.Counts.Unsent, "", Warn),
			Figure(shard.Latency.P50), Figure(shard.Latency.P99), Figure(shard.Lag.P99), state,
		})
	}
	return t
}

// Carriers returns the requests and failures by the kind of connection that
// carried them.
func Carriers(s *verdict.Summary) Table {
	t := Table{Columns: []Column{{Name: "Sent on", Words: true}, {Name: "requests"}, {Name: "failed"}, {Name: "share"}}}
	add := func(name string, requests, failed int64) {
		share := Figure(nil)
		if requests > 0 {
			share = Cell{Text: human.Percent(float64(failed) / float64(requests))}
		}
		t.Rows = append(t.Rows, []Cell{{Text: name}, {Text: human.Count(requests)}, Tally(failed, "", Bad), share})
	}
	c := s.Connections
	add("a reused connection", c.Reused, c.FailedOnReused)
	add("a fresh connection", c.Opened, c.FailedOnNew)
	if rest := s.Counts.Errors() - c.FailedOnReused - c.FailedOnNew; rest > 0 {
		add("none could be made", rest, rest)
	}
	return t
}

// Gates returns every gate and how it went.
func Gates(s *verdict.Summary) Table {
	t := Table{Columns: []Column{{Name: "Gate", Words: true}, {Name: "result", Words: true}, {Name: "found", Words: true}}}
	for _, gate := range s.Asserts {
		t.Rows = append(t.Rows, []Cell{{Text: GateName(gate)}, {string(gate.Result), toneOf(gate.Result)}, {Text: gate.Detail}})
	}
	return t
}

// GateName tells a gate that nobody wrote from the same one written.
func GateName(gate verdict.Assert) string {
	if gate.Implied {
		return gate.Expr + " (implied)"
	}
	return gate.Expr
}
