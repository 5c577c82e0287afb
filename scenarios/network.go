package scenarios

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

// parseProxy has curl's defaults: http, and port 1080 (443 for https).
func parseProxy(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !request.HasScheme(text) {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Port() != "" && !request.IsPort(u.Port()) {
		return nil, errors.New("write the proxy as [SCHEME://][USER:PASSWORD@]HOST[:PORT]")
	}
	if !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
		return nil, fmt.Errorf("the proxy's scheme is %s: it must be http, https, socks5 or socks5h", u.Scheme)
	}
	port := "1080"
	if u.Scheme == "https" {
		port = "443"
	}
	u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return u, nil
}

func resolveValue(p *map[string][]string) *option.Value {
	return &option.Value{Repeats: true, Set: func(text string) error {
		m := regexp.MustCompile(`^\+?(\[[^]]+\]|[^:]+):(\d+):(.+)$`).FindStringSubmatch(strings.TrimSpace(text))
		if m == nil || !request.IsPort(m[2]) {
			return fmt.Errorf("%q is not HOST:PORT:IP, such as example.com:443:127.0.0.1", text)
		}
		if *p == nil {
			*p = map[string][]string{}
		}
		key := strings.ToLower(m[1]) + ":" + m[2]
		for address := range strings.SplitSeq(m[3], ",") {
			ip, err := netip.ParseAddr(strings.Trim(address, "[] "))
			if err != nil {
				return fmt.Errorf("%q is not an IP address", address)
			}
			(*p)[key] = append((*p)[key], ip.String())
		}
		return nil
	}}
}

// tlsFiles holds the PEM text of the TLS options.
type tlsFiles struct {
	ca, cert, key []byte
	insecure      bool
}

func (f *tlsFiles) options(reader *files.Reader) []*option.Option {
	key := pemOption(reader, &f.key, "key", "its private key's PEM `FILE`, unless --cert holds the key too")
	key.Needs = "cert"
	return []*option.Option{
		{
			Name: "insecure", Short: "k", Value: option.Toggle(&f.insecure),
			Usage: "do not verify the server's certificate",
		},
		pemOption(reader, &f.ca, "cacert", "trust only the certificates in this PEM `FILE`"),
		pemOption(reader, &f.cert, "cert", "a client certificate's PEM `FILE`"),
		key,
	}
}

func pemOption(reader *files.Reader, p *[]byte, name, usage string) *option.Option {
	o := &option.Option{Name: name, Usage: usage, Variables: option.Verbatim}
	o.Value = &option.Value{File: true, Set: func(path string) (err error) {
		if _, err := parse.Path(path); err != nil {
			return err
		}
		*p, err = reader.Text(o.FlagName(), path, files.MaxSettings)
		return err
	}}
	return o
}

func (f *tlsFiles) config() (*tls.Config, error) {
	if f.ca == nil && f.cert == nil && !f.insecure {
		return nil, nil
	}
	config := &tls.Config{InsecureSkipVerify: f.insecure}
	if f.ca != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(f.ca) {
			return nil, errors.New("--cacert: the file holds no PEM certificate")
		}
	}
	if f.cert != nil {
		key := f.key
		if key == nil {
			key = f.cert
		}
		pair, err := tls.X509KeyPair(f.cert, key)
		if err != nil {
			return nil, fmt.Errorf("--cert and --key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
