package export

import (
	"fmt"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// maxShards is the most that a Kubernetes Job can index.
const maxShards = 100_000

// startLine is the first line of a log.
type startLine struct {
	Type    string `json:"type"`
	Format  string `json:"format"`
	Version int    `json:"version"`
	runSettings
}

// runSettings is a history.Start as the log and the summary show it. A new setting needs a field here, and a line
// in each of the two conversions below.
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
	Target         string                 `json:"target"`
	Demo           bool                   `json:"demo,omitempty"`
	RPS            float64                `json:"rps"`
	Shape          string                 `json:"shape,omitempty"`
	Duration       durationText           `json:"duration,omitempty"`
	Warmup         durationText           `json:"warmup,omitempty"`
	Classes        []classJSON            `json:"classes,omitempty"`
	Seed           uint64                 `json:"seed,string"` // as a number, jq would round it
	Concurrency    int                    `json:"concurrency"`
	MaxLag         durationText           `json:"max_lag"`
	Timeout        durationText           `json:"timeout"`
	IdleTimeout    durationText           `json:"idle_timeout"`
	Conn           history.ConnMode       `json:"conn,omitempty"`
	Stale          history.StaleMode      `json:"stale,omitempty"`
	HTTP2          bool                   `json:"http2,omitempty"`
	AttemptsHeader string                 `json:"attempts_header,omitempty"`
	VersionURL     string                 `json:"version_url,omitempty"`
	NoInstanceID   bool                   `json:"no_instance_id,omitempty"`
	VersionSource  string                 `json:"version_source,omitempty"`
	InstanceSource string                 `json:"instance_source,omitempty"`
	Users          *history.UserLoad      `json:"users,omitempty"`
	Streams        []history.StreamTarget `json:"streams,omitempty"`
	Digest         string                 `json:"digest,omitempty"`
}

type classJSON struct {
	Name   string `json:"name"`
	Weight int    `json:"weight"`
}

type criteriaJSON struct {
	Asserts           []string     `json:"asserts,omitempty"`
	ExpectVersion     string       `json:"expect_version,omitempty"`
	ExpectChange      bool         `json:"expect_change,omitempty"`
	StableFor         durationText `json:"stable_for,omitempty"`
	StableImplied     bool         `json:"stable_implied,omitempty"`
	Deploy            bool         `json:"deploy,omitempty"`
	BackendLogs       []string     `json:"backend_logs,omitempty"`
	BackendLogMatches []string     `json:"backend_log_matches,omitempty"`
	Follows           []string     `json:"follows,omitempty"`
}

// durationText is a setting, written as on the command line: "1.5s".
type durationText time.Duration

func (d durationText) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *durationText) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = durationText(parsed)
	return err
}

func settingsOf(s history.Start) runSettings {
	return runSettings{
		RunID:    s.RunID,
		Time:     s.Time.UTC(),
		Tool:     s.Tool,
		Shard:    shardJSON(s.Shard),
		Merged:   s.Merged,
		Load:     loadToJSON(s.Load),
		Criteria: criteriaToJSON(s.Criteria),
		Warnings: s.Warnings,
	}
}

func (r runSettings) start() (history.Start, error) {
	shard := r.Shard
	if shard.Index < 0 || shard.Count < 0 || shard.Index >= max(1, shard.Count) || r.Merged < 0 {
		return history.Start{}, fmt.Errorf("there is no shard %d of %d", shard.Index, shard.Count)
	}
	if max(shard.Count, r.Merged) > maxShards {
		return history.Start{}, fmt.Errorf("a run has at most %d shards", maxShards)
	}
	return history.Start{
		RunID:    r.RunID,
		Time:     r.Time,
		Tool:     r.Tool,
		Shard:    history.Shard(shard),
		Merged:   r.Merged,
		Load:     loadFromJSON(r.Load),
		Criteria: criteriaFromJSON(r.Criteria),
		Warnings: r.Warnings,
	}, nil
}

func loadToJSON(l history.Load) loadJSON {
	load := loadJSON{
		Target:         l.Target,
		Demo:           l.Demo,
		RPS:            l.RPS,
		Shape:          l.Shape,
		Duration:       durationText(l.Duration),
		Warmup:         durationText(l.Warmup),
		Seed:           l.Seed,
		Concurrency:    l.Concurrency,
		MaxLag:         durationText(l.MaxLag),
		Timeout:        durationText(l.Timeout),
		IdleTimeout:    durationText(l.IdleTimeout),
		Conn:           l.Conn,
		Stale:          l.Stale,
		HTTP2:          l.HTTP2,
		AttemptsHeader: l.AttemptsHeader,
		VersionURL:     l.VersionURL,
		NoInstanceID:   l.NoInstanceID,
		VersionSource:  l.VersionSource,
		InstanceSource: l.InstanceSource,
		Users:          l.Users,
		Streams:        l.Streams,
		Digest:         l.Digest,
	}
	for _, class := range l.Classes {
		load.Classes = append(load.Classes, classJSON(class))
	}
	return load
}

func loadFromJSON(l loadJSON) history.Load {
	load := history.Load{
		Target:         l.Target,
		Demo:           l.Demo,
		RPS:            l.RPS,
		Shape:          l.Shape,
		Duration:       time.Duration(l.Duration),
		Warmup:         time.Duration(l.Warmup),
		Seed:           l.Seed,
		Concurrency:    l.Concurrency,
		MaxLag:         time.Duration(l.MaxLag),
		Timeout:        time.Duration(l.Timeout),
		IdleTimeout:    time.Duration(l.IdleTimeout),
		Conn:           l.Conn,
		Stale:          l.Stale,
		HTTP2:          l.HTTP2,
		AttemptsHeader: l.AttemptsHeader,
		VersionURL:     l.VersionURL,
		NoInstanceID:   l.NoInstanceID,
		VersionSource:  l.VersionSource,
		InstanceSource: l.InstanceSource,
		Users:          l.Users,
		Streams:        l.Streams,
		Digest:         l.Digest,
	}
	for _, class := range l.Classes {
		load.Classes = append(load.Classes, history.Class(class))
	}
	return load
}

func criteriaToJSON(c history.Criteria) criteriaJSON {
	return criteriaJSON{
		Asserts:           c.Asserts,
		ExpectVersion:     c.ExpectVersion,
		ExpectChange:      c.ExpectChange,
		StableFor:         durationText(c.StableFor),
		StableImplied:     c.StableImplied,
		Deploy:            c.Deploy,
		BackendLogs:       c.BackendLogs,
		BackendLogMatches: c.BackendLogMatches,
		Follows:           c.Follows,
	}
}

func criteriaFromJSON(c criteriaJSON) history.Criteria {
	return history.Criteria{
		Asserts:           c.Asserts,
		ExpectVersion:     c.ExpectVersion,
		ExpectChange:      c.ExpectChange,
		StableFor:         time.Duration(c.StableFor),
		StableImplied:     c.StableImplied,
		Deploy:            c.Deploy,
		BackendLogs:       c.BackendLogs,
		BackendLogMatches: c.BackendLogMatches,
		Follows:           c.Follows,
	}
}
