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

// variables are the ${VARIABLES} of a scenario. Until it is written, each has a stand-in of lower-case letters and
// digits. No input can hold one, and no encoding changes it. So "${" in the input stays text, and a variable stays one.
type variables struct {
	prefix  string
	standIn *regexp.Regexp
	all     []*variable
	tooMany bool
}

const maxVariables = 300

type variable struct {
	name     string
	meaning  string // what it is to be set to
	fallback string
	secret   string // the credential that it replaces, if it does
	standIn  string
	written  bool // it is in the scenario
}

func newVariables() *variables {
	prefix := "v" + strings.ToLower(rand.Text())
	return &variables{prefix: prefix, standIn: regexp.MustCompile(prefix + `(\d+)v`)}
}

func (vs *variables) find(name string) *variable {
	if i := slices.IndexFunc(vs.all, func(v *variable) bool { return v.name == name }); i >= 0 {
		return vs.all[i]
	}
	return nil
}

// named returns the variable that the input calls by this name.
func (vs *variables) named(name, meaning string) *variable {
	if v := vs.find(name); v != nil {
		return v
	}
	if len(vs.all) == maxVariables {
		vs.tooMany = true
		return vs.all[0]
	}
	v := &variable{name: name, meaning: meaning, standIn: fmt.Sprint(vs.prefix, len(vs.all), "v")}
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

// fresh returns a new variable, named after a header or a field.
func (vs *variables) fresh(after, meaning string) *variable {
	base := strings.TrimLeft(strings.TrimPrefix(upperSnake(after), "X_"), "0123456789_")
	// The shell's own PWD would be sent without a word.
	if base == "" || base == "PWD" || len(base) > 40 {
		base = "SECRET"
	}
	name := base
	for n := 2; !vs.tooMany && vs.find(name) != nil; n++ {
		name = fmt.Sprint(base, "_", n)
	}
	return vs.named(name, meaning)
}

// hide returns the stand-in for a credential. Text that is empty or holds a variable already is left as it is.
func (vs *variables) hide(secret, after, meaning string) string {
	if secret == "" || vs.areIn(secret) {
		return secret
	}
	if i := slices.IndexFunc(vs.all, func(v *variable) bool { return v.secret == secret }); i >= 0 {
		return vs.all[i].standIn
	}
	v := vs.fresh(after, meaning)
	v.secret = secret
	return v.standIn
}

func (vs *variables) areIn(text string) bool {
	return strings.Contains(strings.ToLower(text), vs.prefix)
}

func (vs *variables) isOne(text string) bool {
	return text != "" && vs.standIn.FindString(text) == text
}

func (vs *variables) replace(text string, with func(*variable) string) string {
	return vs.standIn.ReplaceAllStringFunc(text, func(standIn string) string {
		index, _ := strconv.Atoi(standIn[len(vs.prefix) : len(standIn)-1]) // it is digits
		return with(vs.all[index])
	})
}

// show returns text for a note.
func (vs *variables) show(text string) string {
	return vs.replace(text, func(v *variable) string { return "${" + v.name + "}" })
}

// write returns text for the scenario.
func (vs *variables) write(text string) string {
	// A dollar sign before a variable would make that text, so it becomes a default.
	text = strings.ReplaceAll(template.Quote(text), "$"+vs.prefix, "${DOLLAR_SIGN:-$}"+vs.prefix)
	return vs.replace(text, func(v *variable) string {
		if v.fallback != "" {
			return "${" + v.name + ":-" + v.fallback + "}"
		}
		v.written = true
		return "${" + v.name + "}"
	})
}

// toSet is a sentence that names the variables which the scenario needs, or empty.
func (vs *variables) toSet() string {
	var needed []string
	for _, v := range vs.all {
		if v.written {
			needed = append(needed, fmt.Sprintf("%s (%s)", v.name, v.meaning))
		}
	}
	if len(needed) == 0 {
		return ""
	}
	return "Before the run, set " + human.List(needed) + "."
}
