package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/lab/backend"
)

// workLog is the path of the log that all of a rig's backends append to.
type workLog string

// entries returns the lines about the load. Probes carry no request id.
func (l workLog) entries() ([]backend.Entry, error) {
	text, err := os.ReadFile(string(l))
	if err != nil {
		return nil, err
	}
	var entries []backend.Entry
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) { // the rest is being written
		var entry backend.Entry
		if err := json.Unmarshal(line, &entry); err != nil {
			return nil, fmt.Errorf("reading %s: %w", l, err)
		}
		if entry.RequestID != "" {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// activity is what the load has asked of one replica.
type activity struct {
	inFlight int
	last     time.Time // zero if it has seen no request
}

func (r *replica) activity() (activity, error) {
	entries, err := r.log.entries()
	var a activity
	current := r.instance()
	for _, entry := range entries {
		if strings.HasPrefix(entry.Instance, r.name+".") {
			a.last = entry.Time
		}
		switch {
		case entry.Instance != current: // an earlier boot's work died with it
		case entry.Event == backend.Started:
			a.inFlight++
		case entry.Event != backend.Rejected:
			a.inFlight--
		}
	}
	return a, err
}

// ranTwice counts, by method, the requests started more than once since a time.
func (l workLog) ranTwice(since time.Time) (map[string]int64, error) {
	entries, err := l.entries()
	starts, twice := map[string]int{}, map[string]int64{}
	for _, entry := range entries {
		if entry.Event == backend.Started && !entry.Time.Before(since) {
			if starts[entry.RequestID]++; starts[entry.RequestID] == 2 {
				twice[entry.Method]++
			}
		}
	}
	return twice, err
}
