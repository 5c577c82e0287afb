//go:build unix

package lab

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/testkit/browser"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
)

// copyAll presses each listing's button. A script's click may not reach the clipboard, so
// it then does what the browser would: it asks the page, and otherwise takes the selection.
const copyAll = `
	return [...document.querySelectorAll("details > .copy")].map((button) => {
		button.parentNode.open = true;
		button.click();
		const copy = new ClipboardEvent("copy", { bubbles: true, cancelable: true, clipboardData: new DataTransfer() });
		return document.body.dispatchEvent(copy) ? String(getSelection()) : copy.clipboardData.getData("text/plain");
	});
`

func TestEveryConfigThatIsCopiedFromThePageLoads(t *testing.T) {
	t.Parallel()
	var all Report
	var files []File
	needs := map[File][]requirement{}
	for _, name := range Names() {
		e, err := read(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range e.Cases {
			recipe, err := e.recipe(c.Setup, nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, file := range recipe.Files {
				if !slices.Contains(files, file) {
					files, needs[file] = append(files, file), e.requirements()
					all.Results = append(all.Results, resultShowing(t, file))
				}
			}
		}
	}
	var page bytes.Buffer
	if err := WriteHTML(&page, &all); err != nil {
		t.Fatal(err)
	}
	browser.Each(t, func(t *testing.T, b browser.Browser) {
		copies := reporttest.Act(t, b, reporttest.Visit{Page: page.Bytes(), Width: reporttest.Laptop, Script: copyAll})[0]
		if len(copies) != len(files) {
			t.Fatalf("%d files gave %q", len(files), copies)
		}
		for i, file := range files {
			if want := strings.TrimSpace(file.Text) + "\n"; copies[i] != want {
				t.Errorf("%s was copied as %q, want %q", file.Name, copies[i], want)
			}
			if b == browser.Chromium { // the copies are the same
				t.Run(file.Name, func(t *testing.T) { mustLoad(t, File{file.Name, copies[i]}, needs[file]) })
			}
		}
	})
}

func resultShowing(t *testing.T, file File) *Result {
	run := reporttest.Clean()
	run.Records = nil
	summary, _ := run.Analyze(t)
	row := Row{Case: onlyCase, Recipe: Recipe{Files: []File{file}}, Trials: []*Trial{{Summary: summary}}}
	return &Result{Rows: []Row{row}}
}

// mustLoad gives a proxy's config to the proxy.
func mustLoad(t *testing.T, file File, needs []requirement) {
	if filepath.Ext(file.Name) == ".yaml" { // Traefik has no validator
		if err := yaml.Unmarshal([]byte(file.Text), new(yaml.Node)); err != nil {
			t.Error(err)
		}
		return
	}
	args := map[string][]string{
		"Caddyfile":   {"caddy", "adapt", "--config", file.Name},
		"haproxy.cfg": {"haproxy", "-c", "-f", file.Name},
		"nginx.conf":  {"nginx", "-t", "-p", "./", "-c", file.Name, "-e", "stderr", "-g", "user root;"},
	}[file.Name]
	if args == nil {
		return
	}
	needProxy(t, args[0])
	need := needs[slices.IndexFunc(needs, func(r requirement) bool { return r.Program == args[0] })]
	program, err := newFinder(t.Context()).find(t.Context(), need)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err) // it is too old
	} else if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program.command[0], args[1:]...)
	confine(cmd, t.TempDir())
	if err := os.WriteFile(filepath.Join(cmd.Dir, file.Name), []byte(file.Text), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s\n%s", err, out, file.Text)
	}
}
