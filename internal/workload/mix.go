package workload

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/workload/parse"
)

// share is one entry of a mix.
type share struct {
	name   string
	path   string // empty if the name is the path
	weight int
}

// parseMix leaves out the entries whose weight is zero.
func parseMix(text string) ([]share, error) {
	var shares []share
	for _, entry := range splitMix(text) {
		sh, err := parseShare(entry, strings.Contains(text, ":"))
		if err != nil {
			return nil, fmt.Errorf("--mix: %w", err)
		}
		if slices.ContainsFunc(shares, func(other share) bool { return other.name == sh.name }) {
			return nil, fmt.Errorf("--mix names %s twice", sh.name)
		}
		shares = append(shares, sh)
	}
	if shares = slices.DeleteFunc(shares, func(sh share) bool { return sh.weight == 0 }); len(shares) == 0 {
		return nil, errors.New("--mix: no class has a weight above zero")
	}
	return shares, nil
}

// splitMix cuts at commas, except those in a query that has not yet come to
// its weight.
func splitMix(text string) []string {
	weighted := regexp.MustCompile(`:\s*\d+%?\s*$`)
	var entries []string
	for piece := range strings.SplitSeq(text, ",") {
		last := len(entries) - 1
		if last >= 0 && strings.Contains(entries[last], "?") && !weighted.MatchString(entries[last]) && !strings.Contains(piece, "=/") {
			entries[last] += "," + piece
		} else {
			entries = append(entries, piece)
		}
	}
	return entries
}

func parseShare(entry string, weighted bool) (share, error) {
	sh := share{weight: 1}
	colon := strings.LastIndex(entry, ":")
	head := entry
	if colon >= 0 {
		head = entry[:colon]
	}
	name, path, hasPath := strings.Cut(head, "=")
	sh.name, sh.path = strings.Trim(name, "/ "), strings.TrimSpace(path)
	switch {
	case sh.name == "" || strings.ContainsAny(sh.name, "?: "):
		return sh, errors.New("each entry is NAME:WEIGHT or NAME=/PATH:WEIGHT, and commas part them")
	case hasPath && !strings.HasPrefix(sh.path, "/"):
		return sh, fmt.Errorf("the path of %s must begin with /; for shares, write NAME:WEIGHT", sh.name)
	case !weighted:
		return sh, nil
	}
	var err error
	if sh.weight, err = parse.Whole[int](strings.TrimSuffix(strings.TrimSpace(entry[colon+1:]), "%")); err != nil || colon < 0 {
		return sh, fmt.Errorf("%s needs a whole number as its weight, such as %[1]s:10", sh.name)
	}
	return sh, nil
}

func mixRequests(base *url.URL, mix string) ([]request, error) {
	shares, err := parseMix(mix)
	var requests []request
	for _, sh := range shares {
		r := request{name: sh.name, weight: sh.weight, base: base, path: text{value: sh.name}}
		if sh.path != "" {
			r.base, r.path.value = origin(base), sh.path
		}
		requests = append(requests, r)
	}
	return requests, err
}

// reweigh applies a mix to a scenario's requests, which it picks by name.
func reweigh(requests []request, mix string) ([]request, error) {
	shares, err := parseMix(mix)
	var names []string
	for _, r := range requests {
		names = append(names, r.name)
	}
	var picked []request
	for _, sh := range shares {
		i := slices.Index(names, sh.name)
		if i < 0 {
			nearest, _ := parse.Nearest(sh.name, names)
			return nil, fmt.Errorf("--mix: the scenario has no request named %s: the nearest is %s", sh.name, nearest)
		}
		if sh.path != "" {
			return nil, errors.New("--mix can weigh a scenario's requests, but not give them paths")
		}
		r := requests[i]
		r.weight = sh.weight
		picked = append(picked, r)
	}
	return picked, err
}
