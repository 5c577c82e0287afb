package report

import (
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// grade is one grade of evidence for hidden retries.
type grade struct {
	name    string
	source  string // where its evidence comes from
	count   *int64 // nil if it is not known
	unknown string // what stands for a nil count
	note    string
	ids     []string
}

// grades returns the three grades, the weakest first.
func grades(r result.Retries) []grade {
	return []grade{{
		name: "suspected", source: "from latency alone", unknown: "unknown",
		count: r.Suspected, note: r.SuspectedNote, ids: r.SuspectedIDs,
	}, {
		name: "confirmed", source: "from the proxy's header", unknown: "not checked",
		count: r.Confirmed, note: r.ConfirmedNote, ids: r.ConfirmedIDs,
	}, {
		name: "executed twice", source: "from the backends' logs", unknown: "not checked",
		count: r.ExecutedTwice, note: r.ExecutedTwiceNote, ids: r.ExecutedTwiceIDs,
	}}
}

func (g grade) found() int64 {
	if g.count == nil {
		return 0
	}
	return *g.count
}

func (g grade) cell() Cell {
	if g.count == nil {
		return quiet(g.unknown)
	}
	return tally(*g.count, "", Warn)
}

// gravestGrade returns the strongest grade that found anything, or else the
// strongest that was checked.
func gravestGrade(r result.Retries) grade {
	all := grades(r)
	gravest := all[0]
	for _, g := range all[1:] {
		if g.found() > 0 || g.count != nil && gravest.found() == 0 {
			gravest = g
		}
	}
	return gravest
}

// retrySection is one line on a screen, and a table where there is more room.
func retrySection(s *result.Summary) Section {
	if s.Counts.Scheduled == 0 {
		return Section{}
	}
	line := Fact{Label: "Retries"}
	table := Table{Columns: []Column{words("Grade"), figures("requests"), words("evidence")}}
	var ids []Block
	for _, g := range grades(s.Retries) {
		count := g.cell()
		line.Parts = append(line.Parts, Cell{Text: g.name + " " + count.Text, Tone: count.Tone})
		evidence := g.source
		if g.note != "" {
			evidence += " (" + g.note + ")"
		}
		table.Rows = append(table.Rows, []Cell{plain(g.name), count, quiet(evidence)})
		ids = append(ids, IDs{Title: g.name, IDs: g.ids, Total: g.found()})
	}
	blocks := []Block{upTo(Screen, Facts{line}), from(Document, table)}
	if note := s.Retries.SuspectedNote; note != "" {
		blocks = append(blocks, upTo(Screen, List{Items: Cells(Quiet, note)}))
	}
	return Section{
		Title:   "Hidden retries",
		Note:    "A proxy that reruns a request on another replica shows no error, but the work may be done twice.",
		Figures: true,
		Blocks:  append(blocks, ids...),
	}
}
