package loadgen

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"net/http"
	"net/netip"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/loadcheck/loadcheck/internal/buildinfo"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// A closed connection can hold its port for a minute, and Linux has this many
// ports for each remote address unless it is told otherwise.
const (
	ephemeralPorts = 28_232
	portHeldFor    = time.Minute
)

// describe opens the run's history.
func (w *workload) describe(origin time.Time) history.Start {
	start := history.Start{
		RunID:    cmp.Or(w.RunID, uuid.NewString()),
		Time:     origin.UTC().Truncate(time.Microsecond),
		Tool:     buildinfo.Version(),
		Shard:    w.Shard,
		Criteria: w.criteria(),
		Warnings: w.warnings(),
		Load: history.Load{
			Target:         cmp.Or(w.Label, w.target()),
			Demo:           w.Demo,
			RPS:            w.peakRPS(),
			Shape:          w.shape(),
			Duration:       w.Duration,
			Warmup:         w.Warmup,
			Classes:        w.classes,
			Users:          w.userLoad,
			Streams:        w.streams,
			VersionURL:     w.versionLabel,
			Seed:           w.Seed,
			Concurrency:    w.Concurrency,
			MaxLag:         w.MaxLag,
			Timeout:        w.Timeout,
			IdleTimeout:    w.IdleTimeout,
			Conn:           w.Conn,
			Stale:          w.Stale,
			HTTP2:          w.Network.HTTP2,
			AttemptsHeader: w.Rules.AttemptsHeader,
			NoInstanceID:   w.Rules.InstanceHeader == "" && w.Rules.InstanceField == "",
			Shapes:         w.samplesShapes(),
			Digest:         w.digest(),
		},
	}
	start.Load.VersionSource, start.Load.InstanceSource = namedSources(w.Rules)
	if w.baseline != nil && !w.Once {
		start.Load.Against = w.baseline.label
	}
	if len(w.mix) == 0 {
		start.Load.RPS, start.Load.Shape = 0, ""
	}
	return start
}

// Outline describes a valid load as its history would, for a run that sends none of it.
func (c Config) Outline() history.Load {
	w, err := compile(c, newRedactor(&c))
	if err != nil {
		return history.Load{}
	}
	load := w.describe(time.Time{}).Load
	load.Classes, load.Users, load.Streams = nil, nil, nil
	return load
}

// criteria returns the run's, with no credentials.
func (w *workload) criteria() history.Criteria {
	criteria := w.Criteria
	criteria.Follows = nil
	for _, command := range w.Criteria.Follows {
		criteria.Follows = append(criteria.Follows, w.secrets.Redact(command))
	}
	return criteria
}

// namedSources returns the flags by which the user said where the version and the instance are.
// A default that is typed out says nothing.
func namedSources(rules validate.Rules) (version, instance string) {
	defaults := validate.DefaultRules()
	isNamed := func(name, usual string) bool { return name != "" && !strings.EqualFold(name, usual) }
	switch {
	case rules.VersionRegex != "":
		version = "--version-regex"
	case isNamed(rules.VersionHeader, defaults.VersionHeader):
		version = "--version-header"
	case isNamed(rules.VersionField, defaults.VersionField):
		version = "--version-field"
	}
	switch {
	case rules.InstanceField != "":
		instance = "--instance-field"
	case isNamed(rules.InstanceHeader, defaults.InstanceHeader):
		instance = "--instance-header"
	}
	return version, instance
}

// firstURL returns the URL of the first request, or an empty URL.
func (w *workload) firstURL() *url.URL {
	if len(w.Requests) == 0 {
		return &url.URL{}
	}
	u, _ := url.Parse(w.firstRequest().URL) // it has been compiled
	if to := w.mix[0].steps[0].Destination; to != nil {
		u.Host = to.Authority
	}
	return u
}

// target names where the load goes, without credentials.
func (w *workload) target() string {
	switch first := w.firstURL(); {
	case len(w.mix) == 0:
		return w.streams[0].URL
	case len(w.mix) == 1:
		return first.Scheme + "://" + first.Host + first.EscapedPath()
	default:
		return first.Scheme + "://" + first.Host
	}
}

// digest takes the number of expectations but not their values, nor any path,
// header or body: a short secret can be guessed from its hash.
func (w *workload) digest() string {
	sum := fnv.New32a()
	r := w.Rules
	// Shards merge only if their digests are equal, whichever release wrote them.
	// So this line never changes, and a newer rule adds to the sum only when used.
	fmt.Fprintf(sum, "{%s %s %s %s %s %s %d %s %s}\n", r.IDHeader, r.IDField, r.VersionHeader, r.VersionField,
		r.InstanceHeader, r.AttemptsHeader, r.AttemptsBase, r.Require, r.Skip)
	if r.VersionRegex != "" || r.InstanceField != "" {
		fmt.Fprintln(sum, r.VersionRegex != "", r.InstanceField)
	}
	for i, request := range w.Requests {
		var classes []string
		for _, step := range w.mix[i].steps {
			classes = append(classes, step.Class)
		}
		e := &request.Expect
		fmt.Fprintln(sum, strings.Join(classes, " "), cmp.Or(request.Method, http.MethodGet), e.Status,
			len(e.Headers), len(e.Contains), len(e.Matches), len(e.JSON), e.MinSize, e.MaxSize != nil, e.SHA256 != nil)
		if slices.ContainsFunc(w.mix[i].steps, func(step users.Step) bool { return step.FollowRedirects }) {
			fmt.Fprintln(sum, "redirects")
		}
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}

func (w *workload) shape() string {
	var parts []string
	for _, stage := range w.Stages {
		from, to := human.Number(stage.From), human.Number(stage.To)
		length := human.Duration(stage.Duration)
		if stage.From == stage.To {
			parts = append(parts, fmt.Sprintf("%s/s for %s", to, length))
		} else {
			parts = append(parts, fmt.Sprintf("%s to %s/s over %s", from, to, length))
		}
	}
	if w.Poisson {
		parts = append(parts, "Poisson arrivals")
	}
	return strings.Join(parts, ", ")
}

func (w *workload) warnings() []string {
	warnings := slices.Clone(w.Warnings)
	if rate := w.freshRate(); rate*min(cmp.Or(w.Duration, portHeldFor), portHeldFor).Seconds() > ephemeralPorts {
		warnings = append(warnings, fmt.Sprintf(
			"%s new connections a second may use up this machine's ports (about %d a second per address); "+
				"requests without a port are unsent. Lower the rate, or spread it over machines with --shard",
			human.Number(rate), ephemeralPorts/int(portHeldFor.Seconds())))
	}
	if slices.ContainsFunc(w.Requests, func(r Request) bool { return len(r.Header.Values(w.Rules.IDHeader)) > 0 }) {
		warnings = append(warnings, fmt.Sprintf(
			"the given %s header is replaced by each request's own id; name another with --id-header to keep it",
			w.Rules.IDHeader))
	}
	return warnings
}

// freshRate is how many connections a second the run opens on purpose to each
// remote address. Linux reuses loopback ports at once.
func (w *workload) freshRate() float64 {
	host := w.firstURL().Hostname()
	ip, _ := netip.ParseAddr(host)
	isLoopback := host == "localhost" || ip.IsLoopback()
	if w.Conn == history.Reuse || w.Network.UnixSocket != "" || runtime.GOOS == "linux" && isLoopback {
		return 0
	}
	rate := w.shardRPS() / float64(max(w.routes.count(), 1))
	switch w.Conn {
	case history.Auto:
		return min(rate/2, maxAutoFresh)
	case history.Both:
		return rate / 2
	default:
		return rate
	}
}
