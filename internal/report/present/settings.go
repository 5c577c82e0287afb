package present

import (
	"fmt"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/loadgen/history"
)

// Settings returns how a run was set up, as far as its history says.
func Settings(start history.Start) []Fact {
	var facts []Fact
	add := func(label string, texts ...string) {
		fact := Fact{Label: label}
		for _, text := range texts {
			if text != "" {
				fact.Parts = append(fact.Parts, Cell{Text: text})
			}
		}
		if len(fact.Parts) > 0 {
			facts = append(facts, fact)
		}
	}
	load, criteria := start.Load, start.Criteria
	if load.Target != "" {
		add("Target", load.Target)
		add("Started", start.Time.UTC().Format("2006-01-02 15:04:05 MST"))
		add("Load", human.Number(load.RPS)+" rps", load.Shape, span("for ", load.Duration), span("warm-up ", load.Warmup), fmt.Sprint("seed ", load.Seed))
		add("Mix", mix(load.Classes)...)
		add("Bounds", human.Count(load.Concurrency)+" in flight", span("timeout ", load.Timeout), span("max lag ", load.MaxLag))
		add("Connections", string(load.Conn), "stale: "+string(load.Stale), span("idle timeout ", load.IdleTimeout), map[bool]string{true: "HTTP/2"}[load.HTTP2])
	}
	add("Asserts", criteria.Asserts...)
	add("Expected version", criteria.ExpectVersion)
	add("Stable for", span("", criteria.StableFor))
	add("Attempts header", load.AttemptsHeader)
	add("Backend logs", strings.Join(criteria.BackendLogs, ", "))
	add("Log lines with", criteria.BackendLogMatches...)
	add("Run id", start.RunID)
	return facts
}

func span(prefix string, d time.Duration) string {
	if d == 0 {
		return ""
	}
	return prefix + human.Duration(d)
}

func mix(classes []history.Class) []string {
	var texts []string
	for _, class := range classes {
		texts = append(texts, fmt.Sprintf("%s:%d", class.Name, class.Weight))
	}
	return texts
}
