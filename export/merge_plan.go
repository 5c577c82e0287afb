package export

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// planMerge takes the run that most of the logs belong to, and names the other logs as left out. unread says why
// each file that is not among the logs could not be read.
func planMerge(logs []*logReader, unread []string) *merge {
	m := &merge{}
	for _, text := range unread {
		m.incomplete("%s", text)
	}
	if len(logs) == 0 {
		return m
	}
	model := mostCommonRun(logs)
	byIndex := make([]*logReader, shardCount(model.start))
	for _, log := range logs {
		index := log.start.Shard.Index
		switch difference := differs(log.start, model.start); {
		case difference != "":
			m.incomplete("%s is from another run than %s, and was left out: %s", log.name, model.name, difference)
		case byIndex[index] == nil:
			byIndex[index] = log
		case len(byIndex) == 1:
			m.incomplete("the run is given twice: %s was left out", log.name)
		default:
			m.fault(index, "given twice ("+log.name+" was left out)")
		}
	}
	for index, log := range byIndex {
		if log == nil {
			m.fault(index, "missing")
		} else {
			m.logs = append(m.logs, log)
		}
	}
	m.start = m.logs[0].start
	if len(byIndex) > 1 {
		m.start.Shard, m.start.Merged = history.Shard{}, len(byIndex)
		m.joinStarts()
	}
	return m
}

func shardCount(s history.Start) int { return max(1, s.Shard.Count) }

// mostCommonRun returns the first log of the run that has the most logs.
func mostCommonRun(logs []*logReader) *logReader {
	keys := make([]string, len(logs))
	counts := map[string]int{}
	for i, log := range logs {
		key, _ := json.Marshal([]any{log.start.RunID, shardCount(log.start), sharedLoad(log.start)}) // it was JSON
		keys[i] = string(key)
		counts[keys[i]]++
	}
	best := 0
	for i, key := range keys {
		if counts[key] > counts[keys[best]] {
			best = i
		}
	}
	return logs[best]
}

var origin = regexp.MustCompile(`^\w+://[^/]*`)

// sharedLoad returns the settings on which the shards of one run must agree. That is all but those cleared here, so
// a new setting must agree unless it is added.
func sharedLoad(s history.Start) history.Load {
	load := s.Load
	load.Concurrency, load.MaxLag = 0, 0
	load.Timeout, load.IdleTimeout = 0, 0
	load.Conn, load.Stale = "", ""
	load.HTTP2 = false
	load.Shapes = false                              // only the shard that runs the deploy may take them
	load.NoInstanceID = false                        // the first release did not save it
	load.VersionSource, load.InstanceSource = "", "" // nor did the second; the digest covers them
	if !load.Demo {
		return load
	}
	// Each shard of a demo starts a backend of its own.
	load.Target = ""
	load.VersionURL = origin.ReplaceAllString(load.VersionURL, "demo")
	load.Streams = slices.Clone(load.Streams)
	for i, stream := range load.Streams {
		load.Streams[i].URL = origin.ReplaceAllString(stream.URL, "demo")
	}
	return load
}

// differs says why a is not a part of the same run as b, if it is not.
func differs(a, b history.Start) string {
	x, y := sharedLoad(a), sharedLoad(b)
	switch {
	case a.RunID != b.RunID:
		return fmt.Sprintf("its run id is %q, not %q", a.RunID, b.RunID)
	case shardCount(a) != shardCount(b):
		return fmt.Sprintf("it is one of %s, not of %d", human.Plural(shardCount(a), "shard"), shardCount(b))
	case x.Demo != y.Demo || x.Target != y.Target:
		return "its target differs"
	case x.RPS != y.RPS || x.Shape != y.Shape || x.Duration != y.Duration || x.Warmup != y.Warmup:
		return "its rate, warm-up or duration differs"
	case x.Seed != y.Seed || !slices.Equal(x.Classes, y.Classes):
		return "its mix or seed differs"
	case x.Digest != y.Digest:
		return "its requests or checks differ"
	case !reflect.DeepEqual(x, y):
		return "its users, streams, version URL or other settings differ"
	}
	return ""
}
