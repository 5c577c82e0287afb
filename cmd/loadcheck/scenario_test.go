package main_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/demo"
)

// A busy machine must not turn requests into unsent ones.
const patientRun = "loadcheck --max-lag 1m "

func TestShippedExamplesPassAgainstTheBackend(t *testing.T) {
	t.Parallel()
	url, stop, err := demo.Demo()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	for line, want := range map[string]string{
		`--scenario scenarios/smoke.yaml "$URL" --dur 1`:                                        `"ok":10,`,
		`--targets scenarios/targets.txt "$URL" --dur 0.3`:                                      `"ok":6,`,
		`--scenario scenarios/deploy.yaml "$URL" --deploy-at 0.1 --stable-for 0.3 --mix fast:1`: `"stability":"stable"`,
	} {
		t.Run(strings.Fields(line)[1], func(t *testing.T) {
			t.Parallel()
			got := typedIn(t, "../..", patientRun+"--json - "+line, "URL="+url, "DEPLOY=true")
			if got.Code != 0 || !strings.Contains(strings.Join(strings.Fields(got.Stdout), ""), want) {
				t.Errorf("want %s, got %+v", want, got)
			}
		})
	}
}

func shop(w http.ResponseWriter, r recorded) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.header.Get("Authorization") != "Bearer t0ken":
		w.WriteHeader(http.StatusUnauthorized)
	case r.method == http.MethodPost && json.Valid([]byte(r.body)):
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"order": {"state": "accepted"}}`)
	default:
		fmt.Fprint(w, `{"results": []}`)
	}
}

func TestTheShopExampleSendsItsData(t *testing.T) {
	t.Parallel()
	server := newRecorder(t, shop)
	got := typedIn(t, "../..", patientRun+"--scenario scenarios/shop.yaml --stages 0.3:100 --poisson=false "+
		"--assert errors==0",
		"SHOP_URL="+server.URL+"/api", "SHOP_TOKEN=t0ken")
	counts := map[string]int{}
	for _, r := range server.seen() {
		u, _ := url.Parse(r.target)
		var order struct{ Customer string }
		if json.Unmarshal([]byte(r.body), &order) == nil && r.header.Get("Idempotency-Key") != r.header.Get("X-Request-ID") {
			t.Errorf("the idempotency key is not the request's id: %v", r.header)
		}
		counts[strings.TrimRight(u.Path, "0123456789")+" "+u.Query().Get("q")+order.Customer]++
	}
	const want = `map[/api/orders Café Zoë:1 /api/orders Example Ltd:1 /api/orders Nuts, Bolts "R" Us:1 ` +
		`/api/products 50% off:6 /api/products a/b tester:6 /api/products salt & pepper:6 /api/products/ :9]`
	if got.Code != 0 || fmt.Sprint(counts) != want {
		t.Errorf("the server saw %v\n%+v", counts, got)
	}
}

func TestTheScenarioInTheDocsRuns(t *testing.T) {
	t.Parallel()
	server := newRecorder(t, shop)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(contentOf(t, "../../docs/scenarios.md"))[1]
	got := typedIn(t, folderWith(t, map[string]string{"shop.yaml": example}), patientRun+"--scenario shop.yaml --dur 0.2",
		"SHOP_URL="+server.URL, "SHOP_TOKEN=t0ken")
	if got.Code != 0 || len(server.seen()) != 10 {
		t.Errorf("the server saw %v\n%+v", server.seen(), got)
	}
}

func TestShardsSendTheValuesOfOneRun(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"d.csv": "a\nx\ny\nz", "s.yaml": `{rps: 200, dur: 0.2, data: d.csv, requests: [
		{weight: 3, path: "/a/{{seq}}/{{random}}/{{data.a}}"}, {path: "/b/{{data.a}}/{{seq}}"}]}`})
	sent := func(shards ...string) (targets []string) {
		server := newRecorder(t, nil)
		for _, shard := range shards {
			typedIn(t, dir, patientRun+"--scenario s.yaml --shard "+shard+" "+server.URL)
		}
		for _, r := range server.seen() {
			targets = append(targets, r.target)
		}
		slices.Sort(targets)
		return targets
	}
	if whole, parts := sent("0/1"), sent("0/3", "1/3", "2/3"); len(whole) != 40 || !slices.Equal(whole, parts) {
		t.Errorf("one run sent\n%v\nand its shards\n%v", whole, parts)
	}
}

func TestTargetsAreSentAsWritten(t *testing.T) {
	t.Parallel()
	server := newRecorder(t, nil)
	dir := folderWith(t, map[string]string{"body": "a\r\nb",
		"t": "GET " + server.URL + "/1?a=b\nPUT " + server.URL + "/2\nHost: shop\nx-a: 1\n@body\n"})
	got := typedIn(t, dir, patientRun+"--targets - --dur 0.2 < t")
	counts := map[string]int{}
	for _, r := range server.seen() {
		counts[fmt.Sprintf("%s %s %v %s%q", r.method, r.target, r.header.Get("Host") == "shop", r.header.Get("X-A"),
			r.body)]++
	}
	if got.Code != 0 || fmt.Sprint(counts) != `map[GET /1?a=b false "":2 PUT /2 true 1"a\r\nb":2]` {
		t.Errorf("the server saw %v\n%+v", counts, got)
	}
}

func TestExpectationFlagsDecideTheVerdict(t *testing.T) {
	t.Parallel()
	server := newRecorder(t, func(w http.ResponseWriter, _ recorded) { fmt.Fprint(w, `{"n":3}`) })
	for flags, holds := range map[[2]string]string{
		{"--expect-status", "201"}: "200", {"--expect-header", "ETag"}: "Date", {"--expect-contains", "4"}: "3",
		{"--expect-matches", `^\d`}: `\d`, {"--expect-json", `n="3"`}: "n=3", {"--expect-size", "8-"}: "7",
		{"--expect-sha256", strings.Repeat("0", 64)}: "215ddd5567ca2590efd4ea109b4e56cbe591e2676fbf54a9262692c539166da6",
	} {
		for want, value := range []string{holds, flags[1]} {
			if got := bin.Run(t, server.URL, "--dur=1ms", "--max-lag=1m", flags[0], value); got.Code != want {
				t.Errorf("%s %s: want exit %d, got %+v", flags[0], value, want, got)
			}
		}
	}
}

func TestTLSFlagsReachTheConnection(t *testing.T) {
	t.Parallel()
	server := unstartedRecorder(t, nil)
	server.EnableHTTP2, server.TLS = true,
		&tls.Config{ClientAuth: tls.RequireAnyClientCert, NextProtos: []string{"h2", "http/1.1"}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	dir := folderWith(t, map[string]string{
		"cert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	for flags, want := range map[string]int{
		"--cacert cert --cert cert --key key": 0, "-k --http2 --cert cert --key key": 0, "--cert cert --key key": 1,
		"--cacert cert": 1,
	} {
		if got := typedIn(t, dir, patientRun+"--dur 1ms "+flags+" "+server.URL); got.Code != want {
			t.Errorf("%s: want exit %d, got %+v", flags, want, got)
		}
	}
}

func TestTheSocketAndHeadersOfFlagsReachTheServer(t *testing.T) {
	t.Parallel()
	server, dir := unstartedRecorder(t, nil), folderWith(t, nil)
	socket, err := net.Listen("unix", filepath.Join(dir, "s"))
	if err != nil {
		t.Skipf("no Unix socket here: %v", err)
	}
	server.Listener.Close()
	server.Listener = socket
	server.Start()
	got := typedIn(t, dir, "printf a=1 | "+patientRun+"--dur 1ms --unix-socket s --body @- -H User-Agent: "+
		"--id-header '' http://u:p@localhost/x")
	const want = "[{POST /x a=1 map[Accept:[*/*] Authorization:[Basic dTpw] Content-Length:[3] " +
		"Content-Type:[application/x-www-form-urlencoded] Host:[localhost]]}]"
	if seen := fmt.Sprint(server.seen()); got.Code != 0 || seen != want {
		t.Errorf("the server saw %s\n%+v", seen, got)
	}
}

func TestProxyVariablesAreIgnored(t *testing.T) {
	t.Parallel()
	server, proxy := newRecorder(t, nil), newRecorder(t, nil)
	_, port, _ := strings.Cut(server.Listener.Addr().String(), ":")
	line := fmt.Sprintf("%s--dur 1ms --resolve shop.test:%s:127.0.0.1 http://shop.test:%[2]s", patientRun, port)
	typedIn(t, "", line, "HTTP_PROXY="+proxy.URL, "http_proxy="+proxy.URL, "ALL_PROXY="+proxy.URL, "NO_PROXY=",
		"no_proxy=")
	typedIn(t, "", line+"/proxied --proxy "+proxy.URL)
	if len(server.seen()) != 1 || len(proxy.seen()) != 1 || !strings.HasSuffix(proxy.seen()[0].target, "/proxied") {
		t.Errorf("the server saw %v, and the proxy %v", server.seen(), proxy.seen())
	}
}

// The server repeats all that it was sent, in every place that an output quotes.
func TestSecretsReachNoOutput(t *testing.T) {
	t.Parallel()
	secret := `hunter2 &/"` + strings.Repeat("hunter2", 60)
	server := newRecorder(t, func(w http.ResponseWriter, r recorded) {
		echo := r.target + r.header.Get("X-Mine") + r.header.Get("Authorization") + r.body
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Echo", echo)
		switch {
		case strings.Contains(r.target, "status"):
			w.WriteHeader(http.StatusBadRequest)
		case strings.Contains(r.target, "id"):
			w.Header().Set("X-Request-ID", echo)
		case strings.Contains(r.target, "garbled"):
			fmt.Fprint(w, echo)
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"echo": echo})
	})
	withPassword := strings.Replace(server.URL, "://", "://user:hunter2pw@", 1)
	const outputs = " --dur 0.4 --assert errors==0 --json o.json --csv o.csv --timeline o.tl --log o.jsonl " +
		"--html o.html --junit o.xml --markdown o.md --hlog o.hlog"
	for name, line := range map[string]string{
		"flags":     `"$URL/id?api_key=hunter2key" -H 'Authorization: Bearer hunter2token'`,
		"targets":   `--targets t`,
		"one path":  `--scenario s.yaml --mix status:1`,
		"all paths": `--scenario s.yaml`,
	} {
		dir := folderWith(t, map[string]string{"t": "GET " + withPassword + "/id?token=hunter2key\n" +
			"GET " + withPassword + "/status", "s.yaml": `
url: ${URL}
deploy: echo "${SECRET}"; false
deploy-at: 0.1
headers: {X-Mine: "${SECRET}"}
requests:
  - {name: status, path: "/status/${SECRET}"}
  - {path: "/id/${SECRET}", json: {a: "${SECRET}"}}
  - {path: /garbled}
  - {path: /1, expect: {contains: "x${SECRET}"}}
  - {path: /2, expect: {matches: "x${SECRET}"}}
  - {path: /3, expect: {json: {echo: "${SECRET}"}}}
  - {path: /4, expect: {headers: {X-Echo: other}}}
  - {path: /5, expect: {json: {echo: other}}}
`})
		got := typedIn(t, dir, patientRun+line+outputs, "URL="+withPassword, "SECRET="+secret)
		written, _ := filepath.Glob(filepath.Join(dir, "o.*"))
		if got.Code != 1 || len(written) != 8 {
			t.Fatalf("%s: wrote %v: %+v", name, written, got)
		}
		texts := map[string]string{"the terminal": got.Stdout + got.Stderr}
		for _, path := range written {
			texts[filepath.Base(path)] = contentOf(t, path)
		}
		for where, text := range texts {
			for _, leak := range []string{"hunter2", base64.StdEncoding.EncodeToString([]byte("user:hunter2"))} {
				if before, _, found := strings.Cut(text, leak); found {
					t.Errorf("%s: %s holds %s after %q", name, where, leak, before[max(0, len(before)-80):])
				}
			}
		}
	}
}
