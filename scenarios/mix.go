package scenarios

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// mixEntry is one class of a --mix, such as "fast:90".
type mixEntry struct {
	name   string
	path   string // empty if the name is the path
	weight int
}

// parseMix leaves out the entries whose weight is zero.
func parseMix(text string) ([]mixEntry, error) {
	var entries []mixEntry
	for _, part := range splitMix(text) {
		entry, err := parseMixEntry(part, strings.Contains(text, ":"))
		if err != nil {
			return nil, fmt.Errorf("--mix: %w", err)
		}
		if slices.ContainsFunc(entries, func(other mixEntry) bool { return other.name == entry.name }) {
			return nil, fmt.Errorf("--mix names %s twice", entry.name)
		}
		entries = append(entries, entry)
	}
	entries = slices.DeleteFunc(entries, func(entry mixEntry) bool { return entry.weight == 0 })
	if len(entries) == 0 {
		return nil, errors.New("--mix: no class has a weight above zero")
	}
	return entries, nil
}

// splitMix cuts at commas, except those in a query that has not yet come to
// its weight.
func splitMix(text string) []string {
	weighted := regexp.MustCompile(`:\s*\d+%?\s*$`)
	var entries []string
	for piece := range strings.SplitSeq(text, ",") {
		last := len(entries) - 1
		inQuery := last >= 0 && strings.Contains(entries[last], "?") && !weighted.MatchString(entries[last])
		if inQuery && !strings.Contains(piece, "=/") {
			entries[last] += "," + piece
		} else {
			entries = append(entries, piece)
		}
	}
	return entries
}

func parseMixEntry(text string, weighted bool) (mixEntry, error) {
	entry := mixEntry{weight: 1}
	colon := strings.LastIndex(text, ":")
	head := text
	if colon >= 0 {
		head = text[:colon]
	}
	name, path, hasPath := strings.Cut(head, "=")
	entry.name, entry.path = strings.Trim(name, "/ "), strings.TrimSpace(path)
	switch {
	case entry.name == "" || strings.ContainsAny(entry.name, "?: "):
		return entry, errors.New("each entry is NAME:WEIGHT or NAME=/PATH:WEIGHT, and commas part them")
	case hasPath && !strings.HasPrefix(entry.path, "/"):
		return entry, fmt.Errorf("the path of %s must begin with /; for shares, write NAME:WEIGHT", entry.name)
	case !weighted:
		return entry, nil
	}
	weight, err := parse.Whole[int](strings.TrimSuffix(strings.TrimSpace(text[colon+1:]), "%"))
	entry.weight = weight
	if err != nil || colon < 0 {
		return entry, fmt.Errorf("%s needs a whole number as its weight, such as %[1]s:10", entry.name)
	}
	return entry, nil
}

// mixRequests returns a request for each class, under a base URL.
func mixRequests(base *url.URL, mix string) ([]request.Request, error) {
	entries, err := parseMix(mix)
	var requests []request.Request
	for _, entry := range entries {
		r := request.Request{Name: entry.name, Weight: entry.weight, Base: base, Path: template.Text{Value: entry.name}}
		if entry.path != "" {
			r.Base = request.Origin(base)
			r.Path.Value = entry.path
		}
		requests = append(requests, r)
	}
	return requests, err
}

// applyMix applies a mix to a scenario's requests, which it picks by name.
func applyMix(requests []request.Request, mix string) ([]request.Request, error) {
	entries, err := parseMix(mix)
	var names []string
	for _, r := range requests {
		names = append(names, r.Name)
	}
	var picked []request.Request
	for _, entry := range entries {
		i := slices.Index(names, entry.name)
		if i < 0 {
			nearest, _ := parse.Nearest(entry.name, names)
			const unknown = "--mix: the scenario has no request named %s: the nearest is %s"
			return nil, fmt.Errorf(unknown, entry.name, nearest)
		}
		if entry.path != "" {
			return nil, errors.New("--mix can weigh a scenario's requests, but not give them paths")
		}
		r := requests[i]
		r.Weight = entry.weight
		picked = append(picked, r)
	}
	return picked, err
}
