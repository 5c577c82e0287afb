package watch

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/internal/testkit/browser"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// worsening returns deploys, the newest first, of which the newer half are slower and some of those fail.
func worsening(count int) (deploys []deploy) {
	for n := count; n > 0; n-- {
		d := deploy{
			ID: fmt.Sprintf(idFormat, n), From: fmt.Sprint("v", n), To: fmt.Sprint("v", n+1), Verdict: result.Pass,
			Headline: "the deploy lost none of 975 requests", P50: new(20.0), P90: new(90.0), RolloutMS: new(4000.0),
		}
		if d.Report = "deploys/" + d.ID + "/report.html"; n > count/2 {
			d.P50 = new(45.0)
		}
		if n > count-2 {
			d.Verdict = result.Fail
		}
		deploys = append(deploys, d)
	}
	return deploys
}

func TestTheTilesSayWhichWayDeploysAreGoing(t *testing.T) {
	notes := func(deploys []deploy) (notes []string) {
		for _, tile := range trendTiles(deploys) {
			notes = append(notes, tile.Value.Text+", "+tile.Note)
		}
		return notes
	}
	assert.DeepEqual(t, notes(worsening(8)),
		[]string{"2, less safe: 0 of the 4 before", "4 s, no change: 4 s before", "45 ms, slower: 20 ms before"})
	assert.DeepEqual(t, notes(worsening(1)), []string{"1, ", "4 s, ", "45 ms, "})
	assert.DeepEqual(t, notes([]deploy{{Verdict: result.Inconclusive}}), []string{"0, "})
}

func TestThePageIsGreenOnlyForAServiceThatAnswers(t *testing.T) {
	for name, status := range map[string]loadcheck.Status{
		"nothing yet": {}, "paused": {Answers: true, Paused: "asleep"}, "failing": {Answers: true, Failing: true},
		"blind": {Answers: true, Blind: true}, "an incident": {Answers: true, Trouble: &loadcheck.Incident{}},
	} {
		state, _ := view{Status: status}.state()
		assert.Check(t, state.Tone != report.Good, name)
	}
	state, _ := view{Status: loadcheck.Status{Answers: true}}.state()
	assert.Equal(t, state.Tone, report.Good)
}

func TestThePageFitsALaptopAndAPhone(t *testing.T) {
	t.Parallel()
	v := view{deploys: worsening(6), incidents: []incident{{What: "8 requests failed (502)"}}}
	v.deploys[0].To = "<img src=x onerror=alert(1)>" + strings.Repeat("f", 150)
	v.deploys[0].Headline = v.deploys[0].To + " never answered"
	var source bytes.Buffer
	assert.NilError(t, page.Write(&source, v.report()))
	const look = `
		const all = (selector) => [...document.querySelectorAll(selector)], root = document.documentElement;
		return [
			"too wide: " + [root, ...all(".scroll")].filter((node) => node.scrollWidth > node.clientWidth).length,
			"images: " + all("img").length,
			"first link: " + all("td a")[0].getAttribute("href"),
			"marks: " + all("figure").map((figure) => figure.dataset.drawn),
		];`
	visit := func(width int) reporttest.Visit {
		return reporttest.Visit{Page: source.Bytes(), Width: width, Script: look}
	}
	for _, seen := range reporttest.Act(t, browser.Chromium, visit(reporttest.Laptop), visit(reporttest.Phone)) {
		assert.DeepEqual(t, seen,
			[]string{"too wide: 0", "images: 0", "first link: ./deploys/deploy-000006/report.html", "marks: 6,6"})
	}
}

// follower keeps the page in a frame. It has a deploy begin and then the server go, and posts what the page showed.
const follower = `<!doctype html><iframe src="/"></iframe><script type="module">
	const shows = async (text) => {
		while (!frames[0].document.body?.innerText.includes(text)) await new Promise((wake) => setTimeout(wake, 50));
		return text;
	};
	const seen = [await shows("No deploy has been noticed")];
	await fetch("/test/deploy");
	seen.push(await shows("v1 → v2"));
	await fetch("/test/stop");
	seen.push(await shows("may be out of date"));
	fetch("/test/seen", { method: "POST", body: seen.length });
</script>`

func TestThePageUpdatesItself(t *testing.T) {
	t.Parallel()
	j, err := Open(t.Context(), Config{Dir: t.TempDir(), Keep: 5, Verdicts: io.Discard, Progress: io.Discard})
	assert.NilError(t, err)
	defer j.Close(nil)
	mux, seen := http.NewServeMux(), make(chan string, 1)
	mux.Handle("/", j.Handler())
	mux.HandleFunc("/test/{step}", func(w http.ResponseWriter, r *http.Request) {
		switch r.PathValue("step") {
		case "open":
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			fmt.Fprint(w, follower)
		case "deploy":
			_, _ = j.Noticed(loadcheck.Rollout{Began: time.Now(), From: "v1", To: "v2"})
		case "stop":
			mux.Handle("/{$}", http.NotFoundHandler())
		default:
			count, _ := io.ReadAll(r.Body)
			seen <- string(count)
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	assert.Equal(t, browser.Await(t, browser.Chromium, server.URL+"/test/open", seen), "3")
}
