package export_test

import (
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/historytest"
)

func TestOtherToolsResultsAreNamed(t *testing.T) {
	t.Parallel()
	summary := jsonOf(t, analysisOf(t, historytest.Steady(20, time.Second).Play))
	for _, c := range [][2]string{
		{"loadcheck's --json wrote", summary},
		{"vegeta's results", "\xff\x9e\x7f\x03\x01\x01\x06Result\x01\xff\x80\x00\x01\x0c" +
			"\x01\x06Attack\x01\x0c\x00\x01\x03Seq\x01"},
		{"vegeta's results", `{"attack":"","seq":0,"code":200,"latency":1200000,"bytes_out":0,"bytes_in":2}`},
		{"vegeta's results", "1767323045000000000,200,1200000,0,2,,b2s=,,0,GET,http://a.test/,\n"},
		{"a report of vegeta's", "Requests      [total, rate, throughput]  50, 51.02, 50.98\n"},
		{"k6's results", `{"type":"Metric","data":{"name":"http_reqs"},"metric":"http_reqs"}`},
		{"k6's results", "metric_name,timestamp,metric_value,check\n"},
		{"a summary of k6's", "{\n  \"root_group\": {},\n  \"metrics\": {}\n}\n"},
		{"JMeter's results", "timeStamp,elapsed,label,responseCode\n1767323045000,12,home,200\n"},
		{"JMeter's results", "<?xml version=\"1.0\"?>\n<testResults version=\"1.2\">\n"},
		{"hey's results", "response-time,DNS+dialup,DNS,Request-write\n0.0012,0.0003,0,0\n"},
		{"wrk's output", "Running 10s test @ http://a.test\n"},
		{"Locust's statistics", "Type,Name,Request Count,Failure Count\n"},
		{"loadcheck import", `{"log":{"version":"1.2","entries":[]}}`},
		{"loadcheck import", `::1 - - [02/Jan/2026:03:04:05 +0000] "GET / HTTP/1.1" 200 2`},
	} {
		wantReadError(t, c[0], c[1])
		wantReadError(t, c[0], sampleLog(t), gzipped(c[1]))
	}
}
