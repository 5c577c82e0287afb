package assets

import (
	"net/url"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/assets/internal/links"
	"github.com/loadcheck/loadcheck/validate"
)

const (
	// A script that differs in every response is read only so many times.
	maxContents   = 10
	maxUnfollowed = 10
)

// loads are the assets that one content of a page, a script or a stylesheet names.
type loads struct{ needed, lazy []*asset }

func (a *asset) mayLoadMore() bool { return a.Kind != links.File && a.Kind != links.Data }

// follow adds what a good asset loads in its turn. Only one fetch of an asset is under way at a time.
func (w *Watcher) follow(a *asset, resp *source.Response, foundAt *url.URL) {
	if !a.mayLoadMore() {
		return
	}
	hash := xxhash.Sum64(resp.Body)
	w.mu.Lock()
	known := a.contents[hash]
	switch {
	case resp.BodyMissing:
		a.unread = len(a.contents) == 0 // which a later fetch may mend, if too many large bodies came at once
	case known != nil:
		a.loads = known
	case len(a.contents) == maxContents:
		w.noteUnfollowed(a.state.URL, "keeps changing")
	}
	w.mu.Unlock()
	if resp.BodyMissing || known != nil || len(a.contents) == maxContents {
		return
	}

	found := w.search(a, resp.Body, foundAt)
	w.keepWithinOrigins(&found, a.from.url)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteUnfollowed(a.state.URL, found.Unfollowed)
	by := naming{from: a.from, since: a.state.Since, added: a.state.Added, lazy: a.state.Lazy}
	if len(a.contents) > 0 {
		by.since, by.added = w.now(), true
	}
	a.loads, a.unread = w.addAll(found, by), false
	a.contents[hash] = a.loads
}

func (w *Watcher) search(a *asset, body []byte, foundAt *url.URL) links.Found {
	w.parsing.Lock()
	defer w.parsing.Unlock()
	if a.Kind == links.Script || a.Kind == links.Module {
		return links.InScript(body, foundAt, a.from.imports)
	}
	return links.InStyle(body, foundAt, a.Kind)
}

// noteUnfollowed needs the lock.
func (w *Watcher) noteUnfollowed(name, why string) {
	text, noted := name+" "+why, w.summary.Unfollowed
	if why != "" && len(noted) < maxUnfollowed && !slices.Contains(noted, text) {
		w.summary.Unfollowed = append(noted, text)
	}
}

var tooLargeToRead = human.Sprintf("is above %v MiB, or in an unknown coding", validate.MaxBody>>20)

// reach calls visit for some assets and all that they load, as far as it returns true.
func reach(assets []*asset, next func(*loads) []*asset, visit func(*asset) bool) {
	for _, a := range assets {
		if visit(a) && a.loads != nil {
			reach(next(a.loads), next, visit)
		}
	}
}

func (l *loads) all() []*asset { return slices.Concat(l.needed, l.lazy) }

// need takes an asset that was lazy, with what it imports, for one that a page cannot do without.
func need(a *asset) {
	reach([]*asset{a}, func(l *loads) []*asset { return l.needed }, func(a *asset) (wasLazy bool) {
		wasLazy, a.state.Lazy = a.state.Lazy, false
		return wasLazy
	})
}
