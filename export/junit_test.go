package export_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/junit"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

type junitFile struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Cases    []struct {
		Name    string  `xml:"name,attr"`
		Failure *string `xml:"failure"`
		Error   *string `xml:"error"`
	} `xml:"testsuite>testcase"`
}

func junitOf(t *testing.T, summary *result.Summary) (file junitFile, text string) {
	t.Helper()
	var out strings.Builder
	if err := junit.Write(&out, report.Run(summary, nil)); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal([]byte(out.String()), &file); err != nil {
		t.Fatal(err)
	}
	return file, out.String()
}

func TestJUnitHasACaseForEachGate(t *testing.T) {
	t.Parallel()
	run := reporttest.Tainted()
	run.Start.Criteria.Asserts = []string{"transport==0", "errors<1%"}
	summary, _ := run.Analyze(t)
	file, text := junitOf(t, summary)
	if file.Tests != len(summary.Asserts) || len(file.Cases) != file.Tests {
		t.Fatalf("%d gates gave:\n%s", len(summary.Asserts), text)
	}
	results := map[result.Verdict]int{}
	for i, gate := range summary.Asserts {
		results[gate.Result]++
		got := file.Cases[i]
		failed, undecided := gate.Result == result.Fail, gate.Result == result.Inconclusive
		if (got.Failure != nil) != failed || (got.Error != nil) != undecided {
			t.Errorf("%+v became %+v", gate, got)
		}
	}
	if file.Failures != results[result.Fail] || file.Errors != results[result.Inconclusive] || file.Failures == 0 {
		t.Errorf("%v became %d failures and %d errors", results, file.Failures, file.Errors)
	}
	for _, live := range []string{"<img", "[[ATTACHMENT|", "##[", "\x1b"} {
		if strings.Contains(text, live) {
			t.Errorf("the report holds %q", live)
		}
	}
}

func TestJUnitIsNotGreenForAnInconclusiveRun(t *testing.T) {
	t.Parallel()
	summary, _ := reporttest.Clean().Analyze(t)
	if file, text := junitOf(t, summary); file.Failures+file.Errors > 0 {
		t.Errorf("a clean run gave:\n%s", text)
	}
	summary.Verdict, summary.Why = result.Inconclusive, []string{"the log was cut short"}
	summary.Findings = []result.Finding{{Level: result.LevelInconclusive, Text: summary.Why[0]}}
	file, text := junitOf(t, summary)
	if file.Errors != 1 || !strings.Contains(text, `message="the log was cut short"`) {
		t.Errorf("got:\n%s", text)
	}
}
