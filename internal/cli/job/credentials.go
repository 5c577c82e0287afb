package job

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/credential"
	"github.com/loadcheck/loadcheck/loadgen"
)

// standIn takes the place of a Secret's values while a run is checked.
const standIn = "from-the-secret"

// templateSample is what a load shows for {{data.x}} and {{captured.x}}, whose values come later.
const templateSample = "0"

// Variable returns the value of a ${NAME} as far as it is known here.
func (s Settings) Variable(name string) string {
	if value, given := s.Env[name]; given {
		return value
	}
	return standIn
}

// sentValue is a credential that a run sends, and where.
type sentValue struct{ place, value string }

// CheckCredentials refuses a run whose manifest would show a credential that
// the load sends. The load's variables must come from Variable.
func (s Settings) CheckCredentials(load loadgen.Config, run Run) error {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if credential.IsName(name) {
			return fmt.Errorf("--env %s would put a credential in the manifest: leave it out, "+
				"and give --secret NAME for a Secret with that key", name)
		}
	}
	const fix = "write ${NAME} in its place, and give --secret for a Secret with the key NAME"
	found := credentials(load)
	if place := shown(found, strings.Join(run.Args, "\n")); place != "" {
		return fmt.Errorf("%s would put a credential in the manifest: %s (in single quotes, for the shell)", place, fix)
	}
	for _, file := range run.Files.Plain {
		if s.holdsAccounts(load, file) {
			return fmt.Errorf("the login's accounts would be in the manifest: give --secret-file %s", file.local)
		}
		if place := shown(found, string(file.data)); place != "" {
			return fmt.Errorf("%s would put a credential in the manifest: give --secret-file %s, or, in a scenario, %s",
				place, file.local, fix)
		}
	}
	return nil
}

// holdsAccounts reports whether a file has the values that the login takes from a data file. Those are the load's
// secrets that come from no variable.
func (s Settings) holdsAccounts(load loadgen.Config, file File) bool {
	const enough, shortest = 100, 4 // values to try, and bytes of each
	if len(load.Users.Login) == 0 || !file.indirect {
		return false
	}
	env := strings.Join(slices.Collect(maps.Values(s.Env)), "\n")
	return slices.ContainsFunc(load.Secrets[:min(enough, len(load.Secrets))], func(secret string) bool {
		return len(secret) >= shortest && !strings.Contains(env, secret) && strings.Contains(string(file.data), secret)
	})
}

// shown returns the place of a credential that the text holds, plain or
// percent-encoded, if there is one.
func shown(found map[sentValue]bool, text string) string {
	decoded := regexp.MustCompile(`%[[:xdigit:]]{2}`).ReplaceAllStringFunc(text, func(escape string) string {
		plain, _ := url.PathUnescape(escape) // it is well formed
		return plain
	})
	for c := range found {
		isWritten := c.value != "" && c.value != templateSample && !strings.Contains(c.value, standIn)
		if isWritten && (strings.Contains(text, c.value) || strings.Contains(decoded, c.value)) {
			return c.place
		}
	}
	return ""
}

func credentials(load loadgen.Config) map[sentValue]bool {
	found := map[sentValue]bool{}
	named := func(kind string, fields map[string][]string) {
		for name, values := range fields {
			for _, value := range values {
				if credential.IsName(name) && !strings.Contains(value, standIn) {
					// The token of "Bearer TOKEN" may come from another file than the rest.
					token := value[strings.LastIndex(value, " ")+1:]
					found[sentValue{"the " + kind + " " + name, token}] = true
				}
			}
		}
	}
	inURL := func(u *url.URL) {
		if u != nil {
			password, _ := u.User.Password()
			found[sentValue{"the user:password in a URL", cmp.Or(password, u.User.Username())}] = true
			named("query parameter", u.Query())
		}
	}
	inURL(load.Network.Proxy)
	scanned := map[*byte]bool{} // targets may share a large body
	for _, request := range allRequests(load) {
		u, _ := url.Parse(request.URL) // the load is valid
		inURL(u)
		named("header", request.Header)
		if len(request.Body) == 0 || scanned[&request.Body[0]] {
			continue
		}
		scanned[&request.Body[0]] = true
		for field := range credential.Fields(string(request.Body)) {
			named("body's field", map[string][]string{field.Name: {field.Value}})
		}
	}
	return found
}
