package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"time"
)

// stepTimeout bounds every wait for a process to do as it was told.
const stepTimeout = 30 * time.Second

// answer is a response to a probe. Its status is zero if none came.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// shows reports whether the answer names a version: in the demo backend's
// header if it has that, or else as a word in its body.
func (a answer) shows(version string) bool {
	if named := a.header.Get("X-App-Version"); named != "" {
		return named == version
	}
	return regexp.MustCompile(`\b` + regexp.QuoteMeta(version) + `\b`).Match(a.body)
}

// probe asks for /health on a new connection.
func probe(ctx context.Context, addr string) answer {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/health", nil) // the address is ours
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return answer{}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxFileSize)) // a part may be enough
	return answer{status: resp.StatusCode, header: resp.Header, body: body}
}

func acceptsConnections(addr string) bool {
	conn, err := net.DialTimeout("tcp", addr, 5*time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// await polls until done says so or fails.
func await(ctx context.Context, what string, every time.Duration, done func() (bool, error)) error {
	deadline := time.Now().Add(stepTimeout)
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %s for %s", stepTimeout, what)
		}
		if err := sleep(ctx, every); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
