// Package nginx runs a real one-worker nginx on loopback, for tests and the
// benchmark. It answers / with JSON that every standard check applies to, and
// /big with 1 MiB.
package nginx

import (
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"text/template"
	"time"

	"github.com/loadcheck/loadcheck/internal/port"
)

//go:embed nginx.conf
var config string

// Server is a running nginx.
type Server struct {
	HTTP, HTTPS, H2, H2C string // the host:port for each protocol
	Cert                 string // the file of its self-signed certificate
	KeepAliveRequests    int

	dir   string
	cmd   *exec.Cmd
	asked int64 // our own requests for the count
}

// Start starts nginx, through the wrapper command if one is given. It closes
// each connection after keepAliveRequests.
func Start(keepAliveRequests int, wrapper ...string) (*Server, error) {
	s := &Server{KeepAliveRequests: keepAliveRequests}
	for _, address := range []*string{&s.HTTP, &s.HTTPS, &s.H2, &s.H2C} {
		reserved, release, err := port.Reserve()
		if err != nil {
			return nil, err
		}
		defer release()
		*address = reserved
	}
	dir, err := os.MkdirTemp("", "loadcheck-nginx-")
	if err != nil {
		return nil, err
	}
	s.dir, s.Cert = dir, filepath.Join(dir, "cert.pem")
	if err = s.writeFiles(); err == nil {
		command := append(wrapper, "nginx", "-e", "stderr", "-p", dir, "-c", "nginx.conf")
		s.cmd = exec.Command(command[0], command[1:]...)
		s.cmd.Stderr = os.Stderr
		err = s.cmd.Start()
	}
	if err != nil {
		os.RemoveAll(dir)
		return nil, err
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if _, err = s.Requests(); err == nil {
			return s, nil
		}
		if time.Now().After(deadline) {
			s.Stop()
			return nil, fmt.Errorf("nginx did not start: %w", err)
		}
	}
}

func (s *Server) writeFiles() error {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, keyErr := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	cert := append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	var conf strings.Builder
	return errors.Join(keyErr,
		template.Must(template.New("").Parse(config)).Execute(&conf, s),
		os.Chmod(s.dir, 0o755), // under root, the worker is another user
		os.WriteFile(filepath.Join(s.dir, "nginx.conf"), []byte(conf.String()), 0o600),
		os.WriteFile(s.Cert, cert, 0o600),
		os.WriteFile(filepath.Join(s.dir, "big"), make([]byte, 1<<20), 0o644))
}

// Requests returns nginx's own count of requests, less those that asked for it.
func (s *Server) Requests() (int64, error) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get("http://" + s.HTTP + "/count")
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	s.asked++
	text, err := io.ReadAll(resp.Body)
	// Active connections: N server accepts handled requests N N N …
	words := strings.Fields(string(text))
	if err != nil || len(words) < 10 {
		return 0, fmt.Errorf("nginx's status is %q", text)
	}
	count, err := strconv.ParseInt(words[9], 10, 64)
	return count - s.asked, err
}

// Reload makes nginx replace its worker.
func (s *Server) Reload() error { return s.cmd.Process.Signal(syscall.SIGHUP) }

// Stop ends nginx and removes its files.
func (s *Server) Stop() {
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	_ = s.cmd.Wait()
	os.RemoveAll(s.dir)
}
