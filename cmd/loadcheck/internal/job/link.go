package job

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	// A connection that is silent for this long is pinged, and closed if the answer takes as long again.
	pingAfter = 5 * time.Second
	// window is how much of a log may be on its way. Gzipped, it holds a second of 10,000 requests.
	window = 512 << 10
	// maxState is far more than a state takes.
	maxState = 64 << 10
)

// The ends of a log. Neither is io.EOF, with which a connection may break too.
var (
	errWhole   = errors.New("the log is whole")
	errCorrupt = errors.New("what arrived does not match the pod's checksum")
)

// link is the Runner's end of the protocol, for one pod.
type link struct {
	key       string
	transport *http.Transport

	// These belong to whoever calls read.
	response *http.Response // nil between transfers
	log      io.Reader
	received int64
	sum      hash.Hash
	last     state // set with the log's end
}

func newLink(key string, dial func(context.Context) (net.Conn, error)) *link {
	return &link{key: key, sum: sha256.New(), transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		Protocols:   plainHTTP2(), DisableCompression: true,
		HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter, MaxReceiveBufferPerStream: window},
	}}
}

func (l *link) request(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://shard"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+l.key)
	response, err := l.transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxState)) // the status says enough
	return nil, fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(text)))
}

// order gives the pod its orders.
func (l *link) order(ctx context.Context, o orders) (now state, err error) {
	body, _ := json.Marshal(o) // it is all plain values
	response, err := l.request(ctx, http.MethodPost, "/orders", body)
	if err != nil {
		return now, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, maxState)).Decode(&now)
	return now, err
}

// read returns more of the log. After any error but its end, another call goes on from the same byte.
func (l *link) read(ctx context.Context, p []byte) (n int, err error) {
	if l.response == nil {
		//nolint:bodyclose // hangUp does
		if l.response, err = l.request(ctx, http.MethodGet, fmt.Sprint("/log?from=", l.received), nil); err != nil {
			return 0, err
		}
		if l.log, err = gzip.NewReader(l.response.Body); err != nil {
			l.hangUp()
			return 0, err
		}
	}
	n, err = l.log.Read(p)
	l.received += int64(n)
	l.sum.Write(p[:n])
	if err == nil {
		return n, nil
	}
	defer l.hangUp()
	switch {
	case !errors.Is(err, io.EOF):
		return n, err
	case json.Unmarshal([]byte(l.response.Trailer.Get(stateTrailer)), &l.last) != nil:
		return n, errors.New("the log's checksum did not come")
	case l.last.Sum != hex.EncodeToString(l.sum.Sum(nil)):
		return n, errCorrupt
	}
	return n, errWhole
}

// hangUp ends the transfer of the log, if there is one.
func (l *link) hangUp() {
	if l.response != nil {
		l.response.Body.Close()
		l.response = nil
	}
}
