package request

import (
	"fmt"
	"slices"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// scope says which captured values a request may use.
type scope struct {
	made []string // captured before the request is sent
	all  []string // captured at some step of its login or journey
}

// within returns the scope of the first of some steps.
func (s scope) within(steps []Request) scope {
	s.all = slices.Concat(s.made, captureNames(steps...))
	return s
}

// after returns the scope of what follows a step.
func (s scope) after(step Request) scope {
	s.made = slices.Concat(s.made, captureNames(step))
	return s
}

func captureNames(steps ...Request) []string {
	var names []string
	for _, step := range steps {
		for _, capture := range step.Capture {
			names = append(names, capture.Name)
		}
	}
	return names
}

func (s scope) isLater(name string) bool {
	return slices.Contains(s.all, name) && !slices.Contains(s.made, name)
}

// check refuses a captured value that a request could not have.
func (s scope) check(parts template.Template) error {
	for _, part := range parts {
		if part.Captured != "" && !slices.Contains(s.made, part.Captured) {
			return parse.OnLine(part.Line, s.missing(part.Captured))
		}
	}
	return nil
}

func (s scope) missing(name string) error {
	if s.isLater(name) {
		return fmt.Errorf("{{captured.%s}} is used before it is captured", name)
	}
	if nearest, slip := parse.Nearest(name, s.made); slip {
		return fmt.Errorf("{{captured.%s}} is unknown: did you mean {{captured.%s}}?", name, nearest)
	}
	return fmt.Errorf("{{captured.%s}} is unknown: capture it in the login, or in an earlier step of the same journey",
		name)
}

// withoutLater returns the headers that need nothing which is captured later.
func (s scope) withoutLater(header Headers) Headers {
	needsLater := func(value template.Text) bool { return slices.ContainsFunc(value.CapturedNames(), s.isLater) }
	kept := Headers{}
	for name, values := range header {
		if !slices.ContainsFunc(values, needsLater) {
			kept[name] = values
		}
	}
	return kept
}
