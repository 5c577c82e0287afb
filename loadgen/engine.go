package loadgen

import (
	"context"
	"net/http"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/pool"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// engine is the run as the built-in sources see it. It implements source.Engine.
type engine struct {
	*Session
	// pool carries the requests that are outside the schedule. Its clock starts
	// at created, since it is used before the run's clock starts.
	pool       *pool.Pool
	created    time.Time
	ctx        context.Context // the pool's, which disconnect ends
	disconnect context.CancelFunc
}

// withEngine makes a Source's Before of a built-in source's method.
func withEngine(before func(context.Context, source.Engine) error) func(context.Context, *Session) error {
	return func(ctx context.Context, s *Session) error { return before(ctx, s.engine) }
}

// hook makes a later hook of a built-in source's method.
func hook(method func(context.Context)) func(context.Context, *Session) {
	return func(ctx context.Context, _ *Session) { method(ctx) }
}

func newEngine(s *Session) *engine {
	e := &engine{Session: s, created: time.Now()}
	settings := s.poolSettings(e.created)
	settings.Stale = history.StaleRedial
	rules := s.cfg.Rules
	rules.Require = 0 // that is asked of the load, and not of a login or a script file
	settings.Checker = validate.NewChecker(rules, s.cfg.secrets.RedactWhole)
	e.ctx, e.disconnect = context.WithCancel(context.Background())
	e.pool = pool.New(e.ctx, settings, noOwner{})
	return e
}

// noOwner stands for the owner of requests that count against no limit and have no record.
type noOwner struct{}

func (noOwner) Release()             {}
func (noOwner) Emit(*history.Record) {}
func (noOwner) Warn(string)          {}

func (e *engine) Now() time.Duration { return max(e.Session.Now(), 0) }

func (e *engine) Mark(mark history.Mark) { e.addMark(mark, e.Now) }

func (e *engine) Fail(err error) { e.fail(err) }

func (e *engine) AddSecrets(secrets ...string) { e.cfg.secrets.Learn(secrets...) }

func (e *engine) Scrub(text string) string { return e.cfg.secrets.Scrub(text) }

func (e *engine) Do(ctx context.Context, request source.Request) *source.Response {
	const ending = "the run was ending"
	record := newRecord(history.Unknown, request.ID)
	record.Due = e.Now()
	if ctx.Err() != nil {
		return unsent(record, history.Interrupted, ending)
	}
	x, err := e.cfg.newExchange(&request, unscheduled)
	if err != nil {
		return unsent(record, history.Local, e.Scrub(err.Error()))
	}
	x.Record = record
	x.Start = time.Since(e.created).Truncate(time.Microsecond)
	x.Due = x.Start
	if request.Fresh {
		var disconnect context.CancelFunc
		x.Context, disconnect = context.WithCancel(e.ctx)
		defer disconnect()
		x.Mode = history.Fresh
	}
	response, lastHop := e.follow(ctx, e.pool, &x, &request, unscheduled)
	if response == nil {
		return unsent(record, history.Interrupted, ending)
	}
	response.Due, response.Redactor = record.Due, e.cfg.secrets
	e.AddSecrets(request.Secrets...) // they are still in use
	e.cfg.Transcript.add(request.Purpose, lastHop, response)
	return response
}

func (e *engine) Open(ctx context.Context, request source.Request) (*http.Response, error) {
	x, err := e.cfg.newExchange(&request, staysOpen)
	if err != nil {
		return nil, err
	}
	e.AddSecrets(pool.SecretsIn(x.Request)...)
	e.AddSecrets(request.Secrets...)
	x.Record = newRecord(history.Unknown, request.ID)
	began := time.Now()
	resp, err := pool.Open(ctx, &x, e.cfg.Timeout, request.BufferSize, request.Sent)

	head := source.Response{Record: x.Record}
	head.Latency = time.Since(began)
	if err != nil {
		head.Fail(history.Transport, "", e.Scrub(err.Error()))
	} else {
		head.Outcome, head.Status, head.Header = history.OK, resp.StatusCode, resp.Header
	}
	if ctx.Err() == nil {
		e.cfg.Transcript.add(source.Stream, x.Request, &head)
	}
	return resp, err
}
