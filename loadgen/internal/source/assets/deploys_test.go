package assets_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/testkit"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestMain(m *testing.M) { testkit.RunAtOnce(m, 7) }

// files is a site by path. A file that is "500" gets that status, and one that is "gone" is deleted by a deploy.
type files map[string]string

// deploy runs a deploy check, in which some files change once every asset that is there has been fetched.
func deploy(t *testing.T, site, changes files) *result.Summary {
	var mu sync.Mutex
	site, unfetched := maps.Clone(site), maps.Clone(site)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		delete(unfetched, r.URL.Path)
		switch content, found := site[r.URL.Path]; {
		case !found || content == "gone":
			http.NotFound(w, r)
		case content == "500":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(r.URL.Path)))
			fmt.Fprint(w, content)
		}
	}))
	defer server.Close()
	plan := loadcheck.NewPlan()
	plan.Load.Requests = []loadgen.Request{{URL: server.URL + "/index.html", Assets: true}}
	plan.Load.RPS, plan.Load.Duration = 10, 0
	plan.Load.MaxLag = time.Minute // a busy machine sends late, and leaves nothing unsent
	plan.Load.Criteria.StableFor = 500 * time.Millisecond
	plan.Load.Criteria.Asserts = []string{testkit.AnySpeed}
	plan.Deploy = loadcheck.Deploy{At: 2 * time.Second, SettleTimeout: 20 * time.Second}
	plan.Deploy.Func = func(context.Context, io.Writer) error {
		testkit.Eventually(t, "every file to be fetched", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(unfetched) == 0
		})
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(site, changes)
		return nil
	}
	s, err := loadcheck.Run(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func want(t *testing.T, s *result.Summary, verdict result.Verdict, kind result.Kind) {
	t.Helper()
	all := slices.Concat(s.Findings, s.Scope)
	if s.Verdict != verdict || !slices.ContainsFunc(all, func(f result.Finding) bool { return f.Kind == kind }) {
		t.Errorf("got %s with %+v, want %s with %s", s.Verdict, all, verdict, kind)
	}
}

func TestOnlyWhatTheDeployBrokeFailsIt(t *testing.T) {
	t.Parallel()
	const page = "<!doctype html><link rel=stylesheet href=/site.css><script type=module src=/%s.js></script>"
	large := strings.Repeat(" ", 5<<20)
	old := files{
		"/index.html": fmt.Sprintf(page, "v1"),
		"/v1.js":      `import "./shared.js"; onclick = () => import("./lazy.js")`,
		"/shared.js":  `import "./v1.js"`,
		"/lazy.js":    `t.miniCssF = e => "/" + e + "." + {7: "abc"}[e] + ".css"`,
		"/7.abc.css":  "@font-face { src: url(f.woff2) }",
		"/f.woff2":    "font",
		"/site.css":   "",
	}
	release := func(script string) files { return files{"/index.html": fmt.Sprintf(page, "v2"), "/v2.js": script} }
	with := func(a, b files) files {
		a = maps.Clone(a)
		maps.Copy(a, b)
		return a
	}
	for name, c := range map[string]struct {
		before, changes files
		verdict         result.Verdict
		kind            result.Kind
	}{
		"all is kept":         {nil, release(""), result.Pass, "assets_kept"},
		"an import is gone":   {nil, files{"/shared.js": "gone"}, result.Fail, "assets_broke"},
		"a lazy font is gone": {nil, with(release(""), files{"/f.woff2": "gone"}), result.Fail, "old_assets_gone"},
		"a script keeps its name, and its old chunk is gone": {
			nil, files{"/v1.js": "", "/lazy.js": "gone"}, result.Fail, "old_assets_gone",
		},
		"a new import is missing": {nil, release(`import "./x.js"`), result.Fail, "page_before_assets"},
		"a new guess is wrong":    {nil, release(`x = ["a-12345678.js"]`), result.Pass, "lazy_assets_missing"},
		"a guess gets 404":        {files{"/f.woff2": "gone"}, nil, result.Pass, "lazy_assets_missing"},
		"a guess gets 500":        {files{"/f.woff2": "500"}, nil, result.Pass, "lazy_assets_missing"},
		"it was missing before":   {files{"/site.css": "gone"}, nil, result.Pass, "assets_broken_before"},
		"the deploy mends it":     {files{"/site.css": "gone"}, files{"/site.css": ""}, result.Pass, "assets_kept"},
		"an import is computed":   {files{"/shared.js": "import(x)"}, nil, result.Pass, "assets_unfollowed"},
		"a script is too large":   {files{"/shared.js": large}, nil, result.Pass, "assets_unfollowed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want(t, deploy(t, with(old, c.before), c.changes), c.verdict, c.kind)
		})
	}
}

func TestADeployThatComesBeforeTheChunksWereFetchedIsNoPass(t *testing.T) {
	t.Parallel()
	var script strings.Builder
	site := files{"/index.html": "<script src=/a.js></script>"}
	for i := range 300 { // three seconds of fetches
		fmt.Fprintf(&script, "import('/%d.js');", i)
		site[fmt.Sprintf("/%d.js", i)] = ""
	}
	site["/a.js"] = script.String() + "import('/deleted.js')"
	want(t, deploy(t, site, nil), result.Inconclusive, "assets_asked_late")
}
