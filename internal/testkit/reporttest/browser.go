package reporttest

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/loadcheck/loadcheck/internal/testkit/browser"
)

// Page is a parsed HTML document.
type Page struct{ root *html.Node }

// Parse reads a page as a browser without JavaScript would.
func Parse(t testing.TB, source []byte) Page {
	t.Helper()
	root, err := html.Parse(bytes.NewReader(source))
	if err != nil {
		t.Fatal(err)
	}
	return Page{root}
}

// Browse returns the page after headless Chromium has run its scripts. Anything
// on the console, where errors and breaches of the Content-Security-Policy go,
// fails the test.
func Browse(t testing.TB, source []byte) Page {
	t.Helper()
	page, console := Console(t, source)
	for _, line := range console {
		t.Errorf("the browser's console says: %s", line)
	}
	return page
}

// Console is like Browse, but returns what the console said.
func Console(t testing.TB, source []byte) (page Page, console []string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(file, source, 0o600); err != nil {
		t.Fatal(err)
	}
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(file)}
	cmd := browser.Chromium.Command(t.Context(), t, "--enable-logging=stderr", "--dump-dom", address.String())
	var log strings.Builder
	cmd.Stderr = &log
	dom, err := cmd.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	for line := range strings.Lines(log.String()) {
		if strings.Contains(line, ":CONSOLE") {
			console = append(console, line)
		}
	}
	return Parse(t, dom), console
}

func (p Page) all(tag string) []*html.Node {
	var found []*html.Node
	for node := range p.root.Descendants() {
		if node.Type == html.ElementNode && node.Data == tag {
			found = append(found, node)
		}
	}
	return found
}

// Texts returns the text of each element with a tag.
func (p Page) Texts(tag string) []string {
	var texts []string
	for _, element := range p.all(tag) {
		var text strings.Builder
		for node := range element.Descendants() {
			if node.Type == html.TextNode {
				text.WriteString(node.Data)
			}
		}
		texts = append(texts, text.String())
	}
	return texts
}

// Drawn returns how many marks each chart drew, zero for one that did not draw.
func (p Page) Drawn() []int {
	var marks []int
	for _, figure := range p.all("figure") {
		n := 0
		for _, attribute := range figure.Attr {
			if attribute.Key == "data-drawn" {
				n, _ = strconv.Atoi(attribute.Val)
			}
		}
		marks = append(marks, n)
	}
	return marks
}
