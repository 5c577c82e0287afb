package finding

import (
	"regexp"
	"slices"
)

// Stack is a server or a proxy that docs/recipes.md has a section on. Its value
// is that section's anchor.
type Stack string

type stackSign struct {
	stack Stack
	sign  *regexp.Regexp
}

// An application server comes before the proxy that may stand in front of it.
var stackSigns = []stackSign{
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

// StackIn returns the stack that a deploy command or a Server header names, or
// nothing.
func StackIn(text string) Stack {
	i := slices.IndexFunc(stackSigns, func(s stackSign) bool { return s.sign.MatchString(text) })
	if i < 0 {
		return ""
	}
	return stackSigns[i].stack
}

// WithRecipe adds to a piece of advice where the stack's tested recipe is.
func WithRecipe(advice string, stack Stack) string {
	if stack == "" {
		return advice
	}
	return advice + " For a tested recipe, see docs/recipes.md#" + string(stack) + "."
}
