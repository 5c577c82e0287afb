package pool

import (
	"net/http"
	"sync/atomic"

	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Translating a larger body than this would hold up other responses.
const largeToTranslate = 16 << 10

// complete ends a response that arrived whole, as the framing check showed. A
// small one is judged at once. Otherwise complete returns the check that it has
// started, which then owns the exchange's record.
func (r *receiver) complete(framing history.Checks) *slowCheck {
	p, x := r.pool, r.x
	p.noteEnd(x, p.arrival(x))
	x.Checked = framing
	isLarge := r.deferred && len(x.Reply.Body) > largeToTranslate
	if !isLarge && !r.inspector.Slow() {
		p.judge(x, r.inspector)
		r.releaseInspector()
		return nil
	}
	check := p.slowChecks.Get().(*slowCheck)
	check.x = *x
	check.inspector, r.inspector = r.inspector, nil
	p.workers.start(check.job)
	return check
}

// slowCheck judges a large or compressed response in a goroutine of its own, so
// that the connection can go on. It has two parts: the judging, and the
// connection's watch for excess bytes. The later one emits the record.
type slowCheck struct {
	pool      *shared
	job       func() // judge, made once so that using it allocates nothing
	x         Exchange
	inspector *validate.Inspector
	excess    int64 // the connection's to set, before it finishes its part
	finished  atomic.Int32
}

func (p *shared) newSlowCheck() *slowCheck {
	c := &slowCheck{pool: p}
	c.job = c.judge
	return c
}

func (c *slowCheck) judge() {
	c.pool.judge(&c.x, c.inspector)
	c.pool.inspectors.Put(c.inspector)
	c.finishPart()
}

// finishPart is each part's last use of the check.
func (c *slowCheck) finishPart() {
	if c.finished.Add(1) < 2 {
		return
	}
	c.x.addExcess(c.excess)
	c.pool.emit(&c.x)
	c.finished.Store(0)
	c.pool.slowChecks.Put(c)
}

// emitWhole emits the record of a whole response, with the bytes that followed
// its end. The check is what complete returned.
func (p *shared) emitWhole(x *Exchange, check *slowCheck, excess int64) {
	if check == nil {
		x.addExcess(excess)
		p.emit(x)
		return
	}
	check.excess = excess
	check.finishPart()
}

// judge gives a whole response its outcome.
func (p *shared) judge(x *Exchange, inspector *validate.Inspector) {
	var result validate.Result
	if x.Reply == nil {
		result = inspector.Finish(x.Status)
	} else {
		result = x.Reply.finish(x, inspector)
	}
	p.keepLabels(x, &result)
	x.Outcome, x.Reason = result.Outcome, result.Reason
	x.Checked |= result.Checked
	x.TooLarge = result.TooLarge
	if result.Detail != "" {
		x.Detail = x.Scrub(p.settings.Secrets, result.Detail)
	}
	if result.Warning != "" {
		p.owner.Warn(result.Warning)
	}
}

// finish translates the response if that was asked for, checks it, and keeps its body.
func (r *Reply) finish(x *Exchange, inspector *validate.Inspector) validate.Result {
	if r.request.Translate != nil && !r.BodyMissing {
		r.Status = x.Status
		r.request.Translate(&r.Response)
		x.Status = r.Status
		eachField(r.Header, inspector.Header)
		_, _ = inspector.Write(r.Body)
		eachField(r.Trailer, inspector.Trailer)
	}
	result := inspector.Finish(x.Status)
	if r.request.KeepBody {
		r.Body = []byte(result.Body)
		r.BodyMissing = r.BodyMissing || result.Body == "" && result.TooLarge != 0
	}
	if r.Outcome != 0 { // Translate has failed it
		result.Outcome = r.Outcome
		result.Reason, result.Detail = r.Reason, r.Detail
	}
	return result
}

func eachField(header http.Header, take func(name, value []byte)) {
	for name, values := range header {
		for _, value := range values {
			take([]byte(name), []byte(value))
		}
	}
}

// keepLabels records who answered, and after how many tries.
func (p *shared) keepLabels(x *Exchange, result *validate.Result) {
	if !p.settings.NoVersions {
		x.Version, x.VersionGuessed = result.Version, result.VersionGuessed
	}
	x.Instance, x.Server = result.Instance, result.Server
	x.Retries = result.Retries
	x.Cache, x.Stale = result.Cache, result.Stale
	x.RedactLabels(&x.Record)
}
