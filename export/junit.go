package export

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

const junitStory = 50

type junitTotals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitTotals
	Timestamp string      `xml:"timestamp,attr,omitempty"`
	Cases     []junitCase `xml:"testcase"`
	Output    string      `xml:"system-out"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	ClassName string        `xml:"classname,attr"`
	Time      string        `xml:"time,attr"`
	Failure   *junitProblem `xml:"failure"`
	Error     *junitProblem `xml:"error"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a JUnit XML report with a test case for each gate. An
// inconclusive gate is an error, since CI systems show a skipped case as
// passed. If no gate accounts for the verdict, one more case does.
func WriteJUnit(w io.Writer, s *verdict.Summary) error {
	gates := slices.Clone(s.Asserts)
	if !slices.ContainsFunc(gates, func(gate verdict.Assert) bool { return gate.Result == s.Verdict }) {
		gates = append(gates, verdict.Assert{Expr: "the run as a whole", Result: s.Verdict, Detail: strings.Join(present.Why(s), "; ")})
	}
	suite := junitSuite{Output: junitAccount(s)}
	suite.junitTotals = junitTotals{Name: "loadcheck", Tests: len(gates), Time: fmt.Sprintf("%.3f", time.Duration(s.Duration).Seconds())}
	if !s.Start.Time.IsZero() {
		suite.Timestamp = s.Start.Time.UTC().Format("2006-01-02T15:04:05")
	}
	for _, gate := range gates {
		test := junitCase{Name: junitText(present.GateName(gate)), ClassName: "loadcheck", Time: "0"}
		problem := &junitProblem{Message: junitText(gate.Detail), Type: string(gate.Result), Text: suite.Output}
		switch gate.Result {
		case verdict.Pass:
		case verdict.Fail:
			test.Failure = problem
			suite.Failures++
		default:
			test.Error = problem
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, test)
	}
	text, err := xml.MarshalIndent(junitReport{junitTotals: suite.junitTotals, Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

// junitText also breaks up "[[ATTACHMENT|path]]", on which Jenkins and GitLab
// would publish a file.
func junitText(text string) string {
	return strings.ReplaceAll(present.Inert(safetext.Line(text)), "[ATTACHMENT|", `[\ATTACHMENT|`)
}

// junitAccount is the run in plain text. CI systems show a failed case alone,
// so each one carries it.
func junitAccount(s *verdict.Summary) string {
	lines := []string{strings.ToUpper(string(s.Verdict)) + ": " + present.Subject(s)}
	lines = append(lines, present.Why(s)...)
	if s.Start.Load.Demo {
		lines = append(lines, present.DemoNotice)
	}
	for _, warning := range present.Warnings(s) {
		lines = append(lines, "Warning: "+warning)
	}
	for _, fact := range present.Facts(s) {
		lines = append(lines, fact.Label+": "+fact.String())
	}
	if len(s.Story) > 0 {
		lines = append(lines, "", "What happened ("+present.ClockNote(s)+"):")
	}
	for _, moment := range present.Story(s, junitStory) {
		lines = append(lines, "  "+moment.When+"  "+moment.Text)
	}
	for _, f := range present.Failures(s) {
		lines = append(lines, "", f.Title.Text, "  "+f.Example)
		for _, more := range []string{f.Detail, f.Advice} {
			if more != "" {
				lines = append(lines, "  "+more)
			}
		}
	}
	for i, line := range lines {
		lines[i] = junitText(line)
	}
	return strings.Join(lines, "\n")
}
