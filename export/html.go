package export

import (
	"io"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// WriteHTML writes one self-contained page that shows the verdict and explains
// it. The plot must have received the same history as the summary's analyzer;
// if it is nil, the chart of single requests is left out.
func WriteHTML(w io.Writer, s *result.Summary, plot *report.Plot) error {
	return page.Write(w, report.Run(s, plot))
}

// WriteComparisonHTML writes one self-contained page that shows what changed
// between two sets of runs.
func WriteComparisonHTML(w io.Writer, c *compare.Comparison) error {
	return page.Write(w, report.Comparison(c))
}
