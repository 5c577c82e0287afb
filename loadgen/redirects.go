package loadgen

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/pool"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

// follow sends a request and its redirects, one hop after another. It returns the last response with one record for
// the whole chain, and the request that it answers. The response is nil if ctx ends first.
func (s *Session) follow(ctx context.Context, p *pool.Pool, first *pool.Exchange, request *source.Request,
	kind routeKind,
) (*source.Response, *wire.Request) {
	response := s.cfg.await(ctx, p, first, request)
	if request.Chain == nil {
		return response, first.Request
	}
	x, hop := first, request
	for number := 1; response != nil; number++ {
		response.Redactor = s.cfg.secrets
		next, goesOn := hop.Chain.Next(*hop, response)
		var nextX pool.Exchange
		if goesOn {
			var err error
			if nextX, err = s.newHop(&next, kind); err != nil {
				detail := fmt.Sprintf("got a redirect to %s, which was not followed: %v", next.Origin.Host, err)
				response.Fail(history.HTTP, history.BadRedirect, detail)
				goesOn = false
			}
		}
		if !goesOn {
			s.endChain(first, hop, number, response)
			break
		}
		s.cfg.Transcript.addRedirect(request, x.Request, response)
		previous := response
		x, hop = &nextX, &next
		continueChain(x, first, previous, p.Now())
		if response = s.cfg.await(ctx, p, x, hop); response != nil {
			addEarlierHops(&response.Record, &previous.Record, x.Start-first.Start)
		}
	}
	return response, x.Request
}

func (s *Session) newHop(hop *source.Request, kind routeKind) (pool.Exchange, error) {
	if b := s.cfg.baseline; b != nil {
		if err := b.checkRedirect(hop); err != nil {
			return pool.Exchange{}, err
		}
		if hop.OtherOrigin && !hop.Baseline && hop.Origin.Hostname() != b.from.Hostname() {
			s.warn("the target redirects to another host, whose answers are compared with --against in its place")
		}
	}
	return s.cfg.newExchange(hop, kind)
}

// continueChain gives a later hop its record and its times. The chain has one due time and one timeout, and the time
// between two hops is our own.
func continueChain(x, first *pool.Exchange, previous *source.Response, now time.Duration) {
	x.Record, x.Context = first.Record, first.Context
	x.ID = uuid.NewString() // in a backend's log, one id on two hops would be a request that ran twice
	x.Start, x.Spent = now, previous.Latency-previous.Lag
	x.Lag = now - x.Due - x.Spent
}

// addEarlierHops makes a hop's record that of the chain so far. The hop began so long after the first.
func addEarlierHops(r, earlier *history.Record, began time.Duration) {
	r.DNS, r.Connect, r.TLS = r.DNS+earlier.DNS, r.Connect+earlier.Connect, r.TLS+earlier.TLS
	r.IdleCloses += earlier.IdleCloses
	r.Resent = r.Resent || earlier.Resent
	if r.FirstByte > 0 {
		r.FirstByte += began
	}
	if earlier.Retries != history.Unknown {
		r.Retries = max(r.Retries, 0) + earlier.Retries
	}
	if r.Outcome != history.OK { // the rest is about the hop that failed
		return
	}
	if earlier.Conn == history.NewConn {
		r.Conn, r.Idle = history.NewConn, 0
	}
	// The app may redirect to a file, whose server names no version.
	if earlier.Version != "" && (r.Version == "" || r.VersionGuessed) {
		r.Version, r.VersionGuessed = earlier.Version, false
	}
	r.Instance = cmp.Or(r.Instance, earlier.Instance)
}

// endChain names the hop that failed, whose id the record keeps. Otherwise the record has the id of the first.
func (s *Session) endChain(first *pool.Exchange, last *source.Request, number int, response *source.Response) {
	response.HopID = response.ID
	if !response.Outcome.Failed() {
		response.ID = first.ID
		return
	}
	if number > 1 && response.Reason != history.RedirectLoop {
		where := fmt.Sprintf("hop %d, %s %s", number, cmp.Or(last.Method, http.MethodGet), response.Hop)
		if last.OtherOrigin && response.MayWantLogin() && !response.IsRedirect() {
			where += ", which got none of the run's headers"
		}
		response.Detail = where + ": " + response.Detail
	}
	response.Detail = first.Scrub(s.cfg.secrets, response.Detail)
}
