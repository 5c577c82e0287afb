// Package stack recognizes the servers and proxies that the docs have a recipe for.
package stack

import (
	"regexp"
	"slices"
)

// Name is a server or a proxy that docs/recipes.md has a section on. Its value
// is that section's anchor.
type Name string

type signature struct {
	stack   Name
	pattern *regexp.Regexp
}

// An application server comes before the proxy that may stand in front of it.
var signatures = []signature{
	{"docker-compose", regexp.MustCompile(`(?i)\bdocker[ -]compose\b`)},
	{"uvicorn", regexp.MustCompile(`(?i)\buvicorn\b`)},
	{"gunicorn", regexp.MustCompile(`(?i)\bgunicorn\b`)},
	{"puma", regexp.MustCompile(`(?i)\bpuma(ctl)?\b`)},
	{"php-fpm", regexp.MustCompile(`(?i)\bphp[\d.]*-fpm`)},
	{"node", regexp.MustCompile(`(?i)\bpm2\b|^node$`)},
	{"nginx", regexp.MustCompile(`(?i)\b(nginx|openresty)\b`)},
	{"caddy", regexp.MustCompile(`(?i)\bcaddy\b`)},
	{"haproxy", regexp.MustCompile(`(?i)\bhaproxy\b`)},
	{"traefik", regexp.MustCompile(`(?i)\btraefik\b`)},
}

// In returns the stack that a deploy command or a Server header names, or
// nothing.
func In(text string) Name {
	i := slices.IndexFunc(signatures, func(s signature) bool { return s.pattern.MatchString(text) })
	if i < 0 {
		return ""
	}
	return signatures[i].stack
}

// WithRecipe adds to a piece of advice where the stack's tested recipe is.
func WithRecipe(advice string, stack Name) string {
	if stack == "" {
		return advice
	}
	return advice + " For a tested recipe, see docs/recipes.md#" + string(stack) + "."
}
