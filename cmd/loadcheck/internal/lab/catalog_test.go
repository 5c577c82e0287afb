//go:build unix

package lab

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/loadgen"
)

func TestListAndDocsNameEveryExperiment(t *testing.T) {
	t.Parallel()
	docs, err := os.ReadFile("../../../../docs/lab.md")
	if err != nil {
		t.Fatal(err)
	}
	recipes, err := os.ReadFile("../../../../docs/recipes.md")
	if err != nil {
		t.Fatal(err)
	}
	docs = append(docs, recipes...)
	list := bin.Run(t, "lab", "--list")
	for _, name := range Names() {
		if !strings.Contains(list.Stdout, name+"  ") || !strings.Contains(string(docs), "`"+name+"`") {
			t.Errorf("%s is missing from the docs, or from the list", name)
		}
	}
}

func TestLikeTakesOverTheSetupButNotTheClaims(t *testing.T) {
	t.Parallel()
	const text = "like: haproxy-rolling\ntitle: Mine\nrps: 50\nconfig: {backend: option abortonclose}\n"
	e, err := read(writeExperiment(t, "mine.yaml", text))
	if err != nil {
		t.Fatal(err)
	}
	first, second := e.Cases[0], e.Cases[1]
	if e.Name != "mine" || e.Finding != "" || e.Published != nil || first.Expect != nil {
		t.Errorf("claims were passed on: %+v", e)
	}
	if first.Setup.RPS != 50 || !strings.Contains(first.Setup.Config["defaults"], "retries 3") ||
		first.Setup.Config["backend"] != "option abortonclose" ||
		!strings.Contains(second.Setup.Config["backend"], "disable-l7-retry") {
		t.Errorf("the setups are %+v and %+v", first.Setup, second.Setup)
	}
}

func TestAFileFromAWindowsEditorReadsTheSame(t *testing.T) {
	t.Parallel()
	text, err := readSource("haproxy-rolling")
	if err != nil {
		t.Fatal(err)
	}
	clean, _ := read("haproxy-rolling")
	asSaved := "\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n")
	saved, err := read(writeExperiment(t, "haproxy-rolling.yml", asSaved))
	if err == nil {
		saved.source = clean.source
	}
	if err != nil || !reflect.DeepEqual(clean, saved) {
		t.Errorf("got %+v, %v", saved, err)
	}
}

func TestOnlyTheIDIsFilledIn(t *testing.T) {
	t.Parallel()
	e, err := read(writeExperiment(t, "mine.yaml", `
like: gunicorn-sync
title: Mine
mix:
  - {class: a, path: "/x?y=${HOME}", json: '{"ref": "{{id}}", "text": "{{seq}} ${HOME}"}'}
  - {class: a, path: /, weight: 0}`))
	if err != nil {
		t.Fatal(err)
	}
	load, err := e.load(e.Cases[0].Setup, "127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	write := load.Requests[0]
	sent := write.Vary(loadgen.Turn{ID: "7"})
	got := fmt.Sprintf("%s %s %s %s", load.Requests[1].Class, write.Method, sent.Target, sent.Body)
	if want := `a POST /x?y=$%7BHOME%7D&lab=7 {"ref": "7", "text": "{{seq}} ${HOME}"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadFilesAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	const like = "like: nginx-killed\ntitle: Mine\n"
	const app = "like: gunicorn-sync\ntitle: Mine\n"
	const compose = "like: compose-recreate\ntitle: Mine\n"
	for text, want := range map[string]string{
		"":                                                  "is empty",
		strings.Repeat("#", maxFileSize+1):                  "1 MiB",
		"like: nginx-killed":                                "no title",
		"like: ./mine.yaml":                                 "not a built-in experiment",
		like + "replica: [a]":                               `line 3: unknown key "replica"`,
		like + "proxy: apache":                              "caddy, haproxy, nginx and traefik",
		like + "deploy: []":                                 "must each have an entry",
		like + "deploy: [stop: c]":                          `step 1: there is no replica "c", only a and b`,
		like + "deploy: [{stop: a, see: v2}]":               "exactly one of",
		like + "deploy: [start: c]":                         "start and version",
		like + "deploy: [{stop: a, quiet: 1s}]":             "quiet goes with drain",
		like + "deploy: [touch: ../x]":                      "not a name",
		like + "cases: [name: ../x]":                        "not a name",
		like + "cases: [name: x, name: x]":                  "two cases",
		like + "timing: {deploy-at: 1m}":                    "before dur",
		like + "mix: [path: '@elsewhere/']":                 "begin with /",
		like + "config: {locaton: x}":                       "only http, location and main",
		like + "config: {http: '{{.Host}}'}":                "Host",
		like + "columns: [p142]":                            `"p142" is not a figure`,
		like + "expect: [errors~0]":                         "not a condition",
		like + "expect: [slwo.errors==0]":                   `no class "slwo"`,
		like + "expect: [errors<few]":                       "not a number",
		like + "streams: [path: '@elsewhere/']":             "begin with /",
		like + "mix: [{path: /, verify: {path: .example}}]": "begin with /",
		like + "mix: [{path: /, weight: -1}]":               `default: weight: "-1" is not`,
		like + "stack: rails":                               "write a folder of your own as ./rails",
		like + "stack: ./missing":                           "stack.yaml: no such file",
		like + "command: ./serve":                           "command goes with a stack",
		like + "deploy: [install: v2]":                      "install needs a stack",
		like + "deploy: [{stop: a, in: b}]":                 "in goes with install or run",
		like + "deploy: [{run: ls, in: c}]":                 `no replica "c"`,
		like + `deploy: [run: '{{program "pm2"}}']`:         `"pm2" is not listed under needs`,
		like + `deploy: [run: '{{image "nginx"}}']`:         "only the compose driver has images",
		like + "needs: [program: /bin/sh]":                  "a program on PATH",
		app + "replicas: [a, b]":                            "without a proxy",
		app + "deploy: [route: [app]]":                      "route needs a proxy",
		compose + "deploy: [stop: blue]":                    "use run",
		compose + "proxy: nginx":                            "belong in compose.yaml",
	} {
		_, err := Select([]string{writeExperiment(t, "mine.yaml", text)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}
