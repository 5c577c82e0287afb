package stream_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

func TestACompressedStreamIsReadAsItComesAndEndsLikeAnyOther(t *testing.T) {
	t.Parallel()
	type encoder interface {
		io.Writer
		Flush() error
	}
	for coding, encode := range map[string]func(io.Writer) encoder{
		"gzip":    func(w io.Writer) encoder { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) encoder { return zlib.NewWriter(w) },
		"br":      func(w io.Writer) encoder { return brotli.NewWriter(w) },
		"zstd": func(w io.Writer) encoder {
			e, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
			return e
		},
	} {
		t.Run(coding, func(t *testing.T) {
			t.Parallel()
			var connections atomic.Int64
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Encoding", coding)
				sendEvents(w)
				coded := encode(w)
				fmt.Fprint(coded, "data: x\n\n")
				_ = coded.Flush()
				sendEvents(w)
				if nth := connections.Add(1); nth == 2 {
					panic(http.ErrAbortHandler)
				} else if nth == 3 {
					<-r.Context().Done()
				}
			})
			r := run(t, awaiting(hold(1, url), 3)).has(ends{opened: 3, closed: 1, cut: 1})
			if r.Streams.Messages != 3 {
				t.Errorf("%d messages came", r.Streams.Messages)
			}
		})
	}
}

func TestARefusedReconnectPassesIfClientsAreSaidToRetry(t *testing.T) {
	t.Parallel()
	for gate, want := range map[string]result.Verdict{"streams_cut==0": result.Fail, "streams_cut<=100%": result.Pass} {
		t.Run(gate, func(t *testing.T) {
			t.Parallel()
			var connections atomic.Int64
			plan := hold(1, serve(t, func(w http.ResponseWriter, r *http.Request) {
				nth := connections.Add(1)
				if nth == 2 {
					w.WriteHeader(http.StatusBadGateway)
				}
				if sendEvents(w, "data: x\n\n"); nth > 2 {
					<-r.Context().Done()
				}
			}))
			plan.Load.Criteria.Asserts = []string{gate}
			run(t, awaiting(plan, 2)).is(want).says("a browser would have given up 1 event stream", "502")
		})
	}
}

func TestASocketsOriginIsNamedAndCanBeChanged(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		header http.Header
		sent   string
	}{
		"by the host": {http.Header{"Host": {"Shop.test:80"}}, "[http://shop.test]"},
		"given":       {http.Header{"Origin": {"https://app.test"}}, "[https://app.test]"},
		"none":        {http.Header{"Origin": {""}}, "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plan := hold(1, socketURL(serve(t, func(w http.ResponseWriter, r *http.Request) {
				if sent := fmt.Sprint(r.Header["Origin"]); sent != c.sent {
					t.Errorf("the origin was %s", sent)
				}
				w.WriteHeader(http.StatusForbidden)
			})))
			plan.Load.Streams[0].Header = c.header
			r := run(t, plan).is(result.Fail)
			if strings.Contains(r.text(), "sent with Origin: http://shop.test") != (name == "by the host") {
				t.Error(r.text())
			}
		})
	}
}

func TestMessagesTooLargeForTheirNumbersNameTheLimit(t *testing.T) {
	t.Parallel()
	plan := hold(1, serve(t, func(w http.ResponseWriter, r *http.Request) {
		sendEvents(w, `data: {"seq": 1, "x": "`+strings.Repeat("x", 1<<20)+"\"}\n\n")
		<-r.Context().Done()
	}))
	plan.Load.Streams[0].Seq = "seq"
	run(t, awaiting(plan, 1)).is(result.Inconclusive).says("above the limit of 1 MiB")
}
