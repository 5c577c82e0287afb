package export

import (
	"io"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/markdown"
	"github.com/loadcheck/loadcheck/validate/verdict/compare"
)

// WriteComparisonMarkdown writes what changed between two sets of runs, for a
// CI job's page or a pull request.
func WriteComparisonMarkdown(w io.Writer, c *compare.Comparison) error {
	return markdown.Write(w, report.Comparison(c))
}
