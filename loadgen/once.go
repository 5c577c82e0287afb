package loadgen

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

// minOnceDuration keeps the rate that describes a run with Once finite.
const minOnceDuration = 10 * time.Millisecond

// reduceToOnce leaves one of everything, and takes away the settings of the schedule.
func (c *Config) reduceToOnce() {
	c.Requests, c.Streams = slices.Clone(c.Requests), slices.Clone(c.Streams)
	for i := range c.Requests {
		c.Requests[i].Weight = 1
	}
	for i := range c.Streams {
		c.Streams[i].Count = 1
	}
	c.Users.Count = min(c.Users.Count, 1)
	c.Stages, c.Poisson, c.Warmup = nil, false, 0
	c.Shard, c.StartAt = history.Shard{}, time.Time{}

	// These only describe the run, in its history.
	c.Duration = max(c.Duration, minOnceDuration)
	c.RPS = float64(max(len(c.Requests), 1)) / c.Duration.Seconds()
	c.Concurrency, c.MaxLag = 1, 24*time.Hour
}

// sendOnce sends each request of the mix when the one before it has ended.
func (l *lane) sendOnce() {
	for range l.cfg.mix {
		entry := l.cursor.Next()
		if l.mix[entry.Kind] == nil {
			continue
		}
		if l.interrupted.Load() {
			entry.Due = 0
			l.skip(entry, history.Interrupted, waitingToStart)
			continue
		}
		entry.Due = l.Now()
		l.takeSlot()
		l.start(entry, entry.Due)
		l.awaitIdle()
	}
}

// Transcript keeps every request of a small run together with its response. Read it once Run has returned.
type Transcript struct {
	Exchanges []Exchange // in the order in which they ended
	// Secrets are the run's. Run sets them.
	Secrets *secret.Redactor

	mu sync.Mutex
}

// Exchange is a request and what became of it. Only Record has had its credentials redacted.
type Exchange struct {
	// Record is final: it shows a capture that found nothing, for example. Its
	// Class is empty for a request outside the schedule.
	Record history.Record
	// Purpose says what a request outside the schedule was for.
	Purpose source.Purpose

	Method            string
	URL               string // without user and password
	Request, Response Message
	// BodyMissing says that the response's body could not be kept or decoded.
	BodyMissing bool
	// Followed says that the response is a redirect, and that a later Exchange is where it led.
	Followed bool
}

// The purposes that a reader of a Transcript may need to tell apart.
const (
	ForLogin    = source.Login
	ForReadBack = source.ReadBack
	// ForControl is the read-back of a write that was never made.
	ForControl = source.ControlReadBack
	ForVersion = source.VersionPoll
	// ForComparison is a request of the mix that went to Config.Against. Its record has a Class.
	ForComparison = source.Comparison
)

// Message is the headers and the body of a request or a response.
type Message struct {
	Header, Trailer http.Header
	Body            []byte
}

// add adds an exchange that has ended, unless t is nil. The request is nil if it could not be built.
func (t *Transcript) add(purpose source.Purpose, request *wire.Request, response *source.Response) {
	if t != nil {
		t.keep(Exchange{Purpose: purpose}, request, response)
	}
}

// addRedirect is add for a hop of a request that goes on.
func (t *Transcript) addRedirect(first *source.Request, hop *wire.Request, response *source.Response) {
	if t == nil {
		return
	}
	x := Exchange{Purpose: first.Purpose, Followed: true}
	if first.Baseline {
		x.Purpose = source.Comparison
	}
	t.keep(x, hop, response)
}

func (t *Transcript) keep(x Exchange, request *wire.Request, response *source.Response) {
	t.Secrets.Learn(response.Secrets...)
	x.Record, x.BodyMissing = response.Record, response.BodyMissing
	x.Response = Message{Header: response.Header, Trailer: response.Trailer, Body: response.Body}
	if request != nil {
		x.Method, x.URL = request.Method, request.Target
		if !request.ViaProxy {
			x.URL = request.Scheme + "://" + request.Authority + request.Target
		}
		x.Request = Message{Header: http.Header{"Host": {request.Host}}, Body: request.Body}
		for _, field := range request.Fields {
			x.Request.Header.Add(field.Name, field.Value)
		}
		if request.IDHeader != "" {
			x.Request.Header.Add(request.IDHeader, cmp.Or(response.HopID, response.ID))
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Exchanges = append(t.Exchanges, x)
}
