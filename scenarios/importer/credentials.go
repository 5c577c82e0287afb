package importer

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// isSecret decides by a header's or a field's name. A long "code" is OAuth's, and "max_tokens" is a count.
func isSecret(name, value string) bool {
	name = upperSnake(name)
	if value == "" || strings.HasSuffix(name, "_TOKENS") && len(value) < 8 {
		return false
	}
	return secret.IsSensitive(name) || name == "CODE" && len(value) >= 16
}

var (
	// secretSegment matches a path such as /reset/3f9a8b7c1d2e4f50.
	secretSegment = regexp.MustCompile(
		`(?i)(/[\w-]*(?:token|reset|password|session|secret|invit\w*|confirm|verify|webhook|magic)` +
			`[\w-]*/)([\w.~-]{16,})`)
	urlPassword = regexp.MustCompile(`(://[^\s/:@"]*:)([^\s/@"]+)(@)`)
	authScheme  = regexp.MustCompile(`^(?i:(bearer|basic|token|digest|apikey|oauth|negotiate)) +(\S.*)$`)

	// In each of these, the first group is a name and the second its value.
	formField = regexp.MustCompile(`(?:^|[?&;#])([^?&;#=\s]+)=([^&#;\s]*)`)
	jsonField = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"\s*:\s*(?:\[\s*)?("(?:[^"\\]|\\.)*"|\d{4,}\b)`)
	// quotedField is a field in JSON within a JSON string, or an argument in GraphQL.
	quotedField    = regexp.MustCompile(`(\w+)(?:\\")?\s*:\s*\\"([^"\\]+)\\"`)
	xmlField       = regexp.MustCompile(`<(?:\w+:)?(\w+)[^<>]*>([^<>]*[^<>\s][^<>]*)</`)
	multipartField = regexp.MustCompile(`(?s)form-data; name="([^"]*)".*?\r?\n\r?\n(.*?)\r?\n--`)
)

// extractCredentials replaces each credential by a variable. It first finds them by their names, and then looks for the
// same values in every other place.
func (d *draft) extractCredentials() {
	d.extractBasicAuth()
	for _, c := range d.calls {
		d.extractByName(c)
	}
	vs := d.variables
	for _, c := range d.calls {
		c.rewrite(func(text string) string {
			return secret.Shape.ReplaceAllStringFunc(text, func(token string) string {
				return vs.placeholderFor(token, "TOKEN", "a token or key in a request")
			})
		})
	}
	repeats := d.repeatedSecrets()
	for _, c := range d.calls {
		c.rewrite(repeats.Replace)
		if c.Name != "" && vs.occurIn(repeats.Replace(c.Name)) {
			c.Name = ""
		}
	}
}

// rewrite changes each text that is sent.
func (c *call) rewrite(change func(string) string) {
	c.Path.Value = change(c.Path.Value)
	for _, name := range slices.Sorted(maps.Keys(c.Header)) {
		for i, value := range c.Header[name] {
			c.Header[name][i].Value = change(value.Value)
		}
	}
	if c.BodyText != nil {
		c.BodyText.Value = change(c.BodyText.Value)
	}
}

// repeatedSecrets replaces the credentials that were found, and the cookies within a Cookie header. A short one is
// left, since it would match innocent text.
func (d *draft) repeatedSecrets() *strings.Replacer {
	const shortSecret, shortCookie = 8, 16
	vs := d.variables
	for _, v := range slices.Clone(vs.all) {
		if !strings.HasPrefix(v.name, "COOKIE") {
			continue
		}
		for cookie := range strings.SplitSeq(v.secret, ";") {
			name, value, _ := strings.Cut(strings.TrimSpace(cookie), "=")
			if len(value) >= shortCookie || len(value) >= shortSecret && isSecret(name, value) {
				vs.placeholderFor(value, name, "the value of the cookie "+sanitizeName(name))
			}
		}
	}
	secrets := slices.DeleteFunc(slices.Clone(vs.all), func(v *variable) bool { return len(v.secret) < shortSecret })
	slices.SortStableFunc(secrets, func(a, b *variable) int { return cmp.Compare(len(b.secret), len(a.secret)) })
	var pairs []string
	for _, v := range secrets {
		pairs = append(pairs, v.secret, v.placeholder, url.QueryEscape(v.secret), v.placeholder)
	}
	return strings.NewReplacer(pairs...)
}

// extractBasicAuth puts a user that all calls share in the scenario's URL, where its password can be given as it is.
// Others need a header each.
func (d *draft) extractBasicAuth() {
	shared := !slices.ContainsFunc(d.calls, func(c *call) bool {
		return c.user == nil || c.user.String() != d.calls[0].user.String() || c.Header["Authorization"] != nil
	})
	vs := d.variables
	for _, c := range d.calls {
		if c.user == nil {
			continue
		}
		name := c.user.Username()
		password, _ := c.user.Password()
		switch {
		case c.Header["Authorization"] != nil: // as with curl, the header wins
			c.user = nil
		case !shared || d.origin == "" || vs.isPlaceholder(d.origin):
			encoded := base64.StdEncoding.EncodeToString([]byte(name + ":" + password))
			c.addHeader("Authorization", "Basic "+vs.placeholderFor(encoded, "BASIC_AUTH", "USER:PASSWORD in base64"))
			c.user = nil
		case password == "":
			c.user = url.UserPassword(vs.placeholderFor(name, "API_KEY", "the user of basic authentication"), "")
		default:
			password = vs.placeholderFor(password, "PASSWORD", "the password of basic authentication")
			c.user = url.UserPassword(name, password)
		}
	}
}

func (d *draft) extractByName(c *call) {
	vs := d.variables
	c.Path.Value = d.extractFromURL(c.Path.Value)
	for _, name := range slices.Sorted(maps.Keys(c.Header)) {
		for i, value := range c.Header[name] {
			c.Header[name][i].Value = d.extractFromHeader(name, value.Value)
		}
	}
	if c.BodyText == nil {
		return
	}
	body := c.BodyText.Value
	body = d.extractFields(body, jsonField, "the body's field", fromJSON)
	body = d.extractFields(body, quotedField, "the body's field", asWritten)
	body = d.extractFields(body, multipartField, "the form's field", asWritten)
	body = d.extractFields(body, xmlField, "the body's element", asWritten)
	if !json.Valid([]byte(vs.replace(body, func(*variable) string { return "0" }))) {
		body = d.extractFields(body, formField, "the form's field", fromForm)
	}
	c.BodyText.Value = d.extractURLPasswords(body)
}

func (d *draft) extractFromHeader(name, value string) string {
	vs := d.variables
	description := "the " + name + " header"
	scheme := authScheme.FindStringSubmatch(value)
	switch {
	case name == "Cookie" && vs.occurIn(value):
		cookies := strings.Split(value, ";")
		for i, cookie := range cookies {
			if name, value, ok := strings.Cut(cookie, "="); ok {
				cookies[i] = name + "=" + vs.placeholderFor(value, name, "the value of the cookie "+sanitizeName(name))
			}
		}
		return strings.Join(cookies, ";")
	case scheme != nil && strings.EqualFold(scheme[1], "basic"):
		return scheme[1] + " " + vs.placeholderFor(scheme[2], "BASIC_AUTH", "what follows Basic in "+description)
	case scheme != nil && (isSecret(name, value) || strings.EqualFold(scheme[1], "bearer")):
		return scheme[1] + " " + vs.placeholderFor(scheme[2], "TOKEN", "what follows "+scheme[1]+" in "+description)
	case isSecret(name, value), strings.HasSuffix(name, "-Key") && name != "Idempotency-Key":
		return vs.placeholderFor(value, name, description)
	case strings.Contains(value, "://"):
		return d.extractFromURL(value)
	}
	return value
}

func (d *draft) extractFromURL(text string) string {
	text = secretSegment.ReplaceAllStringFunc(text, func(match string) string {
		parts := secretSegment.FindStringSubmatch(match)
		if !strings.ContainsAny(parts[2], "0123456789") {
			return match // it is a long word
		}
		return parts[1] + d.variables.placeholderFor(parts[2], "PATH_TOKEN", "what follows "+parts[1]+" in a path")
	})
	return d.extractURLPasswords(d.extractFields(text, formField, "the URL's parameter", fromForm))
}

func (d *draft) extractURLPasswords(text string) string {
	return urlPassword.ReplaceAllStringFunc(text, func(match string) string {
		parts := urlPassword.FindStringSubmatch(match)
		return parts[1] + d.variables.placeholderFor(parts[2], "URL_PASSWORD", "the password in a URL") + parts[3]
	})
}

// valueDecoder returns a value as its variable must be set, and the quote that must stay around the variable.
type valueDecoder func(written string) (value, quote string)

func asWritten(written string) (value, quote string) { return written, "" }

func fromForm(written string) (value, quote string) {
	if value, err := url.QueryUnescape(written); err == nil {
		return value, ""
	}
	return written, ""
}

func fromJSON(written string) (value, quote string) {
	if !strings.HasPrefix(written, `"`) {
		return written, ""
	}
	if json.Unmarshal([]byte(written), &value) != nil {
		value = written
	}
	return value, `"`
}

// extractFields replaces the values of the fields that a pattern finds, where their names suggest a credential.
func (d *draft) extractFields(text string, field *regexp.Regexp, place string, decode valueDecoder) string {
	var out strings.Builder
	done := 0
	for _, at := range field.FindAllStringSubmatchIndex(text, -1) {
		name, _ := fromForm(text[at[2]:at[3]])
		value, quote := decode(text[at[4]:at[5]])
		// A link in a value, such as where to go after logging in, may have a query of its own.
		holdsLink := strings.Contains(value, "?") && slices.ContainsFunc(formField.FindAllStringSubmatch(value, -1),
			func(inner []string) bool { return isSecret(inner[1], inner[2]) })
		if (isSecret(name, value) || holdsLink) && !d.variables.occurIn(value) {
			out.WriteString(text[done:at[4]])
			out.WriteString(quote + d.variables.placeholderFor(value, name, place+" "+sanitizeName(name)) + quote)
			done = at[5]
		}
	}
	return out.String() + text[done:]
}

// sanitizeName makes a name from the input fit for a comment.
func sanitizeName(name string) string { return sanitize(name, 40) }

func sanitize(name string, maxLength int) string {
	name = strings.TrimSpace(name)
	name = name[:min(len(name), maxLength)]
	return template.PercentEncode(name, func(c byte) bool { return c < ' ' || c > '~' || c == '$' })
}
