package export

import (
	"io"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
)

// WriteComparisonHTML writes one self-contained page that shows what changed
// between two sets of runs.
func WriteComparisonHTML(w io.Writer, c *compare.Comparison) error {
	return page.Write(w, report.Comparison(c))
}
