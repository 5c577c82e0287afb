package reporttest

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit/browser"
)

// The widths of screens, in pixels.
const (
	Laptop = 1200
	Phone  = 375
)

// Visit is a reader's use of a page.
type Visit struct {
	Page  []byte
	Width int
	// Script is the body of an async function that returns a list of strings.
	Script string
}

// tour shows each visit in a frame of its width, and posts their results.
const tour = `<!doctype html><body><script type="module">
	const results = [];
	for (const [i, width] of %s.entries()) {
		const frame = Object.assign(document.createElement("iframe"), { src: "/" + i, width, height: 800 });
		document.body.replaceChildren(frame);
		results.push(await new Promise((resolve) => { onmessage = ({ data }) => resolve(data); }));
	}
	fetch("/", { method: "POST", body: JSON.stringify(results) });
</script>`

// visitor comes before the page's own scripts, so that it sees their errors.
const visitor = `
	const errors = [];
	addEventListener("error", ({ message }) => errors.push(message));
	addEventListener("securitypolicyviolation", (e) => errors.push("the policy forbade " + e.violatedDirective));
	addEventListener("load", async () => {
		const seen = await (async () => { %s })().catch((error) => [error + "\n" + error.stack]);
		parent.postMessage([...errors, ...seen.map(String)], "*");
	});`

// Act makes the visits in one browser, and returns what each script returned, after
// any errors of the page. The page's policy stays in force but for that script.
func Act(t testing.TB, b browser.Browser, visits ...Visit) [][]string {
	t.Helper()
	mux := http.NewServeMux()
	var widths []int
	for i, visit := range visits {
		widths = append(widths, visit.Width)
		script := fmt.Sprintf(visitor, visit.Script)
		sum := sha256.Sum256([]byte(script))
		allowed := "script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
		page := bytes.Replace(visit.Page, []byte("script-src"), []byte(allowed), 1)
		page = bytes.Replace(page, []byte("</head>"), []byte("<script>"+script+"</script></head>"), 1)
		mux.HandleFunc(fmt.Sprint("GET /", i), func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) })
	}
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		list, _ := json.Marshal(widths)
		fmt.Fprintf(w, tour, list)
	})
	results := make(chan [][]string, 1)
	mux.HandleFunc("POST /{$}", func(_ http.ResponseWriter, r *http.Request) {
		var seen [][]string
		if err := json.NewDecoder(r.Body).Decode(&seen); err != nil {
			t.Error(err)
		}
		results <- seen
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	return browser.Await(t, b, server.URL, results)
}
