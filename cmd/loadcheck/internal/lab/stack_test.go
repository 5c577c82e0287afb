//go:build unix

package lab

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// writeFolder writes files into a new folder, and returns its path.
func writeFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := replaceFile(filepath.Join(dir, name), text); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// ownStack is a user's stack, saved by a Windows editor. Its server is a script
// around the demo backend, so that the test needs no other program.
func ownStack(t *testing.T, experiment string) string {
	t.Helper()
	dir := writeFolder(t, map[string]string{
		"mine/stack.yaml": `
driver: command
command: ./serve.sh
env: {WHERE: "{{.Addr}}"}
log: {began: '"event":"start"', answered: '"event":"end"'}`,
		"mine/serve.sh": "\uFEFF#!/bin/sh\r\n" +
			`exec {{program "loadcheck"}} serve --listen "$WHERE" --app-version {{.Version}} --log - "$@"` + "\r\n",
		"mine.yaml": `
title: Mine
stack: ./mine
replicas: [app]
mix: [path: "/fast?a=b"]
timing: {dur: 0s, deploy-at: 1s, stable-for: 1s}
` + experiment,
	})
	return filepath.Join(dir, "mine.yaml")
}

func TestAStackOfOnesOwnIsOnlyFiles(t *testing.T) {
	t.Parallel()
	cmd := newLabCommand(t, "--repeat=1", "--parallel=4", "--json=-", ownStack(t, `
cases:
  - name: restarted
    deploy: [stop: app, {start: app, version: v2}]
  - name: forgot-to-restart
    deploy: [install: v2, run: grep -q v2 serve.sh]
  - name: script-fails
    deploy: [run: "echo no such unit; false; true"]
  - name: logs-nothing
    serve: [--log=/dev/null]
    deploy: [sleep: 1ms]
`))
	cmd.finish()
	runs := cmd.report().Experiments[0].Runs
	restarted, forgot := runs[0], runs[1]
	ok := restarted.Summary.Counts["ok"]
	if restarted.Error != "" || restarted.NotDeployed || ok == 0 || restarted.Served != ok {
		t.Errorf("restarted: %+v", restarted)
	}
	if forgot.Error != "" || !forgot.NotDeployed {
		t.Errorf("a version that never answered counts as deployed: %+v", forgot)
	}
	if row := cmd.report().Experiments[0].Rows[1]; row.Outcome == LostNothing {
		t.Errorf("a deploy that never happened has the outcome %+v", row)
	}
	if got := runs[2].Error; !strings.Contains(got, "step 1: the script ended (exit status 1): no such unit") {
		t.Errorf("a failed script gave %q", got)
	}
	if got := runs[3].Error; !strings.Contains(got, "the servers' logs lack") {
		t.Errorf("an empty log, which cannot show a double execution, gave %q", got)
	}
}

func TestWhatIsMissingIsSkippedUnlessItWasAskedForByName(t *testing.T) {
	programs := writeFolder(t, map[string]string{
		"old/nginx": "#!/bin/sh\necho nginx/1.22.1", "new/nginx": "#!/bin/sh\necho nginx/1.100.0",
	})
	choose := func(args ...string) (*Lab, error) {
		experiments, err := Select(args)
		if err != nil {
			t.Fatal(err)
		}
		return New(t.Context(), experiments, Options{})
	}
	needsNew := writeExperiment(t, "new.yaml",
		"like: nginx-killed\ntitle: New\nneeds: [{program: nginx, at-least: 1.27.4, install: get a newer one}]")

	t.Setenv("PATH", filepath.Join(programs, "old"))
	l, err := choose()
	if err != nil {
		t.Fatal(err)
	}
	notes := strings.Join(l.report(nil).notes(), "\n")
	for _, want := range []string{"gunicorn-sync", "apt-get install gunicorn", "--global pm2", "compose-rolling"} {
		if !strings.Contains(notes, want) || strings.Contains(notes, "nginx-killed") {
			t.Errorf("the notes lack %q, or skip too much:\n%s", want, notes)
		}
	}
	for arg, want := range map[string]string{
		"puma": "apt-get install puma", "php-fpm-reload": "apt-get install php-fpm",
		needsNew: "nginx 1.22.1 is older than 1.27.4: get a newer one",
	} {
		if _, err := choose("nginx", arg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}

	t.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Join(programs, "new"))
	if l, err = choose(needsNew); err != nil || l.report(nil).Results[0].ProxyVersion != "1.100.0" {
		t.Errorf("the newer nginx, later on PATH, was not found: %v", err)
	}
}

func TestAComposeProjectMayNotReachBeyondItself(t *testing.T) {
	t.Parallel()
	for resolved, want := range map[string]string{
		`{"services": {"a": {"ports": [{"host_ip": "127.0.0.1"}, {"host_ip": "::1"}]}}}`:    "",
		`{"volumes": {"a": {"name": "ours_a"}, "b": {"name": "shared", "external": true}}}`: "",
		`{"services": {"a": {"ports": [{"host_ip": "127.0.0.1"}, {"published": "80"}]}}}`:   "beyond loopback",
		`{"services": {"a": {"ports": [{"host_ip": "0.0.0.0"}]}}}`:                          "beyond loopback",
		`{"services": {"a": {"network_mode": "host"}}}`:                                     "host's network",
		`{"volumes": {"a": {"name": "database"}}}`:                                          `"database" may exist`,
		`{"networks": {"default": {"name": "ours_default"}, "a": {"name": "backbone"}}}`:    `"backbone" may exist`,
	} {
		var model composeModel
		if err := json.Unmarshal([]byte(resolved), &model); err != nil {
			t.Fatal(err)
		}
		err := model.checkContained("ours")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", resolved, err, want)
		}
	}
}

func TestRecipesHoldNothingThatOnlyTheLabNeeds(t *testing.T) {
	t.Parallel()
	all, err := Select(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range all {
		for _, c := range e.Cases {
			recipe, err := e.recipe(c.Setup, c.Setup.Deploy)
			if err != nil || len(recipe.Files) == 0 || len(recipe.Steps) != len(c.Setup.Deploy) {
				t.Fatalf("%s: %+v, %v", e.Name, recipe, err)
			}
			for _, file := range recipe.Files {
				if strings.Contains(file.Text, "X-Lab") || strings.Contains(file.Text, "{{") {
					t.Errorf("%s: %s is\n%s", e.Name, file.Name, file.Text)
				}
			}
		}
	}
}
