package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen"
)

// secretPlaceholder takes the place of a Secret's values while a run is checked.
const secretPlaceholder = "from-the-secret"

// templateSample is what a load shows for {{data.x}} and {{captured.x}}, whose values come later.
const templateSample = "0"

// Variable returns the value of a ${NAME} as far as it is known here.
func (s Settings) Variable(name string) string {
	if value, given := s.Env[name]; given {
		return value
	}
	return secretPlaceholder
}

// CheckCredentials refuses a run whose manifest would show a credential. The load's variables must come from Variable.
// secretData has the paths of the data files that hold credentials.
func (s Settings) CheckCredentials(plan loadcheck.Plan, run Run, secretData []string) error {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if secret.IsSensitive(name) || secret.Shape.MatchString(s.Env[name]) {
			return fmt.Errorf("--env %s would put a credential in the manifest: leave it out, "+
				"and give --secret NAME for a Secret with that key", name)
		}
	}
	const fix = "write ${NAME} in its place, and give --secret for a Secret with the key NAME"
	found := credentials(plan.Load)
	// No pod runs a command, but it is given the scenario that holds one.
	for _, value := range secret.InCommands(append(slices.Clip(plan.Load.Criteria.Follows), plan.Deploy.Command)...) {
		found[secret.Found{Place: "a command", Value: value}] = true
	}
	if place := findCredential(found, strings.Join(run.Args, "\n")); place != "" {
		return fmt.Errorf("%s would put a credential in the manifest: %s (in single quotes, for the shell)", place, fix)
	}
	for _, file := range run.Files.Plain {
		if slices.Contains(secretData, file.local) {
			return fmt.Errorf("a data file's accounts or credentials would be in the manifest: give --secret-file %s",
				file.local)
		}
		if place := findCredential(found, string(file.data)); place != "" {
			return fmt.Errorf("%s would put a credential in the manifest: give --secret-file %s, or, in a scenario, %s",
				place, file.local, fix)
		}
	}
	return nil
}

// findCredential returns the place of a credential that the text holds, plain or escaped, if there is one.
func findCredential(found map[secret.Found]bool, text string) string {
	all := strings.Join(secret.Unescaped(text), "\n")
	inText := func(form string) bool { return strings.Contains(all, form) }
	for c := range found {
		if slices.ContainsFunc(secret.Unescaped(c.Value), inText) {
			return c.Place
		}
	}
	return ""
}

// credentials returns those that are written out in the load.
func credentials(load loadgen.Config) map[secret.Found]bool {
	requests := allRequests(load)
	if proxy := load.Network.Proxy; proxy != nil {
		requests = append(requests, loadgen.Request{URL: proxy.String()})
	}
	found := map[secret.Found]bool{}
	scanned := map[*byte]bool{} // targets may share a large body
	for _, r := range requests {
		if len(r.Body) == 0 || scanned[&r.Body[0]] {
			r.Body = nil
		} else {
			scanned[&r.Body[0]] = true
		}
		for _, c := range secret.InRequest(r.URL, r.Header, r.Body) {
			comesLater := c.Value == templateSample || strings.Contains(c.Value, secretPlaceholder)
			if strings.Trim(c.Value, "= ") != "" && !comesLater {
				found[c] = true
			}
		}
	}
	return found
}
