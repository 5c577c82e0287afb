package export

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/loadgen/history"
	"github.com/loadcheck/loadcheck/validate"
)

// The log has types of its own, so that renaming a field in Go cannot change
// the format. Raise logVersion when an older reader would misjudge a log.
const (
	logFormat  = "loadcheck"
	logVersion = 1

	lineStart  = "start"
	lineRecord = "record"
	lineMark   = "mark"
	lineEnd    = "end"
)

const (
	// maxTime is the longest time that a file may hold, over a century. Any two
	// can be added without overflow.
	maxTime = 4e12 * time.Millisecond
	// maxShards is the most that a Kubernetes Job can index.
	maxShards = 100_000
)

type startLine struct {
	Type    string `json:"type"`
	Format  string `json:"format"`
	Version int    `json:"version"`
	runSettings
}

type runSettings struct {
	RunID    string       `json:"run_id"`
	Time     time.Time    `json:"time,omitzero"`
	Tool     string       `json:"tool"`
	Shard    shardJSON    `json:"shard,omitzero"`
	Merged   int          `json:"merged_shards,omitempty"`
	Load     loadJSON     `json:"load"`
	Criteria criteriaJSON `json:"criteria"`
	Warnings []string     `json:"warnings,omitempty"`
}

type shardJSON struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

type loadJSON struct {
	Target         string            `json:"target"`
	Demo           bool              `json:"demo,omitempty"`
	RPS            float64           `json:"rps"`
	Shape          string            `json:"shape,omitempty"`
	Duration       durationText      `json:"duration,omitempty"`
	Warmup         durationText      `json:"warmup,omitempty"`
	Classes        []classJSON       `json:"classes,omitempty"`
	Seed           uint64            `json:"seed,string"` // as a number, jq would round it
	Concurrency    int               `json:"concurrency"`
	MaxLag         durationText      `json:"max_lag"`
	Timeout        durationText      `json:"timeout"`
	IdleTimeout    durationText      `json:"idle_timeout"`
	Conn           history.ConnMode  `json:"conn,omitempty"`
	Stale          history.StaleMode `json:"stale,omitempty"`
	HTTP2          bool              `json:"http2,omitempty"`
	AttemptsHeader string            `json:"attempts_header,omitempty"`
	Digest         string            `json:"digest,omitempty"`
}

type classJSON struct {
	Name   string `json:"name"`
	Weight int    `json:"weight"`
}

type criteriaJSON struct {
	Asserts           []string     `json:"asserts,omitempty"`
	ExpectVersion     string       `json:"expect_version,omitempty"`
	StableFor         durationText `json:"stable_for,omitempty"`
	StableImplied     bool         `json:"stable_implied,omitempty"`
	Deploy            bool         `json:"deploy,omitempty"`
	BackendLogs       []string     `json:"backend_logs,omitempty"`
	BackendLogMatches []string     `json:"backend_log_matches,omitempty"`
}

// durationText is a setting, written as on the command line: "1.5s".
type durationText time.Duration

func (d durationText) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *durationText) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = durationText(parsed)
	return err
}

func runOf(s history.Start) runSettings {
	l, c := s.Load, s.Criteria
	run := runSettings{
		RunID: s.RunID, Time: s.Time.UTC(), Tool: s.Tool, Shard: shardJSON(s.Shard), Merged: s.Merged, Warnings: s.Warnings,
		Load: loadJSON{
			Target: l.Target, Demo: l.Demo, RPS: l.RPS, Shape: l.Shape, Duration: durationText(l.Duration),
			Warmup: durationText(l.Warmup), Seed: l.Seed, Concurrency: l.Concurrency, MaxLag: durationText(l.MaxLag),
			Timeout: durationText(l.Timeout), IdleTimeout: durationText(l.IdleTimeout), Conn: l.Conn, Stale: l.Stale,
			HTTP2: l.HTTP2, AttemptsHeader: l.AttemptsHeader, Digest: l.Digest,
		},
		Criteria: criteriaJSON{
			Asserts: c.Asserts, ExpectVersion: c.ExpectVersion, StableFor: durationText(c.StableFor), StableImplied: c.StableImplied,
			Deploy: c.Deploy, BackendLogs: c.BackendLogs, BackendLogMatches: c.BackendLogMatches,
		},
	}
	for _, class := range l.Classes {
		run.Load.Classes = append(run.Load.Classes, classJSON(class))
	}
	return run
}

func (r runSettings) start() (history.Start, error) {
	l, c := r.Load, r.Criteria
	s := history.Start{
		RunID: r.RunID, Time: r.Time, Tool: r.Tool, Shard: history.Shard(r.Shard), Merged: r.Merged, Warnings: r.Warnings,
		Load: history.Load{
			Target: l.Target, Demo: l.Demo, RPS: l.RPS, Shape: l.Shape, Duration: time.Duration(l.Duration),
			Warmup: time.Duration(l.Warmup), Seed: l.Seed, Concurrency: l.Concurrency, MaxLag: time.Duration(l.MaxLag),
			Timeout: time.Duration(l.Timeout), IdleTimeout: time.Duration(l.IdleTimeout), Conn: l.Conn, Stale: l.Stale,
			HTTP2: l.HTTP2, AttemptsHeader: l.AttemptsHeader, Digest: l.Digest,
		},
		Criteria: history.Criteria{
			Asserts: c.Asserts, ExpectVersion: c.ExpectVersion, StableFor: time.Duration(c.StableFor), StableImplied: c.StableImplied,
			Deploy: c.Deploy, BackendLogs: c.BackendLogs, BackendLogMatches: c.BackendLogMatches,
		},
	}
	for _, class := range l.Classes {
		s.Load.Classes = append(s.Load.Classes, history.Class(class))
	}
	switch shard := r.Shard; {
	case shard.Index < 0 || shard.Count < 0 || shard.Index >= max(1, shard.Count) || r.Merged < 0:
		return s, fmt.Errorf("there is no shard %d of %d", shard.Index, shard.Count)
	case max(shard.Count, r.Merged) > maxShards:
		return s, fmt.Errorf("a run has at most %d shards", maxShards)
	}
	return s, nil
}

type markLine struct {
	Type     string           `json:"type"`
	At       int64            `json:"at_us"`
	Kind     history.MarkKind `json:"kind"`
	Text     string           `json:"text,omitempty"`
	ExitCode *int             `json:"exit_code,omitempty"`
	TimedOut bool             `json:"timed_out,omitempty"`
	Shard    *int             `json:"shard,omitempty"`
}

func (l markLine) mark() (history.Mark, error) {
	m := history.Mark{At: micros(l.At), Kind: l.Kind, Text: l.Text, TimedOut: l.TimedOut}
	if l.ExitCode != nil {
		m.ExitCode = *l.ExitCode
	} else if l.Kind == history.DeployEnd {
		m.ExitCode = history.Unknown
	}
	if l.Shard != nil {
		m.Shard = *l.Shard
	}
	// A mark may come just before request 0 is due.
	if !inRange(max(l.At, -l.At)) || m.Shard < 0 || m.Shard >= maxShards {
		return m, errors.New("the mark's at_us or shard is out of range")
	}
	return m, nil
}

type endLine struct {
	Type        string `json:"type"`
	At          int64  `json:"at_us"`
	Scheduled   int64  `json:"scheduled"`
	Interrupted bool   `json:"interrupted"`
}

type recordLine struct {
	Seq        int64            `json:"seq"`
	ID         string           `json:"id"`
	Class      string           `json:"class"`
	Due        int64            `json:"due_us"`
	Lag        int64            `json:"lag_us"`
	Latency    int64            `json:"latency_us"`
	Outcome    validate.Outcome `json:"outcome"`
	Reason     string           `json:"reason"`
	Detail     string           `json:"detail"`
	Status     int64            `json:"status"`
	Warmup     bool             `json:"warmup"`
	Mode       history.ConnMode `json:"mode"`
	Reused     reusedJSON       `json:"reused"`
	IdleCloses int64            `json:"idle_closes"`
	Idle       int64            `json:"idle_us"`
	DNS        int64            `json:"dns_us"`
	Connect    int64            `json:"connect_us"`
	TLS        int64            `json:"tls_us"`
	FirstByte  int64            `json:"first_byte_us"`
	Declared   int64            `json:"declared"`
	Read       int64            `json:"read"`
	Version    string           `json:"version"`
	Instance   string           `json:"instance"`
	Retries    int64            `json:"retries"`
	Checks     validate.Checks  `json:"checks"`
	TooLarge   validate.Checks  `json:"too_large"`
}

// reusedJSON is true or false, and absent if there was no connection.
type reusedJSON history.ConnUse

func (r *reusedJSON) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case "true":
		*r = reusedJSON(history.ReusedConn)
	case "false":
		*r = reusedJSON(history.NewConn)
	case "null":
	default:
		return errors.New("reused must be true or false")
	}
	return nil
}

// blankRecordLine holds what an absent field means.
func blankRecordLine() recordLine {
	const unknown = history.Unknown
	return recordLine{Seq: unknown, Due: unknown, Lag: unknown, Latency: unknown, Declared: unknown, Read: unknown, Retries: unknown}
}

func (l *recordLine) record(r *history.Record) error {
	if l.Outcome == validate.Unsent {
		l.Latency = 0
	}
	switch {
	case l.Outcome == 0:
		return errors.New("the record has no outcome")
	case !inRange(l.Due):
		return errors.New("the record's due_us is missing or out of range")
	case !inRange(l.Latency):
		return errors.New("the record's latency_us is missing or out of range")
	case !inRange(max(0, l.Lag, l.Idle, l.DNS, l.Connect, l.TLS, l.FirstByte)):
		return errors.New("one of the record's times is out of range")
	case l.Status < 0 || l.Status > 999:
		return fmt.Errorf("%d is not an HTTP status", l.Status)
	}
	*r = history.Record{
		Seq: l.Seq, ID: clipName(l.ID), Class: cmp.Or(clipName(l.Class), defaultClass), Warmup: l.Warmup,
		Due: micros(l.Due), Lag: history.Unknown, Latency: micros(l.Latency),
		Outcome: l.Outcome, Reason: validate.Reason(clipName(l.Reason)), Detail: clipDetail(l.Detail), Status: int(l.Status),
		Mode: l.Mode, Conn: history.ConnUse(l.Reused), IdleCloses: int(l.IdleCloses),
		Idle: micros(l.Idle), DNS: micros(l.DNS), Connect: micros(l.Connect), TLS: micros(l.TLS), FirstByte: micros(l.FirstByte),
		Declared: l.Declared, Read: l.Read, Version: clipName(l.Version), Instance: clipName(l.Instance), Retries: int(l.Retries),
		Checked: l.Checks, TooLarge: l.TooLarge,
	}
	if l.Lag >= 0 {
		r.Lag = micros(l.Lag)
	}
	return nil
}

func inRange(us int64) bool { return us >= 0 && us <= maxTime.Microseconds() }

func micros(us int64) time.Duration { return time.Duration(us) * time.Microsecond }

// checkNames remembers how each set of checks is written: with spaces, so that
// a CSV cell needs no quotes.
type checkNames [256]string

func (n *checkNames) of(set validate.Checks) string {
	if set != 0 && n[set] == "" {
		n[set] = strings.ReplaceAll(set.String(), ",", " ")
	}
	return n[set]
}
