// Package assets finds the scripts, stylesheets and preloads that pages name, and
// keeps fetching those of every version of a page, as tabs left open would.
package assets

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/time/rate"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	maxAssets = 1000
	// Pages beyond this many are searched, but their versions are not followed.
	maxPages        = 1000
	maxOtherOrigins = 10
)

// Watcher follows the assets of the pages that it is shown.
type Watcher struct {
	allowed []string // origins besides a page's own
	timeout time.Duration
	limiter *rate.Limiter
	engine  source.Engine
	changed chan struct{} // an asset was added, or a fetch ended

	mu      sync.Mutex
	pages   map[string]*page // by origin and path
	assets  []*asset
	byName  map[reference]*asset
	summary history.Pages
}

// page is the latest version of a page.
type page struct {
	hash   uint64 // of its body
	assets []*asset
	// unfetched holds the origin of each asset that may not be fetched, by its URL without the query.
	unfetched map[string]string
}

// asset is one URL under one integrity attribute.
type asset struct {
	reference
	from      *visit // the first that named it
	nextFetch time.Time
	fetching  bool
	state     history.Asset
}

// visit is one fetching of a page by a user.
type visit struct {
	url     *url.URL
	step    *users.Step
	turn    source.Turn
	values  map[string]string // its journey's captures
	session *users.Session
}

// request makes the page's request again, with its user's present credentials.
func (v *visit) request() source.Request {
	journey := users.Journey{Session: v.session.Latest(), Values: v.values}
	return journey.Build(v.step.Request, v.turn)
}

// NewWatcher returns a Watcher that may also fetch from the given origins, which
// are spelled as Origin does. The timeout is the run's.
func NewWatcher(allowed []string, timeout time.Duration) *Watcher {
	return &Watcher{
		allowed: allowed,
		timeout: timeout,
		limiter: rate.NewLimiter(fetchesPerSecond, maxFetchesAtOnce),
		changed: make(chan struct{}, 1),
		pages:   map[string]*page{},
		byName:  map[reference]*asset{},
	}
}

// Start gives the Watcher its engine, before the first page.
func (w *Watcher) Start(_ context.Context, engine source.Engine) error {
	w.engine = engine
	return nil
}

// FindAssets is the hook of a step whose responses may be pages.
func (w *Watcher) FindAssets(x *users.Exchange) {
	resp := x.Response
	if resp.Outcome != history.OK || resp.Status/100 != 2 || !isHTML(resp.Header) {
		return
	}
	// A page that redirects keeps its name, even if each version is somewhere else.
	asked, pageURL := x.Request.URL(), x.PageURL()
	name, hash := Origin(asked)+asked.Path, xxhash.Sum64(resp.Body)
	if !w.notePage(name, hash, resp.BodyMissing) {
		return
	}
	from := &visit{url: pageURL, step: x.Step, turn: x.Turn, values: maps.Clone(x.Values), session: x.Session}
	references, unfetched := w.splitByOrigin(findReferences(resp.Body, pageURL), pageURL)
	w.addVersion(name, &page{hash: hash, unfetched: unfetched}, references, from)
}

// notePage counts a page, and reports whether it needs to be searched.
func (w *Watcher) notePage(name string, hash uint64, bodyMissing bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if bodyMissing {
		w.summary.TooLarge++
		return false
	}
	w.summary.Read++
	latest := w.pages[name]
	return latest == nil || latest.hash != hash
}

// mayFetch reports whether a page's asset may be fetched from an origin, and
// notes the origin if not.
func (w *Watcher) mayFetch(origin string, pageURL *url.URL) bool {
	if origin == Origin(pageURL) || slices.Contains(w.allowed, origin) {
		return true
	}
	origin = w.engine.Scrub(origin)
	w.mu.Lock()
	defer w.mu.Unlock()
	if others := w.summary.OtherOrigins; len(others) < maxOtherOrigins && !slices.Contains(others, origin) {
		w.summary.OtherOrigins = append(others, origin)
	}
	return false
}

// splitByOrigin returns the references that may be fetched, and the rest as a page keeps them.
func (w *Watcher) splitByOrigin(all []reference, pageURL *url.URL) (within []reference, unfetched map[string]string) {
	unfetched = map[string]string{}
	for _, ref := range all {
		switch u, err := url.Parse(ref.url); {
		case err != nil:
		case w.mayFetch(Origin(u), pageURL):
			within = append(within, ref)
		default:
			unfetched[Origin(u)+u.Path] = Origin(u)
		}
	}
	return within, unfetched
}

// replacedOn returns an origin on which the newer version names an unfetched asset
// in place of another. That is how a release's own assets differ from a third party's.
func (p *page) replacedOn(newer *page) string {
	dropped := map[string]bool{}
	for name, origin := range p.unfetched {
		dropped[origin] = dropped[origin] || newer.unfetched[name] == ""
	}
	for _, name := range slices.Sorted(maps.Keys(newer.unfetched)) {
		if origin := newer.unfetched[name]; dropped[origin] && p.unfetched[name] == "" {
			return origin
		}
	}
	return ""
}

// addVersion makes these the assets of a page's latest version.
func (w *Watcher) addVersion(name string, version *page, references []reference, from *visit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	older, seenBefore := w.pages[name]
	if seenBefore && w.summary.Replaced == "" {
		w.summary.Replaced = w.engine.Scrub(older.replacedOn(version))
	}
	for _, ref := range references {
		a := w.byName[ref]
		if a == nil && len(w.assets) == maxAssets {
			w.summary.Limit = maxAssets
			continue
		}
		if a == nil {
			a = w.newAsset(ref, from)
			a.state.Added = seenBefore
			w.byName[ref] = a
			w.assets = append(w.assets, a)
			w.notify()
		}
		version.assets = append(version.assets, a)
	}
	if seenBefore || len(w.pages) < maxPages {
		w.pages[name] = version
	}
}

func (w *Watcher) newAsset(ref reference, from *visit) *asset {
	u, _ := url.Parse(ref.url) // splitByOrigin has parsed it
	// A query may hold a signature, and a path may repeat a captured value.
	shown := u.EscapedPath()
	if origin := Origin(u); origin != Origin(from.url) {
		shown = origin + shown
	}
	if u.RawQuery != "" {
		shown += "?…"
	}
	w.engine.AddSecrets(slices.Collect(maps.Values(from.values))...)
	state := history.Asset{URL: w.engine.Scrub(shown), Key: strconv.FormatUint(xxhash.Sum64String(ref.url), 16)}
	return &asset{reference: ref, from: from, state: state}
}

func (w *Watcher) notify() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// report gives the history what is known of each asset at the run's end.
func (w *Watcher) report() {
	named := map[*asset]bool{}
	for _, p := range w.pages {
		for _, a := range p.assets {
			named[a] = true
		}
	}
	for _, a := range w.assets {
		a.state.Final = true
		a.state.Dropped = !named[a]
		w.engine.Mark(history.Mark{Event: &a.state})
	}
	w.summary.Assets = len(w.assets)
	w.engine.Mark(history.Mark{Event: &w.summary})
}
