package shape

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// Only this much of a page is read, and only this many of its different words or nestings are kept.
	maxPageBytes = 512 << 10
	maxFeatures  = 1024
	maxHeading   = 200

	maxFamilies = 16
	// A family's example is renewed this often, so that a page may drift over many releases.
	renewEvery = time.Minute
)

// A placeholder may have the markup of the page that it stands in for, so these titles and headings are known.
var (
	maintenanceHeading = regexp.MustCompile(`(?i)^\W*((site|scheduled|planned) )?maintenance\W*$|` +
		`\b(under|undergoing|for|in) (scheduled |planned )?maintenance\W*($|[.!,|-])|^maintenance (mode|in progress)|` +
		`\bbe (right back|back (soon|shortly))\b|^(503 )?(service|site) (is )?(temporarily )?unavailable`)
	defaultHeading = regexp.MustCompile(`(?i)^(welcome to (nginx|openresty)|it works!$|apache2 \w+ default page|` +
		`test page for the .*http server|iis windows|caddy works)`)
)

// kindByHeading returns the kind of placeholder that has this title, heading or whole text, or else otherwise.
func kindByHeading(text string, otherwise history.BodyKind) history.BodyKind {
	if len(text) > maxHeading {
		return otherwise
	}
	switch text = strings.Join(strings.Fields(text), " "); {
	case maintenanceHeading.MatchString(text):
		return history.BodyMaintenance
	case defaultHeading.MatchString(text):
		return history.BodyDefaultPage
	default:
		return otherwise
	}
}

// features is a set of hashes.
type features map[uint64]struct{}

func (f features) add(hash uint64) {
	if len(f) < maxFeatures {
		f[hash] = struct{}{}
	}
}

// keptIn returns the share of f that other has too. Of nothing, nothing is kept.
func (f features) keptIn(other features) float64 {
	kept := 0
	for hash := range f {
		if _, has := other[hash]; has {
			kept++
		}
	}
	return float64(kept) / float64(max(len(f), 1))
}

// page is what is compared of an HTML document. Attributes are left out, since builds and tokens change them.
type page struct {
	kind     history.BodyKind
	nestings features // which element is directly in which
	words    features
}

func readPage(text string) page {
	p := page{kind: history.BodyPage, nestings: features{}, words: features{}}
	document, err := html.Parse(strings.NewReader(text[:min(len(text), maxPageBytes)]))
	if err != nil { // it is nested too deeply
		p.kind = history.BodyOther
		return p
	}
	for node := range document.Descendants() {
		switch parent := node.Parent.DataAtom; {
		case node.Type == html.ElementNode && !slices.Contains(inEveryPage, node.DataAtom):
			p.nestings.add(xxhash.Sum64String(node.Parent.Data)*31 + xxhash.Sum64String(node.Data))
		case node.Type == html.TextNode && parent != atom.Script && parent != atom.Style:
			for word := range strings.FieldsSeq(node.Data) {
				p.words.add(xxhash.Sum64String(word))
			}
			if parent == atom.Title || parent == atom.H1 || parent == atom.Body {
				p.kind = kindByHeading(node.Data, p.kind)
			}
		}
	}
	return p
}

var inEveryPage = []atom.Atom{atom.Html, atom.Head, atom.Body, atom.Title, atom.Meta}

// resembles reports whether most of the example's markup is left, as in a reworded page, or most of its words, as in
// a restyled one.
func (p page) resembles(example page) bool {
	const most = 0.5
	return len(example.nestings) == 0 ||
		example.nestings.keptIn(p.nestings) > most || example.words.keptIn(p.words) > most
}

// pageFamilies sorts the pages of a series into those that are alike.
type pageFamilies struct {
	families []*pageFamily // the oldest first
	numbered int
}

type pageFamily struct {
	number        int
	example       page
	renewed, seen time.Duration
}

func (f *pageFamilies) numberOf(p page, at time.Duration) int {
	for _, family := range f.families {
		if p.resembles(family.example) {
			if family.seen = at; at-family.renewed > renewEvery {
				family.example, family.renewed = p, at
			}
			return family.number
		}
	}
	if len(f.families) == maxFamilies {
		stalest := slices.MinFunc(f.families, func(a, b *pageFamily) int { return cmp.Compare(a.seen, b.seen) })
		f.families = slices.DeleteFunc(f.families, func(family *pageFamily) bool { return family == stalest })
	}
	f.numbered++
	f.families = append(f.families, &pageFamily{number: f.numbered, example: p, renewed: at, seen: at})
	return f.numbered
}
