package loadgen_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// witness is a server that remembers what it was asked.
type witness struct {
	*httptest.Server
	mu    sync.Mutex
	asked []asked
}

type asked struct {
	*http.Request
	body string
}

func unstartedWitness(t *testing.T, answer http.HandlerFunc) *witness {
	w := &witness{}
	w.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		w.asked = append(w.asked, asked{r, string(body)})
		w.mu.Unlock()
		if answer != nil {
			answer(out, r)
		}
	}))
	t.Cleanup(w.Close)
	return w
}

func newWitness(t *testing.T, answer http.HandlerFunc) *witness {
	w := unstartedWitness(t, answer)
	w.Start()
	return w
}

// saw describes each request, in the order of their arrival.
func (w *witness) saw(describe func(asked) string) (all []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.asked {
		all = append(all, describe(r))
	}
	return all
}

func requestLine(r asked) string {
	return strings.TrimSpace(r.Method + " " + r.RequestURI + " " + r.body)
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

func TestBothSidesGetTheSameTurnsAndOnlyTheTargetIsRecorded(t *testing.T) {
	t.Parallel()
	version := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Version", name) }
	}
	candidate, live := newWitness(t, version("v2")), newWitness(t, version("v1"))
	cfg := few(12, candidate.URL+"/fixed")
	cfg.Requests = append(cfg.Requests, loadgen.Request{
		Class: "item", URL: candidate.URL + "/items/0", Header: http.Header{"X-Key": {"k"}},
		Vary: func(turn loadgen.Turn) loadgen.Variation {
			return loadgen.Variation{Target: fmt.Sprintf("/items/%d?nth=%d", turn.Seq, turn.Nth)}
		},
	})
	cfg.Against.URL, cfg.Conn, cfg.Rules.VersionHeader = live.URL, history.Both, "X-Version"

	turns := map[int64]history.Record{}
	var answers []*history.BaselineAnswer
	for index := range 2 {
		cfg.Shard = history.Shard{Index: index, Count: 2}
		run := record(t.Context(), t, cfg).want(t, tally{"ok": 6})
		for _, r := range run.records {
			if turns[r.Seq] = r; r.Version != "v2" {
				t.Errorf("request %d has version %q", r.Seq, r.Version)
			}
		}
		if answers = append(answers, eventsOf[*history.BaselineAnswer](run)...); run.start.Load.Against != live.URL {
			t.Errorf("the baseline is named %q", run.start.Load.Against)
		}
	}
	for _, a := range answers {
		r := turns[a.Seq]
		if a.Class != r.Class || time.Duration(a.Due) != r.Due || a.Mode != r.Mode || a.Outcome != history.OK {
			t.Errorf("%+v is not the twin of %+v", a, r)
		}
	}
	whole := func(r asked) string { return fmt.Sprint(requestLine(r), r.Header["X-Key"], r.Close) }
	if got, want := live.saw(whole), candidate.saw(whole); !slices.Equal(got, want) || len(answers) != 12 {
		t.Errorf("%d answers to %q, want 12 to %q", len(answers), got, want)
	}
	id := func(r asked) string { return r.Header.Get(cfg.Rules.IDHeader) }
	if ids := distinct(append(live.saw(id), candidate.saw(id)...)); len(ids) != 24 {
		t.Errorf("%d ids for 24 requests", len(ids))
	}
}

func TestTheLiveServiceGetsNoWrite(t *testing.T) {
	t.Parallel()
	answer := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Next", name)
			http.SetCookie(w, &http.Cookie{Name: "side", Value: name, Path: "/"})
			if strings.HasPrefix(r.URL.Path, "/read-back") {
				w.WriteHeader(http.StatusNotFound)
			}
		}
	}
	candidate, live, other := newWitness(t, answer("green")), newWitness(t, answer("blue")), newWitness(t, nil)
	at := func(method, path, body string) loadgen.Request {
		return loadgen.Request{Class: method + path, Method: method, URL: candidate.URL + path, Body: []byte(body)}
	}
	const query, mutation = `{"query":"{me}"}`, `{"query":"mutation{pay}"}`
	turnsIntoMutation := at("POST", "/graphql?varies", query)
	turnsIntoMutation.Vary = func(loadgen.Turn) loadgen.Variation { return loadgen.Variation{Body: []byte(mutation)} }
	overridden, write := at("GET", "/overridden", ""), at("GET", "/write", "")
	overridden.Header = http.Header{"X-Http-Method-Override": {"DELETE"}}
	write.Verify = &loadgen.Verify{Request: at("GET", "/read-back", "")}
	first, second := at("GET", "/first", ""), at("GET", "/second", "")
	first.Capture = []loadgen.Capture{{Name: "next", Header: "X-Next"}}
	second.Vary = func(turn loadgen.Turn) loadgen.Variation {
		next, _ := turn.Captured.Lookup("next")
		return loadgen.Variation{Target: "/second/" + next}
	}
	journey := loadgen.Request{Class: "journey", Steps: []loadgen.Step{
		{Request: first}, {Request: second}, {Request: at("POST", "/pay", "")}, {Request: at("GET", "/receipt", "")},
	}}
	for _, users := range []int{0, 1} {
		cfg := few(24, candidate.URL+"/get")
		cfg.Requests = append(cfg.Requests, at("HEAD", "/head", ""), at("POST", "/graphql", query),
			at("POST", "/graphql?pay", mutation), at("GET", "/graphql?query=mutation%7Bpay%7D", ""),
			at("PUT", "/put", "x"), at("OPTIONS", "/options", ""), turnsIntoMutation, overridden, write, journey,
			loadgen.Request{Class: "elsewhere", URL: other.URL + "/elsewhere"})
		cfg.Against.URL, cfg.Users.Count, cfg.RPS, cfg.Concurrency = live.URL, users, 100, 8
		run := record(t.Context(), t, cfg)
		if answers := len(eventsOf[*history.BaselineAnswer](run)); answers != 5*4 {
			t.Errorf("%d answers of the baseline, want 20", answers)
		}
		if !strings.Contains(fmt.Sprint(run.start.Warnings), "only the target gets") {
			t.Errorf("the warnings are %q", run.start.Warnings)
		}
	}
	want := []string{"GET /first", "GET /get", "GET /second/blue", "HEAD /head", "POST /graphql " + query}
	if got := distinct(live.saw(requestLine)); !slices.Equal(got, want) {
		t.Errorf("the live service got %q, want %q", got, want)
	}
	if got := distinct(candidate.saw(requestLine)); len(got) != 15 {
		t.Errorf("the candidate got only %q", got)
	}
	cookie := func(r asked) string { return r.Header.Get("Cookie") }
	if got := distinct(live.saw(cookie)); !slices.Equal(got, []string{"", "side=blue"}) {
		t.Errorf("the live service got the cookies %q", got)
	}
}

func TestABaselineThatHangsHoldsUpNoRequestOfTheTarget(t *testing.T) {
	t.Parallel()
	const count = 10
	allCame := make(chan struct{})
	var candidate *witness
	candidate = unstartedWitness(t, func(http.ResponseWriter, *http.Request) {
		if len(candidate.saw(requestLine)) == count {
			close(allCame)
		}
	})
	candidate.Start() // only now may its handler read the variable
	live := newWitness(t, func(w http.ResponseWriter, _ *http.Request) {
		<-allCame
		w.WriteHeader(http.StatusBadGateway)
	})
	cfg := few(count, candidate.URL) // with one slot
	cfg.Against.URL = live.URL
	answers := eventsOf[*history.BaselineAnswer](record(t.Context(), t, cfg).want(t, tally{"ok": count}))
	notRefused := func(a *history.BaselineAnswer) bool { return a.Status != http.StatusBadGateway }
	if len(answers) != count || slices.ContainsFunc(answers, notRefused) {
		t.Errorf("want %d answers of 502, got %+v", count, answers)
	}
}

func TestAgainstTakesThePlaceOfTheTargetsURL(t *testing.T) {
	t.Parallel()
	candidate := newWitness(t, nil)
	for _, c := range []struct{ base, path, against, want string }{
		{"/api/items?page=2", "", "", "/api/items?page=2"},
		{"/api/items", "", "/", "/api/items"},
		{"/api/items", "", "/v1/things/", "/v1/things/"},
		{"", "", "/blue", "/blue"},
		{"/green", "/a%2Fb?q=1", "/blue/", "/blue/a%2Fb?q=1"},
		{"/green", "house", "/blue", "/greenhouse"},
		{"/items?key=green", "&page=2", "/items?key=blue", "/items?key=blue&page=2"},
		{"/items", "?page=2", "?slot=blue", "/items?slot=blue&page=2"},
	} {
		live := newWitness(t, nil)
		cfg := few(1, candidate.URL+c.base+c.path)
		cfg.Once, cfg.Against.URL = true, live.URL+c.against
		cfg.Against.Base, _ = url.Parse(candidate.URL + c.base)
		record(t.Context(), t, cfg)
		if got := live.saw(requestLine); !slices.Equal(got, []string{"GET " + c.want}) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheBaselineIsReachedAsTheTargetIsButNotAtItsAddress(t *testing.T) {
	t.Parallel()
	candidate, live := unstartedWitness(t, nil), unstartedWitness(t, nil)
	for _, w := range []*witness{candidate, live} {
		w.EnableHTTP2 = true
		w.StartTLS()
	}
	named := func(w *witness) string { return strings.Replace(w.URL, "https://127.0.0.1", "example.com", 1) }
	cfg := few(1, "https://"+named(candidate))
	cfg.Requests[0].Header = http.Header{"Host": {"shop.example"}}
	cfg.Against.URL = "https://ann:hunter2pw@" + named(live) + "/?token=hunter2token"
	cfg.Network = loadgen.Network{
		HTTP2: true, TLS: live.Client().Transport.(*http.Transport).TLSClientConfig,
		Resolve: map[string][]string{named(candidate): {"127.0.0.1"}, named(live): {"127.0.0.1"}},
	}
	run := record(t.Context(), t, cfg).want(t, tally{"ok": 1})
	how := func(r asked) string {
		user, _, _ := r.BasicAuth()
		return fmt.Sprint(r.Proto, " ", r.Host, " ", cmp.Or(user, "nobody"))
	}
	got := append(candidate.saw(how), live.saw(how)...)
	if want := []string{"HTTP/2.0 shop.example nobody", "HTTP/2.0 shop.example ann"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if start := fmt.Sprint(run.start); strings.Contains(start, "hunter2") || !strings.Contains(start, "Host header") {
		t.Errorf("the start has a credential, or no warning of the Host header: %s", start)
	}

	// One URL for both: the target is pinned to an address at which nothing listens.
	plain := newWitness(t, nil)
	cfg = few(1, plain.URL)
	cfg.Against.URL, cfg.Network.UnixSocket = plain.URL, t.TempDir()+"/none"
	run = record(t.Context(), t, cfg)
	if run.records[0].Outcome == history.OK || len(plain.saw(requestLine)) != 1 {
		t.Errorf("the baseline got %q, and the target %+v", plain.saw(requestLine), run.records)
	}
}

func TestAgainstIsRefusedWhereItMakesNoSense(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*loadgen.Config){
		"--deploy":           func(c *loadgen.Config) { c.Criteria.Deploy = true },
		"--expect-change":    func(c *loadgen.Config) { c.Criteria.ExpectChange = true },
		"a login":            func(c *loadgen.Config) { c.Users.Login = []loadgen.Step{{Request: c.Requests[0]}} },
		"nothing to compare": func(c *loadgen.Config) { c.Requests[0].Method = http.MethodPost },
		"own URL":            func(c *loadgen.Config) { c.Against.URL = "http://GREEN.test:80" },
		"must be http":       func(c *loadgen.Config) { c.Against.URL = "ws://blue.test" },
		"": func(c *loadgen.Config) {
			c.Against.URL = "http://green.test"
			c.Network.Resolve = map[string][]string{"*:80": {"127.0.0.1"}}
		},
	} {
		cfg := few(1, "http://green.test/items")
		cfg.Against.URL = "http://blue.test"
		change(&cfg)
		if err := cfg.Validate(); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAHighRateKeepsAnEvenSampleOfTheBaseline(t *testing.T) {
	t.Parallel()
	const stride = 12 // as of a mix or of shards
	load := history.Load{RPS: 30 * history.MaxBaselineAnswers}
	var kept [stride]int
	for seq := range int64(load.RPS) {
		if load.KeepsBaseline(seq) {
			kept[seq%stride]++
		}
	}
	if even := history.MaxBaselineAnswers / stride; slices.Min(kept[:]) < even-8 || slices.Max(kept[:]) > even+8 {
		t.Errorf("kept %v of a second, want about %d each", kept, even)
	}
}
