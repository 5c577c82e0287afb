package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// settingSection says how a run was set up, as far as its history does.
func settingSection(start history.Start) Section {
	var facts Facts
	add := func(label string, texts ...string) {
		texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
		if len(texts) > 0 {
			facts = append(facts, Fact{Label: label, Parts: Cells(Plain, texts...)})
		}
	}
	load, criteria := start.Load, start.Criteria
	if load.Target != "" {
		add("Target", load.Target)
		add("Started", result.Instant(start.Time.UTC()).String())
	}
	if load.RPS > 0 {
		add("Load", human.Number(load.RPS)+" rps", load.Shape, ifSet("for ", load.Duration),
			ifSet("warm-up ", load.Warmup), fmt.Sprint("seed ", load.Seed))
		add("Mix", mix(load.Classes)...)
		add("Bounds", human.Count(load.Concurrency)+" in flight", ifSet("timeout ", load.Timeout),
			ifSet("max lag ", load.MaxLag))
		add("Connections", string(load.Conn), "stale: "+string(load.Stale), ifSet("idle timeout ", load.IdleTimeout),
			ifTrue("HTTP/2", load.HTTP2))
	}
	for _, streams := range load.Streams {
		numbered := ifTrue("numbered by "+streams.Seq, streams.Seq != "")
		add("Streams", streams.URL, human.Count(streams.Count)+" at a time", numbered)
	}
	add("Asserts", criteria.Asserts...)
	add("Expected version", criteria.ExpectVersion, ifTrue("any new one", criteria.ExpectChange))
	add("Version URL", load.VersionURL)
	add("Stable for", ifSet("", criteria.StableFor))
	add("Attempts header", load.AttemptsHeader)
	add("Backend logs", criteria.BackendLogs...)
	add("Log lines with", criteria.BackendLogMatches...)
	add("Followed", criteria.Follows...)
	add("Run id", start.RunID)
	return Section{Title: "Settings", Blocks: []Block{from(Page, facts)}}
}

func ifSet(prefix string, d time.Duration) string { return ifTrue(prefix+human.Duration(d), d != 0) }

func ifTrue(text string, shown bool) string {
	if shown {
		return text
	}
	return ""
}

func mix(classes []history.Class) []string {
	var texts []string
	for _, class := range classes {
		texts = append(texts, fmt.Sprintf("%s:%d", class.Name, class.Weight))
	}
	return texts
}
