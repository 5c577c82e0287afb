package workload

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/workload/parse"
	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// Option is a flag, and in most cases a key of a scenario file.
type Option struct {
	Name  string // "header,H" has a short form
	Usage string // a `QUOTED` word names the value
	Value *parse.Value
}

func (o Option) key() string {
	long, _, _ := strings.Cut(o.Name, ",")
	return long
}

// Group is options that belong together.
type Group struct {
	Title   string
	Options []Option
	// Judges says that the options are gates, which the demo backend must not
	// pass in a real service's place.
	Judges bool
}

// Flags returns the options. Those that are set override a scenario's.
func (s *Settings) Flags() []Group {
	groups := []Group{
		{Title: "Load", Options: s.loadOptions()},
		{Title: "Requests", Options: s.requestOptions()},
		{Title: "Connections", Options: s.connectionOptions()},
		{Title: "Checks", Options: slices.Concat(expectOptions(&s.override.expect), s.ruleOptions())},
		{Title: "Gates", Options: s.gateOptions(), Judges: true},
		{Title: "Deploys", Options: s.deployOptions(), Judges: true},
		{Title: "Shards", Options: s.shardOptions()},
	}
	for _, group := range groups {
		for _, o := range group.Options {
			read := o.Value.Read
			o.Value.Read = func(text string) error {
				s.given[o.key()] = byFlag
				return read(text)
			}
		}
	}
	return groups
}

// keys returns the options that a scenario file can set by their names.
func (s *Settings) keys() []Option {
	return slices.Concat(s.loadOptions(), s.connectionOptions(), s.ruleOptions(), s.gateOptions(), s.deployOptions())
}

func (s *Settings) loadOptions() []Option {
	load := &s.Load
	return []Option{
		{"rps", "send `N` requests a second, whatever the server does; fractions allowed", parse.One(&load.RPS, positive(parse.Number))},
		{"dur", "send for this `TIME`; a bare number is seconds", parse.One(&load.Duration, positive(parse.Duration))},
		{"ramp", "rise from 0 to --rps over the first `TIME`", parse.One(&s.ramp, parse.Duration)},
		{"stages", "a `LIST` of times, each with a rate or a linear change: 30s:0-100,2m:100", stagesValue(&load.Stages)},
		{"poisson", "space requests at random, at the same mean rate", parse.Toggle(&load.Poisson)},
		{"warmup", "check the first `TIME` of the run, but keep it out of latency figures", parse.One(&load.Warmup, parse.Duration)},
		{"seed", "`N` fixes the order of the mix, the arrivals and random values", parse.One(&load.Seed, parse.Whole[uint64])},
		{"concurrency", "at most `N` requests in flight", parse.One(&load.Concurrency, positive(parse.Whole[int]))},
		{"max-lag", "a request not started this `TIME` after it was due is unsent", parse.One(&load.MaxLag, positive(parse.Duration))},
		{"timeout", "the `TIME` allowed from a request's start to its last byte", parse.One(&load.Timeout, positive(parse.Duration))},
		{"wait-ready", "before the run, wait up to this `TIME` for an ok response", parse.One(&s.WaitReady, parse.Duration)},
	}
}

func (s *Settings) requestOptions() []Option {
	method := parse.One(&s.override.method, parseMethod)
	method.Choices = methods()
	return []Option{
		{"mix", "a `LIST` of classes with weights: fast:90,slow:10 or home=/:9,buy=/cart:1", parse.One(&s.mix, parse.Text)},
		{"request,X", "the `METHOD`: GET, or POST with --body", method},
		{"header,H", "a `HEADER` as 'Name: value', or @FILE of them; repeatable", &parse.Value{Read: s.addHeader, Repeats: true}},
		{"body", "the body: `TEXT`, or @FILE", &parse.Value{Read: s.setBody}},
		{"scenario", "read settings and requests from a YAML `FILE`; flags override it", parse.One(&s.scenario, parse.Path).AsFile()},
		{"targets", "read requests from a `FILE` in either of vegeta's formats", parse.One(&s.targets, parse.Path).AsFile()},
	}
}

func (s *Settings) connectionOptions() []Option {
	load, network := &s.Load, &s.Load.Network
	return []Option{
		{"conn", "the connection `MODE`: reuse, fresh, or both (half each, reported apart)", parse.Typed(&load.Conn, "reuse", "fresh", "both")},
		{"stale", "the `MODE` on a pooled connection that the server closed unannounced: fail or redial", parse.Typed(&load.Stale, "fail", "redial")},
		{"idle-timeout", "close connections that have been idle for this `TIME`", parse.One(&load.IdleTimeout, positive(parse.Duration))},
		{"http2", "speak only HTTP/2; on http:// by prior knowledge", parse.Toggle(&network.HTTP2)},
		{"cacert", "trust only the certificates in this PEM `FILE`", s.pemValue("cacert", &s.tls.ca)},
		{"insecure,k", "do not verify the server's certificate", parse.Toggle(&s.tls.insecure)},
		{"cert", "a client certificate's PEM `FILE`", s.pemValue("cert", &s.tls.cert)},
		{"key", "its private key's PEM `FILE`, unless --cert holds the key too", s.pemValue("key", &s.tls.key)},
		{"resolve", "connect to `HOST:PORT:IP`[,IP...] without asking DNS; repeatable", resolveValue(&network.Resolve)},
		{"unix-socket", "connect through the socket at this `PATH`", parse.One(&network.UnixSocket, parse.Path).AsFile()},
		{"proxy", "a forward proxy's `URL`: http, https, socks5 or socks5h", parse.One(&network.Proxy, parseProxy)},
	}
}

func (s *Settings) ruleOptions() []Option {
	rules := &s.Load.Rules
	return []Option{
		{"id-header", "the header `NAME` that carries each request's id; a response that has it must agree", nameValue(&rules.IDHeader)},
		{"id-field", "the JSON field `PATH` that must echo the id if present", nameValue(&rules.IDField)},
		{"version-header", "the header `NAME` that holds the service's version", nameValue(&rules.VersionHeader)},
		{"version-field", "the JSON field `PATH` that must agree with it if present", nameValue(&rules.VersionField)},
		{"require", "a `LIST` of id,version: fail a response that lacks them", checksValue(&rules.Require, "id", "version")},
		{"skip", "a `LIST` of id,version,json: turn these checks off", checksValue(&rules.Skip, "id", "version", "json")},
	}
}

func (s *Settings) gateOptions() []Option {
	return append(AssertOptions(&s.Load.Criteria),
		Option{"fail-fast", "end the load as soon as a gate is broken for good", parse.Toggle(&s.FailFast)})
}

// AssertOptions returns the gates that a saved run can be given too.
func AssertOptions(c *history.Criteria) []Option {
	return []Option{
		{"assert", "a `GATE` such as 'errors<0.1%' or 'slow.p99<3.5s'; repeatable. Without one, any error fails the run", parse.Many(&c.Asserts, parse.Text)},
	}
}

// AnalysisOptions returns the deploy settings that a saved run can be given too.
func AnalysisOptions(c *history.Criteria) []Option {
	return []Option{
		{"expect-version", "fail unless the run ends on this `VERSION` alone", parse.One(&c.ExpectVersion, parse.Text)},
		{"stable-for", "fail unless the last `TIME` has no error and no new instance; 15s with --deploy and no --dur", parse.One(&c.StableFor, parse.Duration)},
		{"backend-log", "find requests that ran twice by their ids in this `FILE`; repeatable", parse.Many(&c.BackendLogs, parse.Path).AsFile()},
		{"backend-log-match", "count only the log lines that hold this `TEXT`; repeatable", parse.Many(&c.BackendLogMatches, parse.Text)},
	}
}

func (s *Settings) deployOptions() []Option {
	deploy, rules := &s.Deploy, &s.Load.Rules
	return slices.Concat([]Option{
		{"deploy", "run this shell `COMMAND` under load; without --dur, go on until the service has settled", parse.One(&deploy.Command, parse.Text)},
		{"deploy-at", "start it at this `TIME` into the run", parse.One(&deploy.At, parse.Duration)},
		{"deploy-timeout", "end it if it runs longer than this `TIME`", parse.One(&deploy.Timeout, positive(parse.Duration))},
		{"settle-timeout", "give up this `TIME` after it ended; three times --stable-for unless given", parse.One(&deploy.SettleTimeout, positive(parse.Duration))},
	}, AnalysisOptions(&s.Load.Criteria), []Option{
		{"instance-header", "the header `NAME` whose value changes when a replica restarts", nameValue(&rules.InstanceHeader)},
		{"attempts-header", "the header `NAME` in which the proxy lists its upstreams or counts its retries", parse.One(&rules.AttemptsHeader, parse.Text)},
		{"attempts-base", "the count `N` that means no retry; 0 unless given", parse.One(&rules.AttemptsBase, parse.Whole[int])},
	})
}

func (s *Settings) shardOptions() []Option {
	return []Option{
		{"shard", "send only part `I/N` of the schedule, counting from 0; --rps is the total", parse.One(&s.Load.Shard, parseShard)},
		{"start-at", "begin at this RFC 3339 `INSTANT`, such as 2030-01-02T15:04:05Z", parse.One(&s.Load.StartAt, parseInstant)},
		{"run-id", "the `ID` that the shards of one run share", parse.One(&s.Load.RunID, parse.Text)},
	}
}

func positive[N int | float64 | time.Duration](read func(string) (N, error)) func(string) (N, error) {
	return func(text string) (N, error) {
		n, err := read(text)
		if err == nil && n == 0 {
			err = errors.New("it must be more than zero")
		}
		return n, err
	}
}

// nameValue may be empty, for a service that has no such header or field.
func nameValue(p *string) *parse.Value {
	return parse.One(p, func(text string) (string, error) { return strings.TrimSpace(text), nil })
}

func checksValue(p *validate.Checks, choices ...string) *parse.Value {
	return &parse.Value{Repeats: true, Choices: choices, Read: func(text string) error {
		var more validate.Checks
		if err := more.UnmarshalText([]byte(text)); err != nil {
			return fmt.Errorf("%q is not a list of %s", text, strings.Join(choices, ","))
		}
		*p |= more
		return nil
	}}
}

func parseShard(text string) (history.Shard, error) {
	i, n, _ := strings.Cut(text, "/")
	index, indexErr := parse.Whole[int](i)
	count, countErr := parse.Whole[int](n)
	if indexErr != nil || countErr != nil || index >= count {
		return history.Shard{}, fmt.Errorf("%q is not a shard: those of four are 0/4, 1/4, 2/4 and 3/4", text)
	}
	return history.Shard{Index: index, Count: count}, nil
}

func parseInstant(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, strings.TrimSpace(text))
	if err != nil {
		return t, fmt.Errorf("%q is not an RFC 3339 time such as 2030-01-02T15:04:05Z", text)
	}
	return t, nil
}
