package assets

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"hash"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	fetchesPerSecond = 20
	maxFetchesAtOnce = 6
	// An asset is fetched again after this long, if the rate allows.
	refetchAfter = 500 * time.Millisecond
	maxRedirects = 5
	// At the run's end, an asset that gets no answer has this many tries.
	lastTries = 3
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
		if w.limiter.Wait(ctx) == nil {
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
		if a.fetching {
			fetching++
		} else if next == nil || a.nextFetch.Before(next.nextFetch) {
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
	allTries := lastTries * (refetchAfter + time.Duration(len(w.assets))*time.Second/fetchesPerSecond)
	ctx, cancel := context.WithTimeout(ctx, allTries+w.timeout)
	defer cancel()
	watchdog := source.NewWatchdog(func(string) { cancel() })
	defer watchdog.Stop()
	defer watchdog.Busy()()
	var fetches errgroup.Group
	fetches.SetLimit(maxFetchesAtOnce)
	for _, a := range w.assets {
		a.state.Doubt = "the run ended before its last fetch"
		fetches.Go(func() error {
			for try := 1; w.limiter.Wait(ctx) == nil; try++ {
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
	w.report()
}

// result is what one fetch showed. The zero value is a good asset.
type result struct {
	broken    string // how it is broken
	doubt     string // why the fetch showed nothing
	failed    bool   // with a doubt: the fetch would have failed a user too
	elsewhere bool   // it has moved to an origin that may not be asked
}

// check fetches an asset and notes the result. It reports whether there was one.
func (w *Watcher) check(ctx context.Context, a *asset) (answered bool) {
	at := history.Micros(w.engine.Now())
	got := w.fetch(ctx, a)
	if ctx.Err() != nil {
		return false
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
			state.Problem = got.broken
			state.FirstBroken = at
			state.WorkedBefore = state.Good > 0
			w.engine.Mark(history.Mark{Event: new(*state)})
		}
	}
	return got.doubt == ""
}

// fetch asks for an asset, and follows redirects as far as the origins allow.
func (w *Watcher) fetch(ctx context.Context, a *asset) result {
	page, pageURL := a.from.request(), a.from.url
	u := resolve(pageURL, a.url)
	for range 1 + maxRedirects {
		if u == nil {
			return result{broken: "a redirect to nowhere"}
		}
		if !w.mayFetch(Origin(u), pageURL) {
			return result{elsewhere: true}
		}
		request := assetRequest(u, page)
		request.KeepBody = a.integrity != ""
		resp := w.engine.Do(ctx, request)
		if !resp.IsRedirect() {
			return a.judge(resp)
		}
		u = resolve(u, resp.Header.Get("Location"))
	}
	return result{broken: fmt.Sprintf("more than %d redirects", maxRedirects)}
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

// missingStatuses has 403 because object stores answer so for a file that is gone.
var missingStatuses = []int{http.StatusNotFound, http.StatusGone, http.StatusForbidden}

// judge ignores the checks of the load's content: a cache may rightly give an
// asset the id of an earlier request.
func (a *asset) judge(resp *source.Response) result {
	switch {
	case slices.Contains(missingStatuses, resp.Status):
		return result{broken: fmt.Sprintf("%d %s", resp.Status, http.StatusText(resp.Status))}
	case resp.Outcome != history.OK && resp.Outcome != history.Invalid:
		// A 401 may only mean that the page's user was logging in again.
		return result{doubt: resp.Detail, failed: resp.Outcome.Failed() && resp.Status != http.StatusUnauthorized}
	case resp.Reason == history.BadEncoding:
		return result{broken: "content that cannot be decoded"}
	case isHTML(resp.Header) && !a.mayBeHTML:
		return result{broken: "an HTML page"}
	case a.integrity == "":
		return result{}
	case resp.BodyMissing:
		return result{doubt: "its body is too large to check its integrity, or in an unknown coding"}
	case !meetsIntegrity(resp.Body, a.integrity):
		return result{broken: "content that fails its integrity"}
	default:
		return result{}
	}
}

// The algorithms of Subresource Integrity, the strongest first.
var algorithms = []struct {
	prefix  string
	newHash func() hash.Hash
}{{"sha512-", sha512.New}, {"sha384-", sha512.New384}, {"sha256-", sha256.New}}

// Browsers take digests in either alphabet of base64, with or without padding.
var toPlainBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")

// meetsIntegrity reports whether a browser would accept content under an
// integrity attribute: it must match one digest of the strongest algorithm named.
func meetsIntegrity(content []byte, attribute string) bool {
	for _, algorithm := range algorithms {
		var digests []string
		for item := range strings.FieldsSeq(attribute) {
			if digest, ok := strings.CutPrefix(item, algorithm.prefix); ok {
				digest, _, _ = strings.Cut(digest, "?") // options follow
				digests = append(digests, toPlainBase64.Replace(digest))
			}
		}
		if len(digests) > 0 {
			sum := algorithm.newHash()
			sum.Write(content)
			return slices.Contains(digests, base64.RawStdEncoding.EncodeToString(sum.Sum(nil)))
		}
	}
	return true
}
