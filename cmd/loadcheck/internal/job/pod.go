package job

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/export"
	"github.com/loadcheck/loadcheck/loadgen"
)

// tailEvery is how often a pod looks for more of its log to send.
const tailEvery = 100 * time.Millisecond

// Pod sends one shard on a Runner's orders, and keeps its log until that has been read.
type Pod struct {
	KeySum   string
	Patience time.Duration

	log       *os.File
	sum       hash.Hash
	abandoned *time.Timer
	// Each of these ends with its order.
	started, stopping, interrupted, released signal

	mu     sync.Mutex
	orders orders
	state  state
}

// signal is something that happens once.
type signal struct {
	context.Context
	fire context.CancelFunc
}

func newSignal(parent context.Context) signal {
	ctx, fire := context.WithCancel(parent)
	return signal{ctx, fire}
}

// Run returns once the log has been read, or nobody wants it. Cancelling ctx only interrupts the load, so that a pod
// which is evicted still hands over its log within its grace period.
func (p *Pod) Run(ctx context.Context, listener net.Listener, plan loadcheck.Plan) (err error) {
	if p.log, err = os.CreateTemp("", "loadcheck-shard-"); err != nil {
		return err
	}
	defer os.Remove(p.log.Name())
	defer p.log.Close()
	p.sum = sha256.New()
	p.started, p.stopping = newSignal(context.Background()), newSignal(context.Background())
	p.released, p.interrupted = newSignal(context.Background()), newSignal(ctx)
	defer context.AfterFunc(p.released, p.interrupted.fire)()
	p.abandoned = time.AfterFunc(p.Patience, p.released.fire)
	defer p.abandoned.Stop()

	server := &http.Server{Handler: p.handler(), Protocols: plainHTTP2(), ErrorLog: log.New(io.Discard, "", 0)}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // if it fails, the pod is abandoned
	p.end(p.send(p.interrupted, plan))
	<-p.released.Done()
	closing, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = server.Shutdown(closing) // the last order gets its answer
	err = server.Close()
	serving.Wait()
	if !p.ordered().Release {
		return errors.New("the run's 'loadcheck job --run' has gone, so this shard has stopped")
	}
	return err
}

func (p *Pod) send(ctx context.Context, plan loadcheck.Plan) error {
	if err := loadcheck.WaitReady(ctx, plan); err != nil {
		return err
	}
	load := plan.WithImplied().Load
	load.Sources = append(slices.Clip(load.Sources), loadgen.Source{
		Before: p.awaitStart,
		Beside: p.awaitStop,
		// The deploy is the Runner's.
		Control: func(context.Context, *loadgen.Session) {},
	})
	return loadgen.Run(ctx, load, export.NewLog(logWriter{p}))
}

// awaitStart follows the logins and whatever else comes before the load.
func (p *Pod) awaitStart(ctx context.Context, session *loadgen.Session) error {
	p.mu.Lock()
	p.state.Ready = ctx.Err() == nil
	p.mu.Unlock()
	select {
	case <-p.started.Done():
		session.SetStart(p.ordered().StartAt)
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (p *Pod) awaitStop(ctx context.Context, session *loadgen.Session) {
	select {
	case <-p.stopping.Done():
		session.StopAt(ctx, p.ordered().StopAt)
	case <-ctx.Done():
	}
}

func (p *Pod) end(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state.Ended, p.state.Sum = true, hex.EncodeToString(p.sum.Sum(nil))
	if err != nil {
		p.state.Problem = brief(err.Error())
	}
}

func (p *Pod) ordered() orders {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.orders
}

func (p *Pod) current() state {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state.Now = time.Now()
	return p.state
}

type logWriter struct{ *Pod }

func (w logWriter) Write(data []byte) (int, error) {
	n, err := w.log.Write(data)
	w.sum.Write(data[:n])
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state.Size += int64(n)
	return n, err
}

func (p *Pod) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", p.serveOrders)
	mux.HandleFunc("GET /log", p.serveLog)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The time that this takes could give away only the hash, which is no secret.
		if keySum(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) != p.KeySum {
			http.Error(w, "this shard is another run's", http.StatusForbidden)
			return
		}
		p.abandoned.Reset(p.Patience)
		mux.ServeHTTP(w, r)
	})
}

func (p *Pod) serveOrders(w http.ResponseWriter, r *http.Request) {
	var given orders
	if err := json.NewDecoder(r.Body).Decode(&given); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	// A request that was given up may yet arrive after a later one.
	p.orders = orders{
		StartAt: cmp.Or(p.orders.StartAt, given.StartAt), StopAt: cmp.Or(p.orders.StopAt, given.StopAt),
		Release: p.orders.Release || given.Release,
	}
	p.mu.Unlock()
	if given.Interrupt {
		p.interrupted.fire()
	} else if !given.StartAt.IsZero() {
		p.started.fire()
	}
	if given.StopAt > 0 {
		p.stopping.fire()
	}
	if given.Release {
		p.released.fire()
	}
	_ = json.NewEncoder(w).Encode(p.current()) // the Runner asks again
}

func (p *Pod) serveLog(w http.ResponseWriter, r *http.Request) {
	sent, err := strconv.ParseInt(r.FormValue("from"), 10, 64)
	if err != nil || sent < 0 || sent > p.current().Size {
		http.Error(w, "the log has no such byte", http.StatusBadRequest)
		return
	}
	w.Header().Set("Trailer", stateTrailer)
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // which is a level
	for buffer := make([]byte, 32<<10); ; {
		now := p.current()
		if _, err := io.CopyBuffer(compressed, io.NewSectionReader(p.log, sent, now.Size-sent), buffer); err != nil {
			return
		}
		if now.Ended {
			_ = compressed.Close() // the Runner asks again
			last, _ := json.Marshal(now)
			w.Header().Set(stateTrailer, string(last))
			return
		}
		if now.Size > sent && (compressed.Flush() != nil || http.NewResponseController(w).Flush() != nil) {
			return
		}
		sent = now.Size
		select {
		case <-time.After(tailEvery):
		case <-r.Context().Done():
			return
		}
	}
}
