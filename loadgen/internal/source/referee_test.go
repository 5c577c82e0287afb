package source_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"mime"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/internal/testkit/browser"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestMain(m *testing.M) { testkit.RunAtOnce(m, 32) }

// A trial is a small site, what a browser does on it, and the run that stands for that.
// In its texts OTHER is a second origin with the same routes, and HERE the first.
type trial struct {
	name  string
	works bool

	page   string // HTML, after the doctype
	link   string // the page's Link header
	quirks bool   // there is no doctype
	// probe is a JavaScript expression, perhaps a promise, that is truthy if all went well. loadcheck
	// cannot see it. An element that fails to load fails the trial too.
	probe  string
	routes routes
	load   func(cfg *loadgen.Config, s *site) // nil checks the page's assets
}

// routes answer the nth request for their path, from 1. Any other path but the page's gets 404.
type routes map[string]route

type route func(w http.ResponseWriter, r *http.Request, s *site, nth int64)

// site is one serving of a trial.
type site struct {
	here, other string
	forBrowser  bool
}

func (s *site) fill(text string) string {
	return strings.NewReplacer("OTHER", s.other, "HERE", s.here).Replace(text)
}

// file has the type of its extension, unless the headers, each "Name: value", say otherwise.
func file(content string, headers ...string) route {
	return func(w http.ResponseWriter, r *http.Request, s *site, _ int64) {
		w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(r.URL.Path)))
		for _, header := range headers {
			name, value, _ := strings.Cut(s.fill(header), ": ")
			w.Header().Set(name, value)
		}
		fmt.Fprint(w, s.fill(content))
	}
}

func status(code int) route {
	return func(w http.ResponseWriter, _ *http.Request, _ *site, _ int64) { w.WriteHeader(code) }
}

// inTurn answers with each route once, and then stays with the last.
func inTurn(all ...route) route {
	return func(w http.ResponseWriter, r *http.Request, s *site, nth int64) {
		all[min(int(nth), len(all))-1](w, r, s, nth)
	}
}

// deletedLater is there when the run begins, and gone by the time that a tab wants it.
func deletedLater(before route) route {
	return func(w http.ResponseWriter, r *http.Request, s *site, nth int64) {
		if s.forBrowser {
			nth++
		}
		inTurn(before, status(http.StatusNotFound))(w, r, s, nth)
	}
}

// reporter tells the frame's parent how the trial went.
const reporter = `<script data-probe="%s">{
	const { probe } = document.currentScript.dataset;
	let loaded = true;
	addEventListener("error", () => { loaded = false; }, true);
	onload = async () => {
		const works = await (async () => eval(probe))().catch(() => false);
		parent.postMessage(loaded && !!works, "*");
	};
}</script>`

func (c trial) serve(t *testing.T, forBrowser bool) *site {
	s, mux := &site{forBrowser: forBrowser}, http.NewServeMux()
	for pattern, answer := range c.routes {
		var asked atomic.Int64
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { answer(w, r, s, asked.Add(1)) })
	}
	probe := html.EscapeString(cmp.Or(c.probe, "true"))
	page := fmt.Sprintf(reporter, probe) + "<script src=/always.js></script>" + c.page
	if !c.quirks {
		page = "<!doctype html>" + page
	}
	mux.HandleFunc("/always.js", func(w http.ResponseWriter, r *http.Request) { file("")(w, r, s, 0) })
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		file(page, "Content-Type: text/html", "Link: "+c.link)(w, r, s, 0)
	})
	here, other := httptest.NewUnstartedServer(mux), httptest.NewUnstartedServer(mux)
	s.here, s.other = "http://"+here.Listener.Addr().String(), "http://"+other.Listener.Addr().String()
	for _, server := range []*httptest.Server{here, other} {
		server.Start()
		t.Cleanup(server.Close)
	}
	return s
}

// docket shows the sites one after another, since they share the cookies of their host.
const docket = `<!doctype html><body><script type="module">
	const results = [];
	for (const src of %s) {
		document.body.replaceChildren(Object.assign(document.createElement("iframe"), { src }));
		results.push(await new Promise((resolve) => { onmessage = ({ data }) => resolve(data); }));
	}
	fetch("/", { method: "POST", body: JSON.stringify(results) });
</script>`

// askChromium reports whether each trial works.
func askChromium(t *testing.T, trials []trial) []bool {
	var addresses []string
	for _, c := range trials {
		addresses = append(addresses, c.serve(t, true).here)
	}
	results := make(chan []bool, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var works []bool
		if json.NewDecoder(r.Body).Decode(&works) == nil {
			results <- works
		}
		list, _ := json.Marshal(addresses)
		fmt.Fprintf(w, docket, list)
	}))
	defer server.Close()
	return browser.Await(t, browser.Chromium, server.URL, results)
}

func (c trial) askLoadcheck(t *testing.T) *result.Summary {
	s := c.serve(t, false)
	plan := loadcheck.NewPlan()
	plan.Load.RPS, plan.Load.Duration = 10, time.Second
	plan.Load.MaxLag = time.Minute // a busy machine sends late, and leaves nothing unsent
	if c.load == nil {
		plan.Load.Requests, plan.Load.AssetOrigins = []loadgen.Request{{URL: s.here, Assets: true}}, []string{s.other}
	} else {
		c.load(&plan.Load, s)
	}
	summary, err := loadcheck.Run(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func TestLoadcheckAgreesWithChromium(t *testing.T) {
	t.Parallel()
	trials := slices.Concat(assetTrials(), cookieTrials(), corsTrials(), socketTrials(), eventTrials())
	t.Run("Chromium", func(t *testing.T) {
		t.Parallel()
		for i, works := range askChromium(t, trials) {
			if works != trials[i].works {
				t.Errorf("%s: works is %v in Chromium", trials[i].name, works)
			}
		}
	})
	for _, c := range trials {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			want := map[bool]result.Verdict{true: result.Pass, false: result.Fail}[c.works]
			if s := c.askLoadcheck(t); s.Verdict != want {
				t.Errorf("got %s, want %s: %s %q", s.Verdict, want, s.Headline, s.Why)
			}
		})
	}
}
