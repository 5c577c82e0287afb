// Package stack recognizes the servers and proxies that the docs have a recipe for.
package stack

import (
	"regexp"
	"slices"
)

// Name is a server or a proxy that docs/recipes.md has a section on. Its value
// is that section's anchor.
type Name string

// The stacks.
const (
	Compose  Name = "docker-compose"
	Uvicorn  Name = "uvicorn"
	Gunicorn Name = "gunicorn"
	Puma     Name = "puma"
	PHPFPM   Name = "php-fpm"
	Node     Name = "node"
	Nginx    Name = "nginx"
	Caddy    Name = "caddy"
	HAProxy  Name = "haproxy"
	Traefik  Name = "traefik"
)

type signature struct {
	stack   Name
	pattern *regexp.Regexp
}

// An application server comes before the proxy that may stand in front of it.
var signatures = []signature{
	{Compose, regexp.MustCompile(`(?i)\bdocker[ -]compose\b`)},
	{Uvicorn, regexp.MustCompile(`(?i)\buvicorn\b`)},
	{Gunicorn, regexp.MustCompile(`(?i)\bgunicorn\b`)},
	{Puma, regexp.MustCompile(`(?i)\bpuma(ctl)?\b`)},
	{PHPFPM, regexp.MustCompile(`(?i)\bphp[\d.]*-fpm`)},
	{Node, regexp.MustCompile(`(?i)\bpm2\b|^node$`)},
	{Nginx, regexp.MustCompile(`(?i)\b(nginx|openresty)\b`)},
	{Caddy, regexp.MustCompile(`(?i)\bcaddy\b`)},
	{HAProxy, regexp.MustCompile(`(?i)\bhaproxy\b`)},
	{Traefik, regexp.MustCompile(`(?i)\btraefik\b`)},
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
	return advice + " See docs/recipes.md#" + string(stack) + "."
}
