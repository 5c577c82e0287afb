// Package mix reads lists of classes and weights, such as "fast:90,slow:10".
package mix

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
	shares = slices.DeleteFunc(shares, func(sh share) bool { return sh.weight == 0 })
	if len(shares) == 0 {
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
		inQuery := last >= 0 && strings.Contains(entries[last], "?") && !weighted.MatchString(entries[last])
		if inQuery && !strings.Contains(piece, "=/") {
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
	weight, err := parse.Whole[int](strings.TrimSuffix(strings.TrimSpace(entry[colon+1:]), "%"))
	sh.weight = weight
	if err != nil || colon < 0 {
		return sh, fmt.Errorf("%s needs a whole number as its weight, such as %[1]s:10", sh.name)
	}
	return sh, nil
}

// Requests returns a request for each class, under a base URL.
func Requests(base *url.URL, mix string) ([]request.Request, error) {
	shares, err := parseMix(mix)
	var requests []request.Request
	for _, sh := range shares {
		r := request.Request{Name: sh.name, Weight: sh.weight, Base: base, Path: template.Text{Value: sh.name}}
		if sh.path != "" {
			r.Base = request.Origin(base)
			r.Path.Value = sh.path
		}
		requests = append(requests, r)
	}
	return requests, err
}

// Reweigh applies a mix to a scenario's requests, which it picks by name.
func Reweigh(requests []request.Request, mix string) ([]request.Request, error) {
	shares, err := parseMix(mix)
	var names []string
	for _, r := range requests {
		names = append(names, r.Name)
	}
	var picked []request.Request
	for _, sh := range shares {
		i := slices.Index(names, sh.name)
		if i < 0 {
			nearest, _ := parse.Nearest(sh.name, names)
			const unknown = "--mix: the scenario has no request named %s: the nearest is %s"
			return nil, fmt.Errorf(unknown, sh.name, nearest)
		}
		if sh.path != "" {
			return nil, errors.New("--mix can weigh a scenario's requests, but not give them paths")
		}
		r := requests[i]
		r.Weight = sh.weight
		picked = append(picked, r)
	}
	return picked, err
}
