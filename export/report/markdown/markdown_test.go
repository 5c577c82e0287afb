package markdown

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"golang.org/x/net/html"

	"github.com/loadcheck/loadcheck/export/report"
)

// rendered returns a document's tags other than code, its text without spaces,
// and the text outside code, in which a forge would look for references.
func rendered(t *testing.T, d *document) (source, tags, text, prose string) {
	t.Helper()
	source = d.out.String()
	var out strings.Builder
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(source), &out); err != nil {
		t.Fatal(err)
	}
	root, err := html.Parse(strings.NewReader(out.String()))
	if err != nil {
		t.Fatal(err)
	}
	for node := range root.FirstChild.LastChild.Descendants() {
		switch {
		case node.Type == html.TextNode:
			text += strings.Join(strings.Fields(node.Data), "")
			if node.Parent.Data != "code" {
				prose += node.Data + " "
			}
		case node.Data != "code":
			tags += node.Data + " "
		}
	}
	return source, tags, text, prose
}

func TestAnyTextStaysText(t *testing.T) {
	t.Parallel()
	pieces := strings.Split("a,b,1,1.,2),é, , , ,|,\\,`,``,*,**,_,~,~~,-,---,+,=,#,#1,!,!1,[,],(,),<,>,<b>,&,&amp;,"+
		"@,@bob,:,:x:,$,%,%v,/,/close,.,',http://x.test,www.x.test,a@x.test,GH-1,[ ],[^1]", ",")
	reference := regexp.MustCompile(`(?i)[@#!$~&]|:\w+:|://|www\.|gh-\d|(^|\s)%\w`)
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		var input string
		for range 1 + random.IntN(6) {
			input += pieces[random.IntN(len(pieces))]
		}
		bare := strings.ReplaceAll(report.Inert("x" + input)[1:], " ", "")
		if bare == "" {
			continue
		}
		var d document
		d.add("### " + escape(input))
		d.add(escape(input))
		d.add(item(input, input), "  "+item("", input))
		d.table(report.Table{
			Columns: []report.Column{{Name: input}},
			Rows:    [][]report.Cell{report.Cells(report.Bad, input)},
		})
		source, tags, text, prose := rendered(t, &d)
		if tags != "h3 p ul li strong ul li table thead tr th tbody tr td strong " || text != strings.Repeat(bare, 7) ||
			reference.MatchString(prose) || strings.Contains(source, "\n/") {
			t.Fatalf("%q was written as\n%s\nand read as %s: %q", input, source, tags, text)
		}
	}
}

func TestOrdinaryWordsAreLeftAlone(t *testing.T) {
	t.Parallel()
	const sentence = "At +0.21 s, 1,200 well-formed requests (0.25%) failed: v1 → v2; p50 / p99.9 isn't 85 µs."
	var d document
	d.add(escape(sentence))
	if source, _, _, _ := rendered(t, &d); source != sentence+"\n" {
		t.Errorf("got %q", source)
	}
}
