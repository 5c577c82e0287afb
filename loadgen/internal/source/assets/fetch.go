package assets

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/assets/internal/links"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	// An asset's first fetch must come before the deploy, and its last holds up the verdict. So those are brisk.
	briskFetchesPerSecond = 100
	slowFetchesPerSecond  = 20 // which the last fetches must at least keep up
	maxFetchesAtOnce      = 6
	// An asset is fetched again after this long, if the rate allows.
	refetchAfter = 500 * time.Millisecond
	maxRedirects = 5
	// At the run's end, an asset that gets no answer has this many tries.
	lastTries = 3
	// This is how often the history hears how far the last fetches have come.
	progressEvery = 500 * time.Millisecond
)

// Watch fetches the assets in turn, a new one first, until the context ends.
func (w *Watcher) Watch(ctx context.Context) {
	var fetches sync.WaitGroup
	defer fetches.Wait()
	for ctx.Err() == nil {
		a, wait := w.takeNext()
		if a == nil {
			select {
			case <-time.After(wait):
			case <-w.changed:
			case <-ctx.Done():
			}
			continue
		}
		limiter := w.limiter
		if a.nextFetch.IsZero() {
			limiter = w.briskLimiter
		}
		if limiter.Wait(ctx) == nil {
			fetches.Go(func() { w.check(ctx, a) })
		}
	}
}

// takeNext returns the asset to fetch now, or else how long to wait for one.
func (w *Watcher) takeNext() (next *asset, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fetching := 0
	for _, a := range w.assets {
		isWrongGuess := a.state.Lazy && !a.state.Added && a.state.Good == 0 && a.state.Broken > 0
		if a.fetching {
			fetching++
		} else if !isWrongGuess && (next == nil || a.nextFetch.Before(next.nextFetch)) {
			next = a
		}
	}
	if next == nil || fetching >= maxFetchesAtOnce {
		return nil, refetchAfter
	}
	if wait := time.Until(next.nextFetch); wait > 0 {
		return nil, wait
	}
	next.fetching = true
	return next, 0
}

// Finish fetches every asset once more after the load, and reports on them all.
func (w *Watcher) Finish(ctx context.Context) {
	// A service that hangs must not cost the timeout for each asset.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := source.NewWatchdog(func(string) { cancel() })
	defer watchdog.Stop()
	defer watchdog.Busy()()
	// Those that are fetched for the first time may name more.
	for done := 0; done < len(w.assets); {
		round := w.assets[done:]
		done += len(round)
		w.fetchLast(ctx, round, watchdog)
	}
	w.report()
}

func (w *Watcher) fetchLast(ctx context.Context, round []*asset, watchdog *source.Watchdog) {
	allTries := lastTries * (refetchAfter + time.Duration(len(round))*time.Second/slowFetchesPerSecond)
	ctx, cancel := context.WithTimeout(ctx, allTries+w.timeout)
	defer cancel()
	for _, a := range round {
		a.state.Doubt = "the run ended before its last fetch"
	}
	var fetches errgroup.Group
	fetches.SetLimit(maxFetchesAtOnce)
	progress := rate.Sometimes{Interval: progressEvery}
	for i, a := range round {
		progress.Do(func() {
			w.engine.Mark(history.Mark{Event: &history.LastFetches{Begun: i, Total: len(round)}, Ignorable: true})
		})
		fetches.Go(func() error {
			for try := 1; w.briskLimiter.Wait(ctx) == nil; try++ {
				began := time.Now()
				if w.check(ctx, a) {
					watchdog.Succeeded()
					break
				}
				watchdog.Failed(began, "")
				if try == lastTries || !source.Sleep(ctx, refetchAfter) {
					break
				}
			}
			return nil
		})
	}
	_ = fetches.Wait() // none returns an error
}

// result is what one fetch showed. The zero value is a good asset.
type result struct {
	broken    string // how it is broken
	refusal   history.Refusal
	doubt     string // why the fetch showed nothing
	failed    bool   // with a doubt: the fetch would have failed a user too
	elsewhere bool   // it has moved to an origin that may not be asked
}

// check fetches an asset and notes the result. It reports whether there was one.
func (w *Watcher) check(ctx context.Context, a *asset) (answered bool) {
	at := w.now()
	got, resp, foundAt := w.fetch(ctx, a)
	if ctx.Err() != nil {
		return false
	}
	if got == (result{}) {
		w.follow(a, resp, foundAt)
	}
	defer w.notify()
	w.mu.Lock()
	defer w.mu.Unlock()
	a.fetching = false
	a.nextFetch = time.Now().Add(refetchAfter)

	state := &a.state
	state.Doubt = w.engine.Scrub(got.doubt)
	switch {
	case got.elsewhere && state.Good > 0:
		state.Doubt = "it now redirects to an origin that --assets-from does not allow"
	case got.elsewhere:
	case got.doubt != "":
		state.Unanswered++
		if got.failed {
			if state.Failed++; state.Failed == 1 {
				state.Failure, state.FirstFailed = state.Doubt, at
			}
			state.LastFailed = at
		}
	case got.broken == "":
		state.Good++
		state.WorkedAfter = state.Broken > 0
	default:
		state.Broken++
		state.LastBroken = at
		state.WorkedAfter = false
		if state.Broken == 1 {
			state.Problem, state.Refusal = w.engine.Scrub(got.broken), got.refusal
			state.FirstBroken = at
			state.WorkedBefore = state.Good > 0
			if state.WorkedBefore || !state.Lazy {
				w.engine.Mark(history.Mark{Event: new(*state)})
			}
		}
	}
	return got.doubt == "" || state.Lazy && state.Good == 0 // a wrong guess may get any answer
}

// fetch asks for an asset, and follows redirects as far as the origins allow. A good one has its response and URL.
func (w *Watcher) fetch(ctx context.Context, a *asset) (result, *source.Response, *url.URL) {
	page, pageURL := a.from.request(), a.from.url
	u := links.Resolve(pageURL, a.URL)
	asker := "" // the Origin header, once the fetch has left the page's origin
	for range 1 + maxRedirects {
		if u == nil {
			return result{broken: "a redirect to nowhere"}, nil, nil
		}
		if !w.mayFetch(Origin(u), pageURL) {
			return result{elsewhere: true}, nil, nil
		}
		request := assetRequest(u, page)
		request.KeepBody = a.Integrity != "" || a.mayLoadMore()
		if public := publicOrigin(pageURL, page); asker == "" && Origin(u) != Origin(pageURL) && Origin(u) != public {
			asker = public
		}
		if asker != "" && a.CORS != links.NoCORS {
			request.Header.Set("Origin", asker)
		}
		resp := w.engine.Do(ctx, request)
		if !resp.IsRedirect() {
			return judge(a.Link, resp, asker), resp, u
		}
		if !corsAllows(a.Link, resp.Header, asker) {
			return refusedByCORS(asker), nil, nil
		}
		next := links.Resolve(u, resp.Header.Get("Location"))
		if asker != "" && next != nil && Origin(next) != Origin(u) {
			asker = "null" // the Fetch standard's tainted origin
		}
		u = next
	}
	return result{broken: fmt.Sprintf("more than %d redirects", maxRedirects)}, nil, nil
}

// publicOrigin is a page's origin as its users know it, for a run that reaches it by another address.
func publicOrigin(pageURL *url.URL, page source.Request) string {
	given := map[string]string{}
	for name, values := range page.Header {
		if len(values) > 0 && Origin(pageURL) == Origin(page.Origin) {
			given[strings.ToLower(name)] = values[0]
		}
	}
	return cmp.Or(given["origin"], Origin(&url.URL{Scheme: pageURL.Scheme, Host: cmp.Or(given["host"], pageURL.Host)}))
}

// assetRequest has the page's headers and credentials only on the origin that was asked for the page.
// It goes on a new connection, so that it may reach any replica.
func assetRequest(u *url.URL, page source.Request) source.Request {
	request := source.Get(u)
	request.Purpose, request.Fresh = source.Asset, true
	request.Header, request.Secrets = http.Header{}, page.Secrets
	if Origin(u) == Origin(page.Origin) {
		request.Origin.User = page.Origin.User
		for name, values := range page.Header {
			if !isOnlyForThePage(strings.ToLower(name)) {
				request.Header[name] = values
			}
		}
	}
	return request
}

func isOnlyForThePage(header string) bool {
	return header == "accept" || header == "range" ||
		strings.HasPrefix(header, "content-") || strings.HasPrefix(header, "if-")
}
