package once

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

const (
	formRecipe  = `see "A form login with a CSRF token" in docs/recipes.md`
	tokenRecipe = `see "OAuth client credentials" in docs/recipes.md`
)

var (
	passwordField = regexp.MustCompile(`(?i)<input\s[^>]*\btype\s*=\s*["']?password\b`)
	loginAddress  = regexp.MustCompile(`(?i)^[^?]*[/._](log|sign)[-_]?[io]n\b`)
)

func loginPage(a answer) suggestion {
	// A member's page may have a form to change the password, so with a login it takes the address too.
	hasForm := passwordField.Match(a.Response.Body) && (len(a.load.Users.Login) == 0 || loginAddress.MatchString(a.URL))
	leadsThere := a.Record.Outcome == history.HTTP && loginAddress.MatchString(a.Response.Header.Get("Location"))
	if !hasForm && !leadsThere {
		return suggestion{}
	}
	return suggestion{"This ends at a login page, so what is behind it goes unchecked. To log in:", formRecipe}
}

func bearerChallenge(a answer) suggestion {
	challenge := strings.ToLower(a.Response.Header.Get("WWW-Authenticate"))
	if a.Record.Outcome != history.HTTP || !strings.HasPrefix(challenge, "bearer") {
		return suggestion{}
	}
	return suggestion{"This wants a bearer token. To get one before the load:", tokenRecipe}
}

func redirect(a answer) suggestion {
	if a.Record.Reason != history.Status || a.Record.Status/100 != 3 || a.Response.Header.Get("Location") == "" {
		return suggestion{}
	}
	return suggestion{"This redirects, which can be followed:", "-L"}
}

// failedLogin is for a run that ended at a step of its login.
func failedLogin(exchanges []loadgen.Exchange) []suggestion {
	for _, x := range exchanges {
		if x.Purpose != loadgen.ForLogin || x.Record.Outcome != history.HTTP {
			continue
		}
		if x.Record.Status == http.StatusForbidden || passwordField.Match(x.Response.Body) {
			return []suggestion{{"The form was refused. Check the password, and that its token is sent back:", formRecipe}}
		}
	}
	return nil
}
