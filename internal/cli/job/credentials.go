package job

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen"
)

// standIn takes the place of a Secret's values while a run is checked.
const standIn = "from-the-secret"

// Narrower than what a run blanks in its outputs, because here a match stops
// the user: "keyword" and "Idempotency-Key" must pass.
const credentialName = `(?i)authorization|cookie|token|secret|passw(or)?d|credential|jwt|signature|session|` +
	`(api|access|private|subscription)[-_]?key|(^|[-_])(auth|pass|sig)($|[-_])|^key$`

// Variable returns the value of a ${NAME} as far as it is known here.
func (s Settings) Variable(name string) string {
	if value, given := s.Env[name]; given {
		return value
	}
	return standIn
}

// credential is a value that a run sends, and where.
type credential struct{ place, value string }

// CheckCredentials refuses a run whose manifest would show a credential that
// the load sends. The load's variables must come from Variable.
func (s Settings) CheckCredentials(load loadgen.Config, run Run) error {
	isCredential := regexp.MustCompile(credentialName).MatchString
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if isCredential(name) {
			return fmt.Errorf("--env %s would put a credential in the manifest: leave it out, and give --secret NAME for a Secret with that key", name)
		}
	}
	const fix = "write ${NAME} in its place, and give --secret for a Secret with the key NAME"
	found := credentials(load, isCredential)
	if place := shown(found, strings.Join(run.Args, "\n")); place != "" {
		return fmt.Errorf("%s would put a credential in the manifest: %s (in single quotes, for the shell)", place, fix)
	}
	for _, file := range run.Files.Plain {
		if place := shown(found, string(file.data)); place != "" {
			return fmt.Errorf("%s would put a credential in the manifest: give --secret-file %s, or, in a scenario, %s", place, file.local, fix)
		}
	}
	return nil
}

// shown returns the place of a credential that the text holds, plain or
// percent-encoded, if there is one.
func shown(found map[credential]bool, text string) string {
	decoded := regexp.MustCompile(`%[[:xdigit:]]{2}`).ReplaceAllStringFunc(text, func(escape string) string {
		plain, _ := url.PathUnescape(escape) // it is well formed
		return plain
	})
	for c := range found {
		if c.value != "" && !strings.Contains(c.value, standIn) && (strings.Contains(text, c.value) || strings.Contains(decoded, c.value)) {
			return c.place
		}
	}
	return ""
}

func credentials(load loadgen.Config, isCredential func(name string) bool) map[credential]bool {
	found := map[credential]bool{}
	named := func(kind string, fields map[string][]string) {
		for name, values := range fields {
			for _, value := range values {
				if isCredential(name) && !strings.Contains(value, standIn) {
					// The token of "Bearer TOKEN" may come from another file than the rest.
					found[credential{"the " + kind + " " + name, value[strings.LastIndex(value, " ")+1:]}] = true
				}
			}
		}
	}
	inURL := func(u *url.URL) {
		if u != nil {
			password, _ := u.User.Password()
			found[credential{"the user:password in a URL", cmp.Or(password, u.User.Username())}] = true
			named("query parameter", u.Query())
		}
	}
	inURL(load.Network.Proxy)
	bodyField := regexp.MustCompile(`"([\w-]+)"\s*:\s*"([^"]+)"|(?:^|&)([\w-]+)=([^&\s]+)`)
	scanned := map[*byte]bool{} // targets may share a large body
	for _, request := range load.Requests {
		u, _ := url.Parse(request.URL) // the load is valid
		inURL(u)
		named("header", request.Header)
		if len(request.Body) == 0 || scanned[&request.Body[0]] {
			continue
		}
		scanned[&request.Body[0]] = true
		for _, m := range bodyField.FindAllStringSubmatch(string(request.Body), -1) {
			named("body's field", map[string][]string{m[1] + m[3]: {m[2] + m[4]}})
		}
	}
	return found
}
