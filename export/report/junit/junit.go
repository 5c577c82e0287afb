// Package junit draws a report as JUnit XML, for a CI system's test view.
package junit

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type totals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type file struct {
	XMLName xml.Name `xml:"testsuites"`
	totals
	Suite suite `xml:"testsuite"`
}

type suite struct {
	totals
	Timestamp string     `xml:"timestamp,attr,omitempty"`
	Cases     []testCase `xml:"testcase"`
	Output    string     `xml:"system-out"`
}

type testCase struct {
	Name      string   `xml:"name,attr"`
	ClassName string   `xml:"classname,attr"`
	Time      string   `xml:"time,attr"`
	Failure   *problem `xml:"failure"`
	Error     *problem `xml:"error"`
}

type problem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// Write writes a report's cases. An inconclusive one is an error, since CI
// systems show a skipped case as passed. They also show a failed case alone, so
// each one carries the whole report as text.
func Write(w io.Writer, r *report.Report) error {
	s := suite{Output: noAttachment(terminal.PlainText(r))}
	s.totals = totals{Name: r.Title, Tests: len(r.Cases), Time: fmt.Sprintf("%.3f", r.Duration.Seconds())}
	if !r.Started.IsZero() {
		s.Timestamp = r.Started.UTC().Format("2006-01-02T15:04:05") // the schema allows no zone
	}
	for _, c := range r.Cases {
		test := testCase{Name: attribute(c.Name), ClassName: r.Title, Time: "0"}
		found := &problem{Message: attribute(c.Detail), Type: string(c.Result), Text: s.Output}
		switch c.Result {
		case result.Pass:
		case result.Fail:
			test.Failure = found
			s.Failures++
		default:
			test.Error = found
			s.Errors++
		}
		s.Cases = append(s.Cases, test)
	}
	text, err := xml.MarshalIndent(file{totals: s.totals, Suite: s}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func attribute(text string) string { return noAttachment(report.Inert(safetext.Line(text))) }

// noAttachment breaks up "[[ATTACHMENT|path]]", on which Jenkins and GitLab
// would publish a file.
func noAttachment(text string) string {
	return strings.ReplaceAll(text, "[ATTACHMENT|", `[\ATTACHMENT|`)
}
