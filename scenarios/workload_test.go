package scenarios_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios"
)

// setup is a run's input. A flag is "name=value", and "DIR" in it is the folder
// of the files. The file s.yaml is the scenario.
type setup struct {
	url   string
	flags []string
	files map[string]string
	env   map[string]string
}

func scenario(yaml string) setup {
	return setup{url: "http://h", files: map[string]string{"s.yaml": yaml}}
}

func (in setup) load(t testing.TB) (*scenarios.Settings, scenarios.Plan, error) {
	t.Helper()
	dir, s := t.TempDir(), scenarios.New(nil)
	s.Templates.LookupEnv = func(name string) (string, bool) { return in.env[name], in.env[name] != "" }
	for name, content := range in.files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	flags := slices.Clone(in.flags)
	if _, ok := in.files["s.yaml"]; ok {
		flags = append(flags, "scenario=DIR/s.yaml")
	}
	for _, flag := range flags {
		name, value, _ := strings.Cut(strings.ReplaceAll(flag, "DIR", dir), "=")
		if err := s.Options.Find(name).Set(option.FromFlag, value); err != nil {
			return s, scenarios.Plan{}, err
		}
	}
	if in.url != "" {
		if err := s.SetURL(in.url); err != nil {
			return s, scenarios.Plan{}, err
		}
	}
	plan, err := s.Plan()
	return s, plan, err
}

func (in setup) config(t testing.TB) loadgen.Config {
	t.Helper()
	_, plan, err := in.load(t)
	if err != nil {
		t.Fatal(err)
	}
	return plan.Load
}

// refuses also requires that the error does not repeat "hunter2", which stands
// for a credential in every test.
func (in setup) refuses(t *testing.T, want string) {
	t.Helper()
	if _, _, err := in.load(t); err == nil || !strings.Contains(err.Error(), want) ||
		strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%.300v\n got %v\nwant %q, and no credential", in, err, want)
	}
}

// describe writes requests in one line each.
func describe(requests ...loadgen.Request) string {
	var lines []string
	for _, r := range requests {
		var header strings.Builder
		_ = r.Header.Write(&header)
		lines = append(lines, strings.Join(strings.Fields(strings.Join([]string{r.Method, r.URL, header.String(),
			string(r.Body)}, " ")), " "))
	}
	return strings.Join(lines, "\n")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
