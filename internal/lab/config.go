package lab

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// site is what a config template, and the parts that go into it, can refer to.
type site struct {
	Addr, Admin string            // the proxy's addresses
	Dir         string            // its working folder
	Generation  int               // 1 for the first config
	Replica     map[string]string // every replica's address, by name
	Routed      map[string]string // and of those that are routed to
}

// render makes a config. The template takes in an experiment's parts with
// {{part "NAME" "INDENT"}}.
func (k proxyKind) render(parts map[string]string, where site) (string, error) {
	offered := map[string]bool{}
	text, err := expand(k.Config, k.template, where, template.FuncMap{
		"part": func(name, indent string) (string, error) {
			offered[name] = true
			text, err := expand("config."+name, parts[name], where, nil)
			return strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+indent), err
		},
	})
	if err != nil {
		return "", err
	}
	for name := range parts {
		if !offered[name] {
			return "", fmt.Errorf("config: %s has no part %q, only %s", k.Config, name, human.List(slices.Sorted(maps.Keys(offered))))
		}
	}
	var config strings.Builder
	for line := range strings.Lines(text) {
		if line == "\n" || strings.TrimSpace(line) != "" { // not the indent of an empty part
			config.WriteString(line)
		}
	}
	return config.String(), nil
}

func expand(name, text string, where site, funcs template.FuncMap) (string, error) {
	parsed, err := template.New(name).Option("missingkey=error").Funcs(funcs).Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = parsed.Execute(&out, where)
	return out.String(), err
}
