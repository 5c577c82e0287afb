package main_test

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
)

const fetchPage = "headers: {X-Api-Key: " + secretMark + "-key}\nrequests: [{name: page, path: /, assets: true}]"

// site has a page that names a stylesheet, and a script that differs between its
// two versions.
type site struct {
	pages   int
	fetched map[string]int
	extra   string // more of the page
	// fault may answer for an asset.
	fault func(w http.ResponseWriter, r *http.Request) (answered bool)
}

func (s *site) deployed() bool { return s.pages > 20 }

func addSite(server *bookkeeper) *site {
	s := &site{fetched: map[string]int{}, fault: func(http.ResponseWriter, *http.Request) bool { return false }}
	server.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		s.pages++
		script := "/static/old.js"
		if s.deployed() {
			script = "/static/new.js"
		}
		digest := sha512.Sum384([]byte(script))
		fmt.Fprintf(w, `<!doctype html><link rel=stylesheet href="static/site.css?sig=%s-signature">`, secretMark)
		fmt.Fprintf(w, `<script src=%q integrity="sha384-%s"></script>%s`,
			script, base64.StdEncoding.EncodeToString(digest[:]), s.extra)
	})
	server.HandleFunc("GET /static/", func(w http.ResponseWriter, r *http.Request) {
		s.fetched[r.URL.Path]++
		w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(r.URL.Path)))
		if r.Header.Get("X-Api-Key") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if !s.fault(w, r) {
			fmt.Fprint(w, r.URL.Path)
		}
	})
	return s
}

func TestBrokenAssetsAreFoundAndExplained(t *testing.T) {
	t.Parallel()
	says := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Del("Content-Type")
			fmt.Fprint(w, body)
		}
	}
	afterDeploy := func(s *site) bool { return s.deployed() && s.fetched["/static/old.js"] > 1 }
	atFirst := func(s *site) bool { return s.fetched["/static/new.js"] == 1 }
	always := func(*site) bool { return true }
	for want, c := range map[string]struct {
		kind, path string
		when       func(*site) bool
		answer     http.HandlerFunc
	}{
		"/static/old.js gave 404":     {"old_assets_gone", "/static/old.js", afterDeploy, http.NotFound},
		"/static/old.js gave an HTML": {"old_assets_gone", "/static/old.js", afterDeploy, says("<html>")},
		"integrity":                   {"asset_changed", "/static/old.js", afterDeploy, says("other")},
		"/static/new.js gave 404":     {"page_before_assets", "/static/new.js", atFirst, http.NotFound},
		"/static/site.css":            {"assets_broken_at_start", "/static/site.css", always, http.NotFound},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			s := addSite(server)
			s.fault = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path != c.path || !c.when(s) {
					return false
				}
				c.answer(w, r)
				return true
			}
			run := runUsers(t, server.URL, fetchPage)
			run.want(t, "fail", c.kind)
			run.wantDetail(t, want)
			if run.Assets.Checked != 3 || run.Assets.Broken != 1 || run.Counts.OK != 40 {
				t.Errorf("got %+v and %+v", run.Assets, run.Counts)
			}
		})
	}
}

func TestAssetsOnAnotherOriginAreFetchedOnlyIfItIsNamed(t *testing.T) {
	t.Parallel()
	for _, named := range []bool{false, true} {
		t.Run(fmt.Sprint(named), func(t *testing.T) {
			t.Parallel()
			server, cdn := newBookkeeper(t), newBookkeeper(t)
			var fetched []string
			cdn.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
				fetched = append(fetched, r.URL.Path)
				if strings.Contains(fmt.Sprint(r.Header), secretMark) {
					t.Errorf("another origin got %v", r.Header)
				}
			})
			s := addSite(server)
			s.extra = `<script src="` + cdn.URL + `/lib.js"></script><link rel=preload as=font href=/moved>`
			server.Handle("/moved", http.RedirectHandler(cdn.URL+"/font", http.StatusFound))
			flags, checked := []string{"--rps=200"}, int64(3)
			if named {
				flags, checked = append(flags, "--assets-from", cdn.URL), 5
			}
			run := runUsers(t, server.URL, fetchPage, flags...)
			run.want(t, "pass")
			if run.Assets.Checked != checked || run.says("--assets-from "+cdn.URL) == named ||
				slices.Contains(fetched, "/lib.js") != named || slices.Contains(fetched, "/font") != named {
				t.Errorf("got %+v and %q, and the other origin saw %q", run.Assets, run.NotChecked, fetched)
			}
			if n := s.fetched["/static/old.js"]; n < 2 || n > s.pages/4 {
				t.Errorf("an asset was fetched %d times beside %d pages", n, s.pages)
			}
		})
	}
}

func TestAssetsThatWereNotSeenAreNoPass(t *testing.T) {
	t.Parallel()
	for want, page := range map[string]string{
		"no_page":           "plain text",
		"no_assets":         "<html><p>Nothing to fetch",
		"assets_unanswered": "<html><script src=/down.js></script>",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			server.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
			server.HandleFunc("/down.js", func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusUnauthorized)
			})
			runUsers(t, server.URL, "assets: true", "--dur=0.1s").want(t, "inconclusive", want)
		})
	}
}

func TestAnAssetThatFailsForAMomentFailsTheRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		status        int
		gate, verdict string
	}{
		"502":                    {http.StatusBadGateway, "max<1h", "fail"},
		"no errors are allowed":  {http.StatusBadGateway, "errors<1", "fail"},
		"an outage is allowed":   {http.StatusBadGateway, "outage<5s", "pass"},
		"its user is logging in": {http.StatusUnauthorized, "max<1h", "pass"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newBookkeeper(t)
			s := addSite(server)
			s.fault = func(w http.ResponseWriter, r *http.Request) bool {
				fails := r.URL.Path == "/static/old.js" && s.fetched[r.URL.Path] == 1
				if fails {
					w.WriteHeader(c.status)
				}
				return fails
			}
			runUsers(t, server.URL, fetchPage, "--assert", c.gate).want(t, c.verdict)
		})
	}
}

func TestAReleasesAssetsOnAnotherOriginMustBeFetched(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, after, verdict string }{
		"replaced":      {"/app-1.js", "/app-2.js", "inconclusive"},
		"another query": {"/ads.js?t=1", "/ads.js?t=2", "pass"},
		"added":         {"/ads.js", "/ads.js></script><script src=CDN/chat.js", "pass"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, cdn := newBookkeeper(t), newBookkeeper(t)
			server.HandleFunc("/own.js", func(http.ResponseWriter, *http.Request) {})
			pages := 0
			server.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
				script := c.before
				if pages++; pages > 10 {
					script = strings.ReplaceAll(c.after, "CDN", cdn.URL)
				}
				fmt.Fprintf(w, "<html><script src=/own.js></script><script src=%s%s></script>", cdn.URL, script)
			})
			runUsers(t, server.URL, "assets: true", quickDeploy...).want(t, c.verdict, "assets_elsewhere")
		})
	}
}

func TestAnAssetThatMovesOutOfReachIsNoPass(t *testing.T) {
	t.Parallel()
	server, elsewhere := newBookkeeper(t), newBookkeeper(t)
	s := addSite(server)
	s.fault = func(w http.ResponseWriter, r *http.Request) bool {
		moved := s.fetched[r.URL.Path] > 1
		if moved {
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		}
		return moved
	}
	runUsers(t, server.URL, fetchPage).want(t, "inconclusive", "assets_elsewhere")
}
