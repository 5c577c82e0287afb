package export

import (
	"fmt"
	"regexp"
	"sync"
)

// foreignFormat is a kind of file that people give in place of a saved run.
type foreignFormat struct {
	pattern *regexp.Regexp // matches the file's beginning
	what    string
	advice  string
}

const (
	cannotJudge = "It lacks what a verdict rests on, such as when each request was due, so "
	runAgain    = cannotJudge + "send the load with loadcheck instead: loadcheck URL --log run.jsonl"
	useTheLog   = "Give the file that the same run's --log or --csv wrote"
	importIt    = "To make a scenario of its requests: loadcheck import FILE"
)

var foreignFormats = sync.OnceValue(func() []foreignFormat {
	const (
		vegeta = cannotJudge + "send the same targets with loadcheck instead: loadcheck --targets FILE --log run.jsonl"
		object = `(?s)^\s*\{.*`
	)
	var formats []foreignFormat
	for _, f := range [][3]string{
		{object + `"schema": ?\d+,\s*"verdict"`, "a summary that loadcheck's --json wrote", useTheLog},
		{`^second,class,scheduled,`, "a timeline that loadcheck's --timeline wrote", useTheLog},
		{`(?m)^#\[(Histogram log format|StartTime)`, "an HdrHistogram log", useTheLog},
		{`(?s)^\s*(<\?xml[^>]*>\s*)?<testsuite`, "a JUnit report", useTheLog},
		{`(?i)^\s*<!doctype html`, "an HTML page", useTheLog},

		{`(?s)^.{0,16}Result.{0,16}Attack.{0,16}Seq`, "vegeta's results", vegeta},
		{object + `"attack":.*"bytes_out":`, "vegeta's results", vegeta},
		{`^\d{19},\d+,\d+,\d+,\d+,`, "vegeta's results", vegeta},
		{object + `"latencies":.*"bytes_in":|^Requests +\[total, rate`, "a report of vegeta's", vegeta},
		{object + `"type": ?"(Metric|Point)"|^metric_name,timestamp,metric_value`, "k6's results", runAgain},
		{object + `"(root_group|http_req_duration)":|http_req_duration\.{3}`, "a summary of k6's", runAgain},
		{`^timeStamp[,;\t]elapsed[,;\t]|<testResults\b`, "JMeter's results", runAgain},
		{`^response-time,DNS\+dialup|(?s)^\s*Summary:\s+Total:.*Requests/sec:`, "hey's results", runAgain},
		{object + `"successRate":|^\s*Summary:\s+Success rate:|^request-start,DNS`, "oha's results", runAgain},
		{`^Running \S+ test @ `, "wrk's output", runAgain},
		{`^This is ApacheBench|^starttime\tseconds\tctime|^Percentage served,`, "ab's results", runAgain},
		{`^(Timestamp,User Count,)?Type,Name,Request`, "Locust's statistics", runAgain},
		{`^(ASSERTION\t.*\n)*RUN\t`, "Gatling's simulation log", runAgain},
		{object + `"aggregate":.*"(counters|scenariosCreated)":`, "Artillery's report", runAgain},
		{object + `"RunType":.*"RequestedQPS":`, "Fortio's results", runAgain},

		{object + `"log":\s*\{.*"(creator|entries)":`, "a HAR file", importIt},
		{`^.*\[\d\d/\w{3}/\d{4}:[^\]]+\] "[A-Z]+ `, "an access log", importIt},
		{object + `("logger":"http\.log\.access|"DownstreamStatus":)`, "an access log", importIt},
		{`(?m)^requests:\s*$`, "a scenario", "To run it: loadcheck --scenario FILE"},
	} {
		formats = append(formats, foreignFormat{regexp.MustCompile(f[0]), f[1], f[2]})
	}
	return formats
})

// explainForeign replaces the error of a file that is no saved run, if its first bytes show what it is.
func explainForeign(name string, head []byte, err error) error {
	for _, format := range foreignFormats() {
		if format.pattern.Match(head) {
			return fmt.Errorf("%s is not a loadcheck log or a CSV of requests: it looks like %s.\n%s",
				name, format.what, format.advice)
		}
	}
	return err
}
