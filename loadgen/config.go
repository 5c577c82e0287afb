package loadgen

import (
	"crypto/tls"
	"net/url"
	"time"

	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Config is one run's load. Start from DefaultConfig.
type Config struct {
	Requests []Request
	Rules    validate.Rules

	// RPS is the rate in requests per second, and Duration how long requests
	// keep coming due. With a zero Duration, a Source must stop the run.
	RPS      float64
	Duration time.Duration
	// Stages come first and RPS holds after them. Duration still ends the run.
	Stages []Stage
	// Poisson spaces requests at random, at the same mean rate.
	Poisson bool
	// Warmup is the first part of the run, which latency figures leave out.
	Warmup time.Duration
	// Once takes the place of the schedule. One user logs in, each request is sent
	// one time and in order, and one stream of each kind is held for Duration.
	Once bool
	// Seed fixes the order of the mix and the Poisson arrivals.
	Seed uint64

	Concurrency int           // most requests in flight
	MaxLag      time.Duration // a request not started this long after it was due is unsent
	Timeout     time.Duration // from a request's start to its last byte
	IdleTimeout time.Duration // pooled connections idle this long are closed
	Conn        history.ConnMode
	Stale       history.StaleMode
	Network     Network

	// Users send the requests, each with its own cookies and login.
	Users Users
	// AssetOrigins may be asked for a page's assets, besides the page's own
	// origin: "https://cdn.example.com".
	AssetOrigins []string

	// Streams are connections that are held open beside the requests, or alone.
	Streams []Stream
	// ProtoFiles define the messages of grpc:// and grpcs:// URLs. Without them
	// the server is asked, by reflection.
	ProtoFiles []string

	// VersionURL, if set, is polled beside the load, and only its answers say
	// which version is live. It is a URL, or a path on the first request's origin.
	// Polls have that request's headers, but for those about its body.
	VersionURL string

	// Against, if set, is a live service with which the target is compared.
	Against Against

	Shard   history.Shard
	StartAt time.Time // when request 0 is due; zero is at once
	RunID   string    // made up if empty

	// These are passed on in the history's start.
	Criteria history.Criteria
	Warnings []string
	Demo     bool   // the target is the built-in backend
	Label    string // names the target, in place of the first URL

	// Secrets are redacted wherever a server or a mark repeats them, as are the
	// credentials in the requests' URLs, headers and bodies.
	Secrets []string

	// Sources start after the built-in ones. Criteria.Deploy needs one whose
	// Control runs the deploy.
	Sources []Source
	// Transcript, if set, gets every request and its whole response.
	Transcript *Transcript
	// Abort, once closed, ends an interrupted run's wait for requests in flight.
	Abort <-chan struct{}
}

// DefaultConfig returns the command line's defaults, with no requests.
func DefaultConfig() Config {
	return Config{
		Rules: validate.DefaultRules(),
		RPS:   20, Duration: time.Minute, Seed: 1,
		Concurrency: 1024, MaxLag: time.Second,
		Timeout: 30 * time.Second, IdleTimeout: 1500 * time.Millisecond,
		Conn: history.Auto, Stale: history.StaleFail,
	}
}

// Stage is a part of the run in which the rate moves linearly between two
// values, in requests per second.
type Stage struct {
	From, To float64
	Duration time.Duration
}

// Network says how connections are made.
type Network struct {
	// HTTP2 speaks HTTP/2 only: by ALPN on https, by prior knowledge on http.
	HTTP2 bool
	TLS   *tls.Config
	// Resolve maps a URL's lower-case "host:port" to IP addresses, instead of
	// asking DNS. New connections take turns among them. The host may be "*".
	Resolve    map[string][]string
	UnixSocket string
	// Proxy is a forward proxy: http, https, socks5 or socks5h.
	Proxy *url.URL
}
