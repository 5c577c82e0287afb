package terminal

import (
	"io"

	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

// Comparison writes what changed between two sets of runs.
func Comparison(w io.Writer, c *verdict.Comparison) error {
	s := newScreen(w)
	s.facts(present.ComparisonFacts(c))
	s.gap()
	s.table(present.Changes(c))
	s.gap()
	s.list("Limits", present.Quiet, c.Caveats)
	s.list("Warning", present.Warn, c.Warnings)
	s.gap()
	s.verdict(present.Verdict(c.Verdict), present.ComparisonWhy(c))
	return s.flush(w)
}
