// Package assets finds the scripts, stylesheets and preloads that pages name, with all that those
// may load, and keeps fetching those of every version of a page, as tabs left open would.
package assets

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/time/rate"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/assets/internal/links"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// These count the assets of all versions: those that are loaded with a page, and those that may be later.
	maxAssets = 1000
	maxLazy   = 4000
	// Pages beyond this many are searched, but their versions are not followed.
	maxPages        = 1000
	maxOtherOrigins = 10
)

// Watcher follows the assets of the pages that it is shown.
type Watcher struct {
	// MarkPages gives the history a PageAssets event for each page.
	MarkPages bool

	allowed               []string // origins besides a page's own
	timeout               time.Duration
	limiter, briskLimiter *rate.Limiter
	parsing               sync.Mutex // held for each script, whose tree is many times its size
	engine                source.Engine
	changed               chan struct{} // an asset was added, or a fetch ended

	mu      sync.Mutex
	pages   map[string]*page // by origin and path
	assets  []*asset
	byURL   map[string][]*asset
	lazy    int // how many were lazy when they were added
	summary history.Pages
}

// page is the latest version of a page.
type page struct {
	hash uint64 // of its body and its Link header
	seen *history.PageAssets
	*loads
	// unfetched holds the origin of each asset that may not be fetched, by its URL without the query.
	unfetched map[string]string
}

// asset is one URL under one set of rules.
type asset struct {
	links.Link
	loads     *loads            // of its latest content, once that has been read
	contents  map[uint64]*loads // by hash
	unread    bool
	from      *visit // the first that named it
	nextFetch time.Time
	fetching  bool
	state     history.Asset
}

// visit is one fetching of a page by a user.
type visit struct {
	url     *url.URL
	imports *links.ImportMap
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
// are spelled as Origin does. The timeout is the run's. Known assets are fetched again at most
// so many times a second.
func NewWatcher(allowed []string, timeout time.Duration, perSecond float64) *Watcher {
	return &Watcher{
		allowed:      allowed,
		timeout:      timeout,
		limiter:      rate.NewLimiter(rate.Limit(perSecond), maxFetchesAtOnce),
		changed:      make(chan struct{}, 1),
		pages:        map[string]*page{},
		byURL:        map[string][]*asset{},
		briskLimiter: rate.NewLimiter(briskFetchesPerSecond, maxFetchesAtOnce),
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
	linkHeader := resp.Header.Values("Link")
	name, hash := Origin(asked)+asked.Path, xxhash.Sum64(resp.Body)^xxhash.Sum64String(strings.Join(linkHeader, ","))
	if known := w.notePage(name, hash, resp.BodyMissing); known != nil || resp.BodyMissing {
		w.markPage(known)
		return
	}
	found, err := links.InPage(resp.Body, linkHeader, pageURL)
	if err != nil {
		w.notePage(name, hash, true)
		return
	}
	from := &visit{
		url: pageURL, imports: found.Imports,
		step: x.Step, turn: x.Turn, values: maps.Clone(x.Values), session: x.Session,
	}
	version := &page{hash: hash, seen: assetsOfPage(name, found.Needed)}
	version.unfetched = w.keepWithinOrigins(&found.Found, pageURL)
	w.addVersion(name, version, found.Found, from)
	w.markPage(version)
}

func assetsOfPage(name string, needed []links.Link) *history.PageAssets {
	var sum uint64 // in any order
	for _, link := range needed {
		sum += xxhash.Sum64String(link.URL)
	}
	return &history.PageAssets{
		Page: strconv.FormatUint(xxhash.Sum64String(name), 16), Assets: strconv.FormatUint(sum, 16),
	}
}

func (w *Watcher) markPage(version *page) {
	if w.MarkPages && version != nil {
		w.engine.Mark(history.Mark{Event: version.seen, Ignorable: true})
	}
}

// notePage counts a page, and returns its version if that has been searched already.
func (w *Watcher) notePage(name string, hash uint64, bodyMissing bool) *page {
	w.mu.Lock()
	defer w.mu.Unlock()
	if bodyMissing {
		w.summary.TooLarge++
		return nil
	}
	w.summary.Read++
	if latest := w.pages[name]; latest != nil && latest.hash == hash {
		return latest
	}
	return nil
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

// keepWithinOrigins leaves out the links that may not be fetched, and returns them as a page keeps them.
func (w *Watcher) keepWithinOrigins(found *links.Found, pageURL *url.URL) (unfetched map[string]string) {
	unfetched = map[string]string{}
	isOutside := func(link links.Link) bool {
		u, err := url.Parse(link.URL)
		if err != nil || w.mayFetch(Origin(u), pageURL) {
			return err != nil
		}
		unfetched[Origin(u)+u.Path] = Origin(u)
		return true
	}
	found.Needed, found.Lazy = slices.DeleteFunc(found.Needed, isOutside), slices.DeleteFunc(found.Lazy, isOutside)
	return unfetched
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
func (w *Watcher) addVersion(name string, version *page, found links.Found, from *visit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	older, seenBefore := w.pages[name]
	if seenBefore && w.summary.Replaced == "" {
		w.summary.Replaced = w.engine.Scrub(older.replacedOn(version))
	}
	if found.Unfollowed != "" {
		w.noteUnfollowed("a script in "+w.show(from.url, from), found.Unfollowed)
	}
	version.loads = w.addAll(found, naming{from: from, since: w.now(), added: seenBefore})
	if seenBefore || len(w.pages) < maxPages {
		w.pages[name] = version
	}
}

// naming is how assets came to be named. All but from are as in history.Asset.
type naming struct {
	from        *visit
	since       history.Micros
	added, lazy bool
}

func (w *Watcher) now() history.Micros { return history.Micros(w.engine.Now()) }

// addAll returns the assets of some links, and adds those that are new. It needs the lock.
func (w *Watcher) addAll(found links.Found, by naming) *loads {
	assetsOf := func(all []links.Link) (assets []*asset) {
		for _, link := range all {
			if a := w.add(link, by); a != nil {
				assets = append(assets, a)
			}
		}
		return assets
	}
	needed := assetsOf(found.Needed)
	by.lazy = true
	return &loads{needed, assetsOf(found.Lazy)}
}

// add returns nil past the limits.
func (w *Watcher) add(link links.Link, by naming) *asset {
	for _, a := range w.byURL[link.URL] {
		if by.lazy && (a.mayLoadMore() || a.Link == link) {
			return a
		} else if a.Link == link {
			need(a)
			return a
		}
	}
	switch {
	case by.lazy && w.lazy == maxLazy:
		w.summary.LazyLimit = maxLazy
		return nil
	case by.lazy:
		w.lazy++
	case len(w.assets)-w.lazy == maxAssets:
		w.summary.Limit = maxAssets
		return nil
	}
	u, _ := url.Parse(link.URL) // keepWithinOrigins has parsed it
	a := &asset{Link: link, from: by.from, contents: map[uint64]*loads{}, state: history.Asset{
		URL: w.show(u, by.from), Key: strconv.FormatUint(xxhash.Sum64String(link.URL), 16),
		Added: by.added, Lazy: by.lazy, Since: by.since,
	}}
	w.byURL[link.URL] = append(w.byURL[link.URL], a)
	w.assets = append(w.assets, a)
	w.notify()
	return a
}

// show writes a URL for people. A query may hold a signature, and a path may repeat a captured value.
func (w *Watcher) show(u *url.URL, from *visit) string {
	shown := u.EscapedPath()
	if origin := Origin(u); origin != Origin(from.url) {
		shown = origin + shown
	}
	if u.RawQuery != "" {
		shown += "?…"
	}
	w.engine.AddSecrets(slices.Collect(maps.Values(from.values))...)
	return w.engine.Scrub(shown)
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
		reach(p.all(), (*loads).all, func(a *asset) (isNew bool) {
			isNew, named[a] = !named[a], true
			return isNew
		})
	}
	for _, a := range w.assets {
		if a.unread {
			w.noteUnfollowed(a.state.URL, tooLargeToRead)
		}
		a.state.Final = true
		a.state.Dropped = !named[a]
		w.engine.Mark(history.Mark{Event: &a.state})
	}
	w.summary.Assets = len(w.assets)
	w.engine.Mark(history.Mark{Event: &w.summary})
}
