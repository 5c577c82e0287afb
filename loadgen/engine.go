package loadgen

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/pool"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// engine is the run as its sources see it. It implements source.Engine.
type engine struct {
	session *Session
	// pool carries the requests that are outside the schedule. Its clock starts
	// at created, since it is used before the run's clock starts.
	pool    *pool.Pool
	created time.Time
	ctx     context.Context // the pool's, which hangUp ends
	hangUp  context.CancelFunc
}

func newEngine(s *Session) *engine {
	e := &engine{session: s, created: time.Now()}
	settings := s.poolSettings(e.created)
	settings.Stale = history.StaleRedial
	rules := s.cfg.Rules
	rules.Require = 0 // that is asked of the load, and not of a login or a script file
	settings.Checker = validate.NewChecker(rules, s.cfg.secrets.RedactWhole)
	e.ctx, e.hangUp = context.WithCancel(context.Background())
	e.pool = pool.New(e.ctx, settings, noOwner{})
	return e
}

func (e *engine) close() {
	e.hangUp()
	e.pool.Wait()
}

// noOwner stands for the owner of requests that count against no limit and have no record.
type noOwner struct{}

func (noOwner) Release()             {}
func (noOwner) Emit(*history.Record) {}
func (noOwner) Warn(string)          {}

func (e *engine) Now() time.Duration { return max(e.session.Now(), 0) }

func (e *engine) SleepUntil(ctx context.Context, at time.Duration) bool {
	return e.session.sleepUntil(at, ctx.Done())
}

func (e *engine) Mark(mark history.Mark) { e.session.addMark(mark, e.Now) }

func (e *engine) Fail(err error) { e.session.fail(err) }

func (e *engine) AddSecrets(secrets ...string) { e.session.cfg.secrets.Learn(secrets...) }

func (e *engine) Scrub(text string) string { return e.session.cfg.secrets.Scrub(text) }

func (e *engine) Do(ctx context.Context, request source.Request) *source.Response {
	record := blankRecord(history.Unknown, cmp.Or(request.ID, uuid.NewString()))
	record.Due = e.Now()
	interrupted := unsent(record, history.Interrupted, "the run was ending")
	if ctx.Err() != nil {
		return &source.Response{Record: interrupted}
	}
	x, err := e.session.cfg.newExchange(record, request, unscheduled)
	if err != nil {
		return &source.Response{Record: unsent(record, history.Local, e.Scrub(err.Error()))}
	}
	x.Start = time.Since(e.created).Truncate(time.Microsecond)
	x.Due = x.Start
	if request.Fresh {
		var hangUp context.CancelFunc
		x.Context, hangUp = context.WithCancel(e.ctx)
		defer hangUp()
	}
	e.pool.Send(&x)
	select {
	case <-x.Reply.Done:
		x.Reply.Due = record.Due
		x.Reply.Redactor = e.session.cfg.secrets
		e.AddSecrets(request.Secrets...) // they are still in use
		e.session.cfg.transcribe(request.Purpose, x.Request, &x.Reply.Response)
		return &x.Reply.Response
	case <-ctx.Done():
		return &source.Response{Record: interrupted}
	}
}

func (e *engine) Open(ctx context.Context, request source.Request) (*http.Response, error) {
	w := e.session.cfg
	if err := w.encode(&request); err != nil {
		return nil, err
	}
	t, err := w.prepare(request, staysOpen)
	if err != nil {
		return nil, err
	}
	w.secrets.Learn(pool.SecretsIn(t.fixed)...)
	w.secrets.Learn(request.Secrets...)
	head := source.Response{Record: blankRecord(history.Unknown, cmp.Or(request.ID, uuid.NewString()))}
	began := time.Now()
	resp, err := pool.Open(ctx, pool.Opening{
		Route: t.route, Request: t.fixed, ID: head.ID, Timeout: w.Timeout, Sent: request.Sent,
	})
	if w.transcript != nil && ctx.Err() == nil {
		head.Latency = time.Since(began)
		if err != nil {
			head.Fail(history.Transport, "", e.Scrub(err.Error()))
		} else {
			head.Outcome = history.OK
			head.Status, head.Header = resp.StatusCode, resp.Header
		}
		w.transcribe("stream", t.fixed, &head)
	}
	return resp, err
}

// encode turns a request of another protocol, such as gRPC, into HTTP.
func (w *workload) encode(request *source.Request) error {
	if encode := w.encoderFor(request.URL); encode != nil {
		return encode(request)
	}
	return nil
}

// newExchange prepares a source's request. The caller sets its times.
func (w *workload) newExchange(record history.Record, request source.Request, purpose purpose) (pool.Exchange, error) {
	if err := w.encode(&request); err != nil {
		return pool.Exchange{}, err
	}
	t, err := w.prepare(request, purpose)
	if err != nil {
		return pool.Exchange{}, err
	}
	request.KeepBody = request.KeepBody || w.transcript != nil
	if request.Fresh {
		record.Mode = history.Fresh
	}
	return pool.Exchange{
		Record:  record,
		Route:   t.route,
		Request: t.fixed,
		Expect:  request.Expect,
		Varies:  true,
		Reply:   pool.NewReply(&request),
	}, nil
}
