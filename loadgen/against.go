package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/users"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/validate/history"
)

// Against is a live service that is the run's baseline. It is asked the same requests as the target at the same time,
// as far as they only read. The zero value is none.
type Against struct {
	// URL takes the place of Base in each request. Without a path or a query of its own, it keeps those of Base.
	URL string
	// Base is the URL under which the requests were written. If it is nil, it is the only request's URL, or else the
	// first request's origin.
	Base *url.URL
	// Label names the baseline, in place of URL.
	Label string
}

// errNotSafe keeps a request from a live service, whatever its templates and data have made of it.
var errNotSafe = errors.New("only GET, HEAD and GraphQL queries go to the URL of --against")

// hasBaseline reports whether the run is judged against the time before a deploy, or against a live service.
func (c *Config) hasBaseline() bool { return c.Criteria.JudgesDeploy() || c.Against.URL != "" }

// baseline is a compiled Against. It shares no connection, slot, cookie or captured value with the target.
type baseline struct {
	from, to *url.URL
	label    string
	routes   *routes
	users    *users.Pool // nil if the run has none
	mix      []*mixEntry // as the workload's, with nil for each entry that is not sent
}

// addBaseline comes after the mix.
func (w *workload) addBaseline() error {
	if w.Against.URL == "" {
		return nil
	}
	b, err := w.newBaseline()
	if err != nil {
		return fmt.Errorf("--against: %w", err)
	}
	w.baseline = b
	var left []string
	for i, entry := range w.mix {
		mirrored, err := w.mirrorEntry(entry, &w.Requests[i])
		if err != nil {
			return fmt.Errorf("--against: %w", err)
		}
		for _, step := range entry.steps[len(mirrored.steps):] {
			left = append(left, step.Class)
		}
		if len(mirrored.steps) == 0 {
			mirrored = nil
		}
		b.mix = append(b.mix, mirrored)
	}
	if !slices.ContainsFunc(b.mix, func(entry *mixEntry) bool { return entry != nil }) {
		return errors.New("--against has nothing to compare: its URL is live, so it gets only the target's " +
			"GET, HEAD and GraphQL queries, and none that follows a write")
	}
	w.warnOfBaseline(slices.Compact(slices.Sorted(slices.Values(left))))
	return nil
}

func (w *workload) newBaseline() (*baseline, error) {
	to, err := parseURL(w.Against.URL)
	switch {
	case err != nil:
		return nil, err
	case w.Criteria.Awaited:
		return nil, errors.New("it cannot go with waiting for a deploy, whose baseline is the time before that deploy")
	case w.Criteria.Deploy:
		return nil, errors.New("it cannot go with --deploy, whose baseline is the time before the deploy: " +
			"compare the candidate first, and check the deploy in a run of its own")
	case w.Criteria.ExpectChange:
		return nil, errors.New("it cannot go with --expect-change, since nothing is deployed: " +
			"--expect-version checks which version the candidate is")
	case len(w.Users.Login) > 0:
		return nil, errors.New("it cannot go with a login, which would write to the live service: " +
			"send a token or a cookie that both sides accept, with -H")
	}
	w.secrets.AddURL(to)
	b := &baseline{from: w.baseOfRequests(), to: to}
	network := w.Network.forBaseline(b.from)
	sameOrigin := source.SameOrigin(b.from, to)
	if to.Path == "" || to.Path == "/" && !sameOrigin {
		to.Path, to.RawPath = b.from.Path, b.from.RawPath
	}
	sameWay := w.Network.UnixSocket == "" && len(network.Resolve) == len(w.Network.Resolve)
	if target := wire.TargetOf(b.from); sameOrigin && sameWay && trimSlash(b.target(target)) == trimSlash(target) {
		return nil, errors.New("it is the target's own URL: the target is the candidate, and --against is the live " +
			"service. If both have one name, send the target to the candidate's address with --resolve")
	}
	b.label = cmp.Or(w.Against.Label, to.Scheme+"://"+to.Host+to.EscapedPath())
	b.routes = newRoutes(network, w.pauses)
	if w.users != nil {
		b.users = users.NewPool(w.userLoad.Users, w.Shard, nil, 0) // with no login to take, it needs no Start
	}
	return b, nil
}

func trimSlash(path string) string { return strings.TrimSuffix(path, "/") }

func (w *workload) baseOfRequests() *url.URL {
	base := *cmp.Or(w.Against.Base, w.firstURL())
	if w.Against.Base == nil && (len(w.mix) != 1 || len(w.mix[0].steps) > 1) {
		base = url.URL{Scheme: base.Scheme, Host: base.Host}
	}
	return &base
}

// forBaseline leaves out the socket and the addresses that lead to the target, or both sides would be the target.
func (n Network) forBaseline(target *url.URL) Network {
	address := strings.ToLower(hostPort(target))
	if len(n.Resolve[address]) == 0 {
		address = "*" + address[strings.LastIndexByte(address, ':'):]
	}
	n.Resolve, n.UnixSocket = maps.Clone(n.Resolve), ""
	delete(n.Resolve, address)
	return n
}

// target maps a path and query of the target to the baseline's.
func (b *baseline) target(target string) string {
	path, query, _ := strings.Cut(target, "?")
	if path == cmp.Or(b.from.EscapedPath(), "/") {
		path = cmp.Or(b.to.EscapedPath(), "/")
	} else if rest, isUnder := cutPath(path, b.from); isUnder {
		path = trimSlash(b.to.EscapedPath()) + rest
	}
	if _, own, _ := strings.Cut(wire.TargetOf(b.to), "?"); own != "" {
		if rest, isUnder := strings.CutPrefix(query+"&", b.from.RawQuery+"&"); isUnder {
			query = strings.TrimSuffix(rest, "&")
		}
		query = strings.TrimSuffix(own+"&"+query, "&")
	}
	if query == "" && !strings.HasSuffix(target, "?") {
		return path
	}
	return path + "?" + query
}

// cutPath returns what a path has beyond that of a URL, if it is under it.
func cutPath(path string, base *url.URL) (rest string, isUnder bool) {
	rest, isUnder = strings.CutPrefix(path, trimSlash(base.EscapedPath()))
	return rest, isUnder && strings.HasPrefix(rest, "/")
}

// checkRedirect refuses a hop from one side to the other, where a service would be compared with itself.
func (b *baseline) checkRedirect(hop *source.Request) error {
	own, other, name := b.from, b.to, "--against"
	if hop.Baseline {
		own, other, name = b.to, b.from, "the target"
	}
	path := hop.URL().EscapedPath() + "/"
	_, isOthers := cutPath(path, other)
	_, isOwn := cutPath(path, own)
	if source.SameOrigin(hop.Origin, other) && (hop.OtherOrigin || isOthers && !isOwn) {
		return fmt.Errorf("that is %s, which would be compared with itself", name)
	}
	return nil
}

// mirrorEntry returns an entry as the baseline gets it: with its steps up to the first that may not go there.
func (w *workload) mirrorEntry(entry *mixEntry, written *Request) (*mixEntry, error) {
	b := w.baseline
	mirrored := &mixEntry{inSession: entry.inSession, awaited: entry.awaited}
	for i, step := range entry.steps {
		isWrite := written.Verify != nil || len(written.Steps) > 0 && written.Steps[i].Verify != nil
		if isWrite || !source.SameOrigin(step.Origin, b.from) || !step.OnlyReads() {
			break
		}
		step.Request = b.mirror(step.Request, i > 0)
		step.Hooks = nil
		if entry.inSession {
			step.Hooks = []users.Hook{users.KeepCookies, users.CaptureValues}
		}
		x, err := w.newExchange(&step.Request, scheduled) // which sets its Destination
		if err != nil {
			return nil, err
		}
		mirrored.steps, mirrored.fixed = append(mirrored.steps, step), x.Request
	}
	return mirrored, nil
}

// mirror sends a request to the baseline. One that follows another may be for a link that the baseline gave.
func (b *baseline) mirror(request source.Request, follows bool) source.Request {
	request.Origin = &url.URL{Scheme: b.to.Scheme, User: cmp.Or(b.to.User, request.Origin.User), Host: b.to.Host}
	request.Baseline, request.Destination = true, nil
	request.Target = b.target(request.Target)
	if vary := request.Vary; vary != nil {
		linksLookMapped := follows && len(b.to.Path) > len(b.from.Path)
		request.Vary = func(turn Turn) Variation {
			v := vary(turn)
			if _, isMapped := cutPath(v.Target, b.to); v.Target != "" && (!linksLookMapped || !isMapped) {
				v.Target = b.target(v.Target)
			}
			return v
		}
	}
	return request
}

func (w *workload) warnOfBaseline(classesLeft []string) {
	const mostNamed = 5
	if more := len(classesLeft) - mostNamed; more > 0 {
		classesLeft = append(classesLeft[:mostNamed], human.Count(more)+" more")
	}
	if len(classesLeft) > 0 {
		w.Warnings = append(w.Warnings, "only the target gets "+human.List(classesLeft)+
			": --against is live, so it gets no write, nothing that follows one, and nothing for another host")
	}
	name := w.baseline.to.Hostname()
	host := w.firstRequest().Header.Get("Host")
	if _, notIP := netip.ParseAddr(name); notIP != nil && host != "" && (&url.URL{Host: host}).Hostname() != name {
		w.Warnings = append(w.Warnings, "the Host header goes to --against too, so a proxy that both sides share "+
			"would have one service answer both: put the name in the target's URL instead, and use --resolve")
	}
}

// markAnswer gives the history what the baseline answered. Who answered stays out of it.
func (l *lane) markAnswer(r *history.Record) {
	// A run with Once is too small to compare, and its transcript shows both sides.
	if load := (history.Load{RPS: l.cfg.peakRPS()}); l.cfg.Once || !load.KeepsBaseline(r.Seq) {
		return
	}
	l.Mark(history.Mark{Event: &history.BaselineAnswer{
		Seq: r.Seq, Step: r.Step, Class: r.Class, Warmup: r.Warmup,
		Due: history.Micros(r.Due), Lag: history.Micros(r.Lag), Latency: history.Micros(r.Latency),
		Outcome: r.Outcome, Reason: r.Reason, Detail: r.Detail, Status: r.Status, Mode: r.Mode,
	}})
}
