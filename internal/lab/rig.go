package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// patience bounds every wait for a process to do as it was told.
const patience = 30 * time.Second

// rig is a proxy and its backends, running on ports of their own.
type rig struct {
	state    string // temporary; the processes' working folder and home
	log      workLog
	proxy    *proxy
	replicas map[string]*replica
	releases []func()
}

// openRig starts v1 and the proxy, and returns once the proxy serves it. Logs
// and configs go to the folder kept, if one is given.
func openRig(ctx context.Context, binary string, e *Experiment, s setup, kept string) (_ *rig, err error) {
	r := &rig{replicas: map[string]*replica{}}
	if r.state, err = tempDir(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	if kept == "" {
		kept = filepath.Join(r.state, "records")
	}
	r.log = workLog(filepath.Join(kept, "backend.log"))
	if err := errors.Join(os.MkdirAll(kept, 0o777), os.WriteFile(string(r.log), nil, 0o666)); err != nil {
		return nil, err
	}
	slots := e.slots(s)
	addrs, err := r.reserve(2 + len(slots))
	if err != nil {
		return nil, err
	}
	where := site{Addr: addrs[0], Admin: addrs[1], Dir: r.state, Replica: map[string]string{}}
	for i, name := range slots {
		where.Replica[name] = addrs[2+i]
		r.replicas[name] = &replica{name: name, addr: addrs[2+i], binary: binary, flags: s.Serve, log: r.log, dir: r.state}
	}
	r.proxy = &proxy{kind: e.proxy, parts: s.Config, site: where, records: kept}

	for _, name := range s.Replicas {
		// The first version has been up for long when a deploy comes.
		if err := r.replicas[name].start(ctx, "v1", []string{"--not-ready=0"}, false); err != nil {
			return nil, err
		}
	}
	if err := r.proxy.start(ctx, s.Replicas); err != nil {
		return nil, err
	}
	return r, r.proxy.see(ctx, "v1")
}

// tempDir makes a folder whose path holds for processes that work elsewhere.
func tempDir() (string, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "loadcheck-lab-")
}

func (r *rig) reserve(n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		addr, release, err := reservePort()
		if err != nil {
			return nil, fmt.Errorf("reserving a port: %w", err)
		}
		addrs[i], r.releases = addr, append(r.releases, release)
	}
	return addrs, nil
}

// intact reports a process that ended when no step had asked it to.
func (r *rig) intact() error {
	err := r.proxy.process.stillRunning()
	for _, replica := range r.replicas {
		err = errors.Join(err, replica.intact())
	}
	return err
}

func (r *rig) close() {
	for _, replica := range r.replicas {
		replica.close()
	}
	if r.proxy != nil {
		r.proxy.close()
	}
	for _, release := range r.releases {
		release()
	}
	os.RemoveAll(r.state)
}

// probe asks for /health on a new connection. Its status is zero if no answer
// came.
func probe(ctx context.Context, addr string) (status int, header http.Header) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/health", nil) // the address is ours
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return 0, nil
	}
	resp.Body.Close()
	return resp.StatusCode, resp.Header
}

// await polls until done says so or fails.
func await(ctx context.Context, what string, every time.Duration, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %s for %s", patience, what)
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
