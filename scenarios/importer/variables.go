package importer

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// variables are the ${VARIABLES} of a scenario. Until it is written, each is a random placeholder of lower-case letters
// and digits, which no input can contain and no encoding changes. That keeps them apart from a literal "${".
type variables struct {
	prefix      string
	placeholder *regexp.Regexp
	all         []*variable
	tooMany     bool
}

const maxVariables = 300

type variable struct {
	name        string
	description string // what it is to be set to
	fallback    string
	secret      string // the credential that it replaces, if it does
	placeholder string
	written     bool // it is in the scenario
}

func newVariables() *variables {
	prefix := "v" + strings.ToLower(rand.Text())
	return &variables{prefix: prefix, placeholder: regexp.MustCompile(prefix + `(\d+)v`)}
}

func (vs *variables) find(name string) *variable {
	if i := slices.IndexFunc(vs.all, func(v *variable) bool { return v.name == name }); i >= 0 {
		return vs.all[i]
	}
	return nil
}

// named returns the variable that the input calls by this name.
func (vs *variables) named(name, description string) *variable {
	if v := vs.find(name); v != nil {
		return v
	}
	if len(vs.all) == maxVariables {
		vs.tooMany = true
		return vs.all[0]
	}
	v := &variable{name: name, description: description, placeholder: fmt.Sprint(vs.prefix, len(vs.all), "v")}
	vs.all = append(vs.all, v)
	return v
}

var (
	wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)
	notInNames   = regexp.MustCompile(`[^A-Z0-9]+`)
)

// upperSnake turns "apiKey" and "api-key" into "API_KEY".
func upperSnake(name string) string {
	name = strings.ToUpper(wordBoundary.ReplaceAllString(name, "${1}_$2"))
	return strings.Trim(notInNames.ReplaceAllString(name, "_"), "_")
}

// unique returns a new variable, named after a header or a field, with a number added if that name is taken.
func (vs *variables) unique(after, description string) *variable {
	base := strings.TrimLeft(strings.TrimPrefix(upperSnake(after), "X_"), "0123456789_")
	// Every shell sets PWD, so a run would silently send the working directory.
	if base == "" || base == "PWD" || len(base) > 40 {
		base = "SECRET"
	}
	name := base
	for n := 2; !vs.tooMany && vs.find(name) != nil; n++ {
		name = fmt.Sprint(base, "_", n)
	}
	return vs.named(name, description)
}

// describedAs returns the placeholder of the one variable that has a description.
func (vs *variables) describedAs(after, description string) string {
	description = sanitize(description, 100)
	if i := slices.IndexFunc(vs.all, func(v *variable) bool { return v.description == description }); i >= 0 {
		return vs.all[i].placeholder
	}
	return vs.unique(after, description).placeholder
}

// placeholderFor gives a credential a variable. Text that is empty or holds a variable already is returned as it is.
func (vs *variables) placeholderFor(secret, after, description string) string {
	if secret == "" || vs.occurIn(secret) {
		return secret
	}
	if i := slices.IndexFunc(vs.all, func(v *variable) bool { return v.secret == secret }); i >= 0 {
		return vs.all[i].placeholder
	}
	v := vs.unique(after, description)
	v.secret = secret
	return v.placeholder
}

func (vs *variables) occurIn(text string) bool {
	return strings.Contains(strings.ToLower(text), vs.prefix)
}

func (vs *variables) isPlaceholder(text string) bool {
	return text != "" && vs.placeholder.FindString(text) == text
}

func (vs *variables) replace(text string, with func(*variable) string) string {
	return vs.placeholder.ReplaceAllStringFunc(text, func(placeholder string) string {
		index, _ := strconv.Atoi(placeholder[len(vs.prefix) : len(placeholder)-1]) // it is digits
		return with(vs.all[index])
	})
}

// forNote returns text for a note.
func (vs *variables) forNote(text string) string {
	return vs.replace(text, func(v *variable) string { return "${" + v.name + "}" })
}

// forScenario returns text for the scenario, which then needs its variables.
func (vs *variables) forScenario(text string) string {
	vs.replace(text, func(v *variable) string {
		v.written = v.fallback == ""
		return ""
	})
	return vs.forComment(text)
}

// forComment returns text in the scenario's syntax.
func (vs *variables) forComment(text string) string {
	// A dollar sign before a variable would make that text, so it becomes a default.
	text = strings.ReplaceAll(template.Quote(text), "$"+vs.prefix, "${DOLLAR_SIGN:-$}"+vs.prefix)
	return vs.replace(text, func(v *variable) string {
		if v.fallback != "" {
			return "${" + v.name + ":-" + v.fallback + "}"
		}
		return "${" + v.name + "}"
	})
}

// instructions is a sentence that names the variables which the scenario needs, or empty.
func (vs *variables) instructions() string {
	var needed []string
	for _, v := range vs.all {
		if v.written {
			needed = append(needed, fmt.Sprintf("%s (%s)", v.name, v.description))
		}
	}
	if len(needed) == 0 {
		return ""
	}
	return "Before the run, set " + human.List(needed) + "."
}
