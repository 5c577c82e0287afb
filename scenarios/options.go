package scenarios

import (
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/loadgen/kube"
	"github.com/loadcheck/loadcheck/scenarios/internal/scenario"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

// newTable returns the options that set s, in the order of the help. A new
// setting is one entry in one of the lists below.
func newTable(s *Settings) option.Table {
	plan := &s.plan
	load := &plan.Load
	expectations := option.NotKeys("write it under expect", scenario.ExpectOptions(&s.requests.expect))
	shards := option.NotKeys("it differs from one run of the file to the next", shardOptions(load))
	return option.Table{
		{Title: "Load", Options: loadOptions(plan, &s.ramp)},
		{Title: "Requests", Options: slices.Concat(s.requests.curl.Options(), sourceOptions(s))},
		{Title: "Users and pages", Options: userOptions(load, &s.requests.assets)},
		{Title: "Streams and gRPC", Options: s.streams.options(load, s.Files)},
		{Title: "Connections", Options: slices.Concat(connectionOptions(load), s.tls.options(s.Files))},
		{Title: "Checks", Options: slices.Concat(expectations, ruleOptions(&load.Rules, &s.warnings))},
		{Title: "Gates", Options: gateOptions(plan), NeedsTarget: true},
		{Title: "Deploys", NeedsTarget: true, Options: slices.Concat(
			deployOptions(plan), deployCriteria(&load.Criteria), evidenceOptions(load))},
		{Title: "Kubernetes", Options: clusterOptions(plan), NeedsTarget: true},
		{Title: "Shards", Options: shards},
	}
}

// CriteriaOptions returns the options that judge a run, which a saved run can be given too.
func CriteriaOptions(c *history.Criteria) option.Group {
	return option.Group{Title: "Gates and analysis", Options: slices.Insert(deployCriteria(c), 0, assertOption(c))}
}

func loadOptions(plan *Plan, ramp *time.Duration) []*option.Option {
	load := &plan.Load
	return []*option.Option{{
		Name: "rps", Value: option.One(&load.RPS, parse.Positive(parse.Number)),
		Usage:        "send `N` requests a second, whatever the server does; fractions allowed",
		OverriddenBy: []string{"stages"},
	}, {
		Name: "dur", Value: timeAboveZero(&load.Duration),
		Usage:        "send for this `TIME`; a bare number is seconds",
		OverriddenBy: []string{"stages", "wait-deploy"},
	}, {
		Name: "ramp", Value: option.Duration(ramp),
		Usage:        "rise from 0 to --rps over the first `TIME`",
		OverriddenBy: []string{"stages"},
	}, {
		Name: "stages", Value: stagesValue(&load.Stages),
		Usage:        "a `LIST` of times, each with a rate or a linear change: 30s:0-100,2m:100",
		OverriddenBy: []string{"rps", "ramp"},
	}, {
		Name: "poisson", Value: option.Toggle(&load.Poisson),
		Usage: "space requests at random, at the same mean rate",
	}, {
		Name: "warmup", Value: option.Duration(&load.Warmup),
		Usage: "check the first `TIME` of the run, but keep it out of latency figures",
	}, {
		Name: "seed", Value: option.One(&load.Seed, parse.Whole[uint64]),
		Usage: "`N` fixes the order of the mix, the arrivals and random values",
	}, {
		Name: "concurrency", Value: option.Count(&load.Concurrency),
		Usage: "at most `N` requests in flight",
	}, {
		Name: "max-lag", Value: timeAboveZero(&load.MaxLag),
		Usage: "a request not started this `TIME` after it was due is unsent",
	}, {
		Name: "timeout", Value: timeAboveZero(&load.Timeout),
		Usage: "the `TIME` allowed from a request's start to its last byte",
	}, {
		Name: "wait-ready", Value: option.Duration(&plan.WaitReady),
		Usage: "before the run, wait up to this `TIME` for an ok response",
	}}
}

func sourceOptions(s *Settings) []*option.Option {
	return []*option.Option{{
		Name: "mix", Value: option.Text(&s.requests.mix),
		Usage:   "a `LIST` of classes with weights: fast:90,slow:10 or home=/:9,buy=/cart:1",
		NotAKey: "list the classes under requests, each with its weight",
	}, {
		Name: "scenario", Value: option.Path(&s.scenarioPath),
		Usage:   "read settings and requests from a YAML `FILE`; flags override it",
		NotAKey: "one scenario cannot include another",
	}, {
		Name: "targets", Value: option.Path(&s.requests.targetsPath),
		Usage:   "read requests from a `FILE` in either of vegeta's formats",
		NotAKey: "list them under requests",
	}}
}

func userOptions(load *loadgen.Config, assets *bool) []*option.Option {
	return []*option.Option{{
		Name: "users", Value: option.Count(&load.Users.Count),
		Usage: "`N` users send the requests, each with its own cookies and the scenario's login",
	}, {
		Name: "relogin", Value: timeAboveZero(&load.Users.Relogin),
		Usage: "log each user in again after this `TIME`",
	}, {
		Name: "assets", Value: option.Toggle(assets),
		Usage: "keep fetching the scripts and stylesheets of every version of a page",
	}, {
		Name: "assets-from", Value: option.Many(&load.AssetOrigins, parse.Text), Variables: option.Verbatim,
		Usage: "fetch assets from this `ORIGIN` too, such as https://cdn.example.com; repeatable",
	}}
}

func connectionOptions(load *loadgen.Config) []*option.Option {
	network := &load.Network
	return []*option.Option{{
		Name: "conn", Value: option.Typed(&load.Conn, "auto", "reuse", "fresh", "both"),
		Usage: "the connection `MODE`: reuse, fresh, both (half each, reported apart), " +
			"or auto: reuse, with fresh ones too when judging a deploy",
	}, {
		Name: "stale", Value: option.Typed(&load.Stale, "fail", "redial"),
		Usage: "the `MODE` on a pooled connection that the server closed unannounced: fail or redial",
	}, {
		Name: "idle-timeout", Value: timeAboveZero(&load.IdleTimeout),
		Usage: "close connections that have been idle for this `TIME`",
	}, {
		Name: "http2", Value: option.Toggle(&network.HTTP2),
		Usage: "speak only HTTP/2; on http:// by prior knowledge",
	}, {
		Name: "resolve", Value: resolveValue(&network.Resolve), Variables: option.Verbatim,
		Usage: "connect to `HOST:PORT:IP`[,IP...] without asking DNS; repeatable",
	}, {
		Name: "unix-socket", Value: option.Path(&network.UnixSocket), Variables: option.Verbatim,
		Usage:    "connect through the socket at this `PATH`",
		NotInJob: "the pods will not have the socket",
	}, {
		Name: "proxy", Short: "x", Value: option.One(&network.Proxy, parseProxy), Variables: option.InURL,
		Usage: "a forward proxy's `URL`: http, https, socks5 or socks5h",
	}}
}

func ruleOptions(rules *validate.Rules, warnings *parse.Warnings) []*option.Option {
	return []*option.Option{{
		Name: "id-header", Value: nameValue(&rules.IDHeader),
		Usage: "the header `NAME` that carries each request's id; a response that has it must agree",
	}, {
		Name: "id-field", Value: nameValue(&rules.IDField),
		Usage: "the JSON field `PATH` that must echo the id if present",
	}, {
		Name: "version-header", Value: nameValue(&rules.VersionHeader),
		Usage: "the header `NAME` that holds the service's version",
	}, {
		Name: "version-field", Value: nameValue(&rules.VersionField),
		Usage: "the JSON field `PATH` that must agree with it if present",
	}, {
		Name: "require", Value: checksValue(&rules.Require, warnings, "require", "id", "version"),
		Usage: "a `LIST` of id,version: fail a response that lacks them",
	}, {
		Name: "skip",
		Value: checksValue(&rules.Skip, warnings, "skip",
			"id", "version", "json", "encoding", "type", "graphql", "cors", "shape"),
		Usage: "turn off a `LIST` of checks: id, version, json, encoding, type, graphql, cors, shape",
	}}
}

func assertOption(c *history.Criteria) *option.Option {
	return &option.Option{
		Name: "assert", Value: option.Many(&c.Asserts, parse.Text),
		Usage: "a `GATE` such as 'errors<0.1%' or 'slow.p99<3.5s'; repeatable. Without one, any error fails the run",
	}
}

func gateOptions(plan *Plan) []*option.Option {
	return []*option.Option{assertOption(&plan.Load.Criteria), {
		Name: "fail-fast", Value: option.Toggle(&plan.FailFast),
		Usage: "end the load as soon as a gate is broken for good",
	}}
}

func deployOptions(plan *Plan) []*option.Option {
	deploy := &plan.Deploy
	return []*option.Option{{
		Name: "deploy", Value: option.Text(&deploy.Command), Variables: option.ByShell,
		Usage:        "run this shell `COMMAND` under load; without --dur, go on until the service has settled",
		NotInJob:     "every shard would run it: add --run, which runs it here",
		OverriddenBy: []string{"wait-deploy"},
	}, {
		Name: "wait-deploy", Value: timeAboveZero(&plan.WaitDeploy), OverriddenBy: []string{"deploy", "dur"},
		Usage:    "wait up to this `TIME` for a deploy that something else starts, and judge it until it has settled",
		NotInJob: "each shard would date the deploy differently: give --dur",
	}, {
		Name: "deploy-at", Value: option.Duration(&deploy.At), Needs: "deploy",
		Usage: "start the deploy at this `TIME` into the run; unless given, it waits up to 1m for a baseline",
	}, {
		Name: "deploy-timeout", Value: timeAboveZero(&deploy.Timeout), Needs: "deploy", OrNeeds: "wait-deploy",
		Usage: "end the deploy if it runs longer than this `TIME`",
	}, {
		Name: "settle-timeout", Value: timeAboveZero(&deploy.SettleTimeout), Needs: "deploy", OrNeeds: "wait-deploy",
		Usage: "give up this `TIME` after the deploy ended; three times --stable-for unless given",
	}, {
		Name: "against", Value: option.One(&plan.Load.Against.URL, parseURL), Variables: option.InURL,
		Usage: "with no deploy, compare the target with the live service at this `URL`, which gets only the reads",
	}, {
		Name: "follow", Value: option.Many(&plan.Load.Criteria.Follows, parse.Text), Variables: option.ByShell,
		Usage:    "run this shell `COMMAND` beside the load, and date each line that it prints; repeatable",
		NotInJob: "the pods have no shell: add --run, which runs it here",
	}}
}

func clusterOptions(plan *Plan) []*option.Option {
	return []*option.Option{{
		Name: "kube", Value: option.One(&plan.Load.Criteria.Kube, kube.ParseWorkload),
		Usage:    "read the rollout of this `KIND/NAME`, such as deploy/shop, from its Kubernetes cluster",
		NotInJob: "every shard would watch the cluster: add --run, which watches it from here",
	}, {
		Name: "namespace", Short: "n", Value: option.Text(&plan.Cluster.Namespace), Needs: "kube",
		Usage: "the workload's `NAMESPACE`, if not kubectl's current one",
	}, {
		Name: "context", Value: option.Text(&plan.Cluster.Context), Needs: "kube",
		Usage: "the kubeconfig's `CONTEXT`, if not the current one",
	}}
}

func deployCriteria(c *history.Criteria) []*option.Option {
	return []*option.Option{{
		Name: "expect-version", Value: option.Text(&c.ExpectVersion),
		Usage: "fail unless the run ends on this `VERSION` alone",
	}, {
		Name: "expect-change", Value: option.Toggle(&c.ExpectChange),
		Usage: "fail unless the run ends on one version that it did not begin with",
	}, {
		Name: "stable-for", Value: stableForValue(c),
		Usage: "fail unless the last `TIME` has no error and no new instance; 15s with --deploy and no --dur",
	}, {
		Name: "allow-change", Value: option.Many(&c.AllowedChanges, parse.Text),
		Usage: "the JSON field at this `PATH`, and what is under it, may change its shape; '$' is the whole answer; " +
			"repeatable",
	}, {
		Name: "backend-log", Value: option.Many(&c.BackendLogs, parse.Path).AsFile(),
		Usage:    "find requests that ran twice by their ids in this `FILE`; repeatable",
		NotInJob: option.OnlyForMerge,
	}, {
		Name: "backend-log-match", Value: option.Many(&c.BackendLogMatches, parse.Text), Needs: "backend-log",
		Usage:    "count only the log lines that hold this `TEXT`; repeatable",
		NotInJob: option.OnlyForMerge,
	}}
}

// evidenceOptions say where to read the service's version, its instance and the proxy's retries.
func evidenceOptions(load *loadgen.Config) []*option.Option {
	rules := &load.Rules
	return []*option.Option{{
		Name: "version-url", Value: option.One(&load.VersionURL, parseURLOrPath), Variables: option.InURL,
		Usage: "poll this `URL` or path for the version, and take it from nowhere else",
	}, {
		Name: "version-regex", Value: option.Text(&rules.VersionRegex),
		Usage: "the version is the first group of this `REGEXP` in the body",
	}, {
		Name: "instance-header", Value: nameValue(&rules.InstanceHeader),
		Usage: "the header `NAME` whose value changes when a replica restarts; '' if there is none",
	}, {
		Name: "instance-field", Value: option.One(&rules.InstanceField, parse.JSONPath),
		Usage: "the JSON field `PATH` whose value changes when a replica restarts",
	}, {
		Name: "attempts-header", Value: option.Text(&rules.AttemptsHeader),
		Usage: "the header `NAME` in which the proxy lists its upstreams or counts its retries",
	}, {
		Name: "attempts-base", Value: option.Whole(&rules.AttemptsBase),
		Usage: "the count `N` that means no retry; 0 unless given",
		Needs: "attempts-header",
	}}
}

func shardOptions(load *loadgen.Config) []*option.Option {
	return []*option.Option{{
		Name: "shard", Value: option.One(&load.Shard, parseShard),
		Usage:    "send only part `I/N` of the schedule, counting from 0; --rps is the total",
		NotInJob: "the Job sets it, from --shards",
	}, {
		Name: "start-at", Value: option.One(&load.StartAt, parseInstant),
		Usage: "begin at this RFC 3339 `INSTANT`, such as 2030-01-02T15:04:05Z",
	}, {
		Name: "run-id", Value: option.Text(&load.RunID),
		Usage: "the `ID` that the shards of one run share",
	}}
}
