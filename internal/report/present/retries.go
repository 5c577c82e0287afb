package present

import (
	"cmp"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Grade is one grade of evidence for hidden retries.
type Grade struct {
	Name  string
	Known bool
	Found int64
	Count Cell
	Basis string // what the evidence is, or why there is none
	IDs   []string
}

// Grades returns the three grades of evidence for hidden retries, weakest first.
func Grades(r verdict.Retries) []Grade {
	grade := func(name string, n *int64, basis, note string, ids []string) Grade {
		g := Grade{Name: name, Known: n != nil, Count: Cell{"not checked", Quiet}, Basis: basis, IDs: ids}
		if n == nil {
			g.Basis = cmp.Or(strings.TrimPrefix(note, "not checked: "), basis)
			return g
		}
		g.Found, g.Count = *n, Tally(*n, "", Warn)
		if note != "" {
			g.Basis += " (" + note + ")"
		}
		return g
	}
	suspected := grade("suspected", r.Suspected, "from latency alone", r.SuspectedNote, r.SuspectedIDs)
	if r.Suspected == nil {
		suspected.Count.Text = "unknown"
	}
	return []Grade{
		suspected,
		grade("confirmed", r.Confirmed, "from the proxy's header, with --attempts-header", r.ConfirmedNote, r.ConfirmedIDs),
		grade("executed twice", r.ExecutedTwice, "from the backends' logs, with --backend-log", r.ExecutedTwiceNote, r.ExecutedTwiceIDs),
	}
}

func retries(r verdict.Retries) []Cell {
	var parts []Cell
	for _, g := range Grades(r) {
		parts = append(parts, Cell{g.Name + " " + g.Count.Text, g.Count.Tone})
	}
	return parts
}

// Gravest returns the strongest grade that found anything, or else the
// strongest that was checked.
func Gravest(r verdict.Retries) Grade {
	grades := Grades(r)
	gravest := grades[0]
	for _, grade := range grades[1:] {
		if grade.Found > 0 || grade.Known && gravest.Found == 0 {
			gravest = grade
		}
	}
	return gravest
}

// Named lists the ids that fit in about so many bytes, and counts the rest.
func (g Grade) Named(room int) string {
	n := 0
	for ; n < len(g.IDs) && (n == 0 || len(g.IDs[n]) <= room); n++ {
		room -= len(g.IDs[n] + ", ")
	}
	text := strings.Join(g.IDs[:n], ", ")
	if more := g.Found - int64(n); more > 0 {
		text += " and " + human.Count(more) + " more"
	}
	return text
}

// Usual returns the latency that a class's suspected retries are measured against.
func Usual(s *verdict.Summary, class string) verdict.Millis {
	for _, burst := range s.Retries.Bursts {
		if burst.Class == class {
			return burst.Usual
		}
	}
	return *s.Classes[class].Latency.P50
}
