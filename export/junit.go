package export

import (
	"io"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/junit"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// WriteJUnit writes a JUnit XML report with a test case for each gate. An
// inconclusive gate is an error, since CI systems show a skipped case as
// passed. If no gate accounts for the verdict, one more case does.
func WriteJUnit(w io.Writer, s *result.Summary) error { return junit.Write(w, report.Run(s, nil)) }
