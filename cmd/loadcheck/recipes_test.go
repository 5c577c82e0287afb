package main_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/internal/testkit"
)

// recipe returns the scenario under a heading of docs/recipes.md.
func recipe(t *testing.T, heading string) string {
	t.Helper()
	found := regexp.MustCompile("(?s)# " + heading + "\n.*?```yaml\n(.*?)```").
		FindStringSubmatch(contentOf(t, "../../docs/recipes.md"))
	if found == nil {
		t.Fatalf("docs/recipes.md has no scenario under %q", heading)
	}
	return found[1]
}

// startPython runs a server that needs a module, and returns the URL that it prints.
func startPython(t *testing.T, module string, args ...string) (url string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testkit.NeedPython(t, module), args...)
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	if _, err := fmt.Fscan(out, &url); err != nil {
		t.Fatalf("%s did not start: %v\n%s", args[0], cmd.Wait(), &log)
	}
	return url
}

func TestTheFormLoginRecipeOnDjangosAdmin(t *testing.T) {
	t.Parallel()
	const heading = "A form login with a CSRF token"
	dir := folderWith(t, map[string]string{"s.yaml": recipe(t, heading)})
	site := startPython(t, "django", "testdata/django_admin.py", dir)
	env := []string{"SITE_URL=" + site, "ADMIN_USER=ann", "ADMIN_PASSWORD=p&ss w=rd+é"}
	const run = patientRun + "--scenario s.yaml --users 2 --rps 10 --timeout 30s "
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{`loadcheck --once "$SITE_URL/admin/"`, 1, heading},
		{`loadcheck --once -L "$SITE_URL/admin/"`, 0, heading},
		{`ADMIN_PASSWORD=wrong loadcheck --scenario s.yaml --once`, 2, heading},
		{run + "--dur 0.5s --json -", 0, `"lost": 0`},
		// The login page answers 200, and must not hide the loss.
		{run + "--stable-for 1s --deploy-at 0.7s --deploy 'touch deployed' -L --json -", 1, `"lost": 2`},
	} {
		if got := typedIn(t, dir, c.line, env...); got.Code != c.code || !strings.Contains(got.Stdout, c.want) {
			t.Errorf("%s: want exit %d and %s, got %+v", c.line, c.code, c.want, got)
		}
	}
}

func TestTheOAuthRecipe(t *testing.T) {
	t.Parallel()
	const heading, secret, token = "OAuth client credentials", "s&cr=t +/", "issued-t0ken"
	issuer := newRecorder(t, func(w http.ResponseWriter, r recorded) { // as in RFC 6749, 4.4
		form, _ := url.ParseQuery(r.body)
		if r.method+r.target != "POST/oauth/token" || r.header.Get("Content-Type") != "application/x-www-form-urlencoded" ||
			form.Get("grant_type") != "client_credentials" || form.Get("client_id") != "ci" ||
			form.Get("client_secret") != secret || r.header.Get("X-Api-Key") != "" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, `{"access_token": "`+token+`", "token_type": "Bearer", "expires_in": 3600}`)
	})
	api := newRecorder(t, func(w http.ResponseWriter, r recorded) {
		if r.header.Get("Authorization") != "Bearer "+token {
			w.Header().Set("WWW-Authenticate", `Bearer realm="api"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	dir := folderWith(t, map[string]string{"s.yaml": recipe(t, heading)})
	env := []string{
		"API_URL=" + api.URL, "TOKEN_URL=" + issuer.URL + "/oauth/token", "CLIENT_ID=ci", "CLIENT_SECRET=" + secret,
	}
	if got := typedIn(t, dir, `loadcheck --once "$API_URL"`, env...); !strings.Contains(got.Stdout, heading) {
		t.Errorf("--once does not point to the recipe: %+v", got)
	}
	got := typedIn(t, dir, patientRun+"--scenario s.yaml --dur 0.3s -H 'X-Api-Key: only-the-api' --log -", env...)
	if got.Code != 0 || len(issuer.seen()) != 1 || strings.Contains(got.Stdout+got.Stderr, token) {
		t.Errorf("after %d tokens: %+v", len(issuer.seen()), got)
	}
}
