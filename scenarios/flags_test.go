package scenarios_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestMix(t *testing.T) {
	for _, c := range []struct{ url, mix, want string }{
		{"http://h", "fast:90,slow:10", "fast 90 http://h/fast; slow 10 http://h/slow"},
		{"http://h/api/?k=1", " fast : 90% , /slow:10", "fast 90 http://h/api/fast?k=1; slow 10 http://h/api/slow?k=1"},
		{"http://h/api", "home=/:9,buy=/cart?x=1:1", "home 9 http://h/; buy 1 http://h/cart?x=1"},
		{"http://h", "a=/x?ids=1,2&t=3:4:5,b:1", "a 5 http://h/x?ids=1,2&t=3:4; b 1 http://h/b"},
		{"http://u:p@[::1]:8", "a,b", "a 1 http://u:p@[::1]:8/a; b 1 http://u:p@[::1]:8/b"},
		{"http://h", "a:1,b:0", "a 1 http://h/a"},
	} {
		var got []string
		for _, r := range (setup{url: c.url, flags: []string{"mix=" + c.mix}}).config(t).Requests {
			got = append(got, fmt.Sprint(r.Class, " ", r.Weight, " ", r.URL))
		}
		equal(t, c.mix, strings.Join(got, "; "), c.want)
	}
	for mix, want := range map[string]string{
		"a:1,b": "b needs a whole number", "a:x": "a needs a whole number", "a:-1": "whole number", "a:0.5": "whole number",
		"a:0": "above zero", "a:1,a:2": "twice", ":1": "NAME:WEIGHT", "a:1,": "NAME:WEIGHT", "a:1 b:2": "commas",
		"a=90,b=10": "must begin with /", "a=/%zz:1": "%25",
	} {
		setup{url: "http://h", flags: []string{"mix=" + mix}}.refuses(t, want)
	}
}

func TestRequestFlagsAreCurls(t *testing.T) {
	files := map[string]string{"body": "a\x00b", "headers": "\ufeff# keys\r\nx-key: 1\r\n\r\nX-Key: 2\r\n"}
	for want, flags := range map[string][]string{
		"http://h/ Accept: a, b":      {"header=accept: a, b"},
		"http://h/":                   {"header=User-Agent:", "header=X-None:"},
		"http://h/ X-Empty:":          {"header=X-Empty;"},
		"http://h/ X-Key: 1 X-Key: 2": {"header=@DIR/headers"},
		"POST http://h/ Content-Type: application/x-www-form-urlencoded {{id}}${X}": {"body={{id}}${X}"},

		"PUT http://h/ Content-Type: a/b a\x00b": {"body=@DIR/body", "request=put", "header=content-type: a/b"},
		"POST http://h/ x":                       {"body=x", "header=Content-Type:"},
	} {
		equal(t, fmt.Sprint(flags), describe(setup{url: "http://h", flags: flags, files: files}.config(t).Requests...), want)
	}
}

func TestShapes(t *testing.T) {
	for flags, want := range map[string]string{
		"":                            "20 1m0s []",
		"dur=60 ramp=10 rps=5":        "5 1m0s [{0 5 10s}]",
		"stages=10s:0-50,1m:50-0":     "50 1m10s [{0 50 10s} {50 0 1m0s}]",
		"stages=10s:0-50 dur=1m":      "50 1m0s [{0 50 10s}]",
		"stages=10s:9 dur=1m rps=3":   "3 1m0s [{9 9 10s}]",
		"deploy=true":                 "20 0s []",
		"deploy=true ramp=5s":         "20 0s [{0 20 5s}]",
		"deploy=true stages=11s:1":    "1 11s [{1 1 11s}]",
		"deploy=true dur=11s rps=0.5": "0.5 11s []",
	} {
		cfg := setup{url: "http://h", flags: strings.Fields(flags)}.config(t)
		equal(t, flags, fmt.Sprint(cfg.RPS, cfg.Duration, cfg.Stages), want)
	}
	for flags, want := range map[string]string{
		"stages=10s": "not a stage", "stages=0:5": "not a stage", "stages=1s:0": "no request",
		"stages=1s:1 ramp=1s": "not both",
		"stages=1s:1 rps=5":   "no effect", "stages=1s:1-0 dur=2s": "give --rps", "ramp=2m": "longer than the run",
		"deploy=x dur=10s": "is not before", "deploy=x stable-for=0": "give --dur", "deploy-at=1s": "without --deploy",
	} {
		setup{url: "http://h", flags: strings.Fields(flags)}.refuses(t, want)
	}
}

func TestConnectionFlags(t *testing.T) {
	network := setup{url: "http://h", flags: []string{"resolve=Example.com:443:127.0.0.1,[::1]", "resolve=*:80:::1",
		"proxy=u:p@proxy"}}.config(t).Network
	equal(t, "resolve", fmt.Sprint(network.Resolve), "map[*:80:[::1] example.com:443:[127.0.0.1 ::1]]")
	equal(t, "proxy", network.Proxy.String(), "http://u:p@proxy:1080")
	for flag, want := range map[string]string{
		"resolve=h:127.0.0.1": "HOST:PORT:IP", "resolve=h:80:name": "not an IP", "proxy=ftp://u:hunter2@h": "scheme is ftp",
		"proxy=http://u:hunter2/@h": "write the proxy", "cacert=DIR/junk": "no PEM certificate",
		"cert=DIR/junk": "--cert and --key",
		"key=DIR/junk":  "without --cert",
	} {
		setup{url: "http://h", flags: []string{flag}, files: map[string]string{"junk": "hunter2"}}.refuses(t, want)
	}
}

func TestBadURLsAreNotRepeated(t *testing.T) {
	for url, want := range map[string]string{
		" ": "empty", "u:hunter2@h/x": "no scheme", "/hunter2": "only a path", "ftp://u:hunter2@h": "scheme is ftp",
		"http://u:hunter2/@h": "not valid", "http:///hunter2": "no host", "http://u:hunter2@h:99999": "port",
	} {
		setup{url: url}.refuses(t, want)
	}
}

func TestExpectationFlags(t *testing.T) {
	e := setup{url: "http://h", flags: []string{
		"expect-status=200", "expect-status=3xx", "expect-header=ETag", "expect-header=A: b: c", "expect-size=5-",
		"expect-json=a.b=ok", "expect-json=n=3", `expect-json=s=="3"`,
		"expect-json=$.items", "expect-json=!error", "expect-json=p=present",
	}}.config(t).Requests[0].Expect
	equal(t, "expect", fmt.Sprint(e.Status, e.Headers, e.JSON, e.MinSize, e.MaxSize),
		`200,3xx [{ETag } {A b: c}] [{a.b "ok"} {n 3} {s "3"} {items present} {error absent} {p "present"}] 5 <nil>`)
	for flag, want := range map[string]string{
		"expect-json=a=": "PATH=VALUE", "expect-json=!a=1": "alone", "expect-json=!": "alone",
		"expect-size=9-1": "not a size", "expect-size=": "not a size",
		"expect-sha256=ab": "64",
		"expect-matches=(": "missing closing", "expect-contains=": "empty", "expect-header=a b": "Name: value",
	} {
		setup{url: "http://h", flags: []string{flag}}.refuses(t, want)
	}
}

func TestFlagsThatDoNothingWarn(t *testing.T) {
	for flags, want := range map[string]string{
		"require=": "--require is empty", "skip=": "--skip is empty", "body=a body=b": "only the last",
		"header=Host:": "Host cannot be removed", "header=content-length:": "cannot be removed",
		"header=X-Request-ID:": "--id-header ''",
	} {
		warnings := fmt.Sprint(setup{url: "http://h", flags: strings.Fields(flags)}.config(t).Warnings)
		if !strings.Contains(warnings, want) {
			t.Errorf("%s: got the warnings %s, want %q", flags, warnings, want)
		}
	}
}
