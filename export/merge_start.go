package export

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// joinStarts makes m.start, which begins as the lowest shard's, stand for all the shards.
func (m *merge) joinStarts() {
	var warnings []string
	latest := m.start.Time
	for _, log := range m.logs {
		warnings = append(warnings, log.start.Warnings...)
		m.start.Load.Conn = joinConnModes(m.start.Load.Conn, log.start.Load.Conn)
		m.start.Load.NoInstanceID = m.start.Load.NoInstanceID || log.start.Load.NoInstanceID
		m.start.Load.Shapes = m.start.Load.Shapes || log.start.Load.Shapes
		if t := log.start.Time; t.Before(m.start.Time) {
			m.start.Time = t
		} else if t.After(latest) {
			latest = t
		}
	}
	if skew := latest.Sub(m.start.Time); skew >= time.Millisecond {
		warnings = append(warnings, "the shards started up to "+human.Duration(skew)+
			" apart, which blurs the timeline by as much; use --start-at")
	}
	m.start.Warnings = distinct(warnings)
	m.joinCriteria()
}

// joinConnModes describes the connections of two shards together. Auto beside Reuse is common: only the shard that
// runs the deploy may have it, and the first release did not.
func joinConnModes(a, b history.ConnMode) history.ConnMode {
	switch {
	case a == b:
		return a
	case a == history.Auto && b == history.Reuse, a == history.Reuse && b == history.Auto:
		return history.Auto
	default:
		return history.Both
	}
}

// joinCriteria asks of the merged run all that was asked of any shard. Where one set of criteria cannot say that, the
// run cannot pass.
func (m *merge) joinCriteria() {
	var all history.Criteria
	asserts := agreement{flag: "--assert"}
	matches := agreement{flag: "--backend-log-match"}
	stableAsked := false
	for _, log := range m.logs {
		c := log.start.Criteria
		// A written gate replaces an implied one, and a percentage of the whole run is not one of a shard. So adding
		// up different gates would not hold each shard to its own.
		asserts.add(log, c.Asserts...)
		if len(c.BackendLogs) > 0 {
			matches.add(log, c.BackendLogMatches...)
		}
		stableAsked = stableAsked || c.StableFor > 0 && !c.StableImplied
	}
	m.requireAgreement(asserts)
	for field, joined := range reflect.ValueOf(&all).Elem().Fields() {
		m.joinCriterion(field, joined)
	}
	m.requireAgreement(matches)
	all.BackendLogMatches = cmp.Or(matches.first, m.logs[0]).start.Criteria.BackendLogMatches
	all.StableImplied = all.StableFor > 0 && !stableAsked
	m.start.Criteria = all
}

// joinCriterion goes by a field's type, so that a new one needs no code here. A switch is on if any shard has it on,
// lists of text are joined, and the longest duration counts. On anything else, the shards that set it must agree.
func (m *merge) joinCriterion(field reflect.StructField, joined reflect.Value) {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	same := agreement{flag: "--" + strings.ReplaceAll(name, "_", "-")}
	for _, log := range m.logs {
		value := reflect.ValueOf(log.start.Criteria).FieldByIndex(field.Index)
		if value.IsZero() {
			continue
		}
		switch all := joined.Addr().Interface().(type) {
		case *bool:
			*all = true
		case *[]string:
			*all = distinct(append(*all, value.Interface().([]string)...))
		case *time.Duration:
			*all = max(*all, time.Duration(value.Int()))
		default:
			text, _ := json.Marshal(value.Interface()) // it was JSON
			same.add(log, string(text))
			if joined.IsZero() {
				joined.Set(value)
			}
		}
	}
	m.requireAgreement(same)
}

func (m *merge) requireAgreement(a agreement) {
	if a.other != nil {
		m.incomplete("shards %d and %d were run with different gates (%s), so no verdict covers both: "+
			"give every shard the same", a.first.start.Shard.Index, a.other.start.Shard.Index, a.flag)
	}
}

// agreement finds out whether shards gave a flag the same values, in any order.
type agreement struct {
	flag   string
	values []string
	first  *logReader
	other  *logReader // one that disagrees with the first
}

func (a *agreement) add(log *logReader, values ...string) {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	if a.first == nil {
		a.first, a.values = log, values
	} else if a.other == nil && !slices.Equal(values, a.values) {
		a.other = log
	}
}

// distinct keeps the first of each text, in order.
func distinct(texts []string) (kept []string) {
	seen := map[string]bool{}
	for _, text := range texts {
		if !seen[text] {
			seen[text] = true
			kept = append(kept, text)
		}
	}
	return kept
}

// renumberFollow makes a shard's line of output name its command by the merged run's list.
func (m *merge) renumberFollow(log *logReader, mark *history.Mark) {
	follows := log.start.Criteria.Follows
	if line, ok := mark.Event.(*history.OutputLine); ok && 0 < line.Follow && line.Follow <= len(follows) {
		line.Follow = 1 + slices.Index(m.start.Criteria.Follows, follows[line.Follow-1])
	}
}
