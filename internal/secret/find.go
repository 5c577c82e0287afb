package secret

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Found is a credential, still escaped as it was written.
type Found struct {
	Place string // such as "the header Authorization"
	Value string
}

// Shape matches credentials that give themselves away: JWTs, private keys, and well-known prefixes.
var Shape = regexp.MustCompile(`(?s)eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|` +
	`-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----|` +
	`\b(?:[sr]k_(?:live|test)_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|sk-|AKIA|AIza)[\w-]{16,}`)

// afterName matches what follows a field's name. The one group that takes part is the value.
var afterName = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`"?\s*:\s*\[?\s*"((?:[^"\\]|\\.)+)`,   // JSON or GraphQL
	`(?:\\")?\s*:\s*\\"(.+?)\\"`,          // the same, within a JSON string
	`"\s*:\s*(\d{4,})`,                    // a number in JSON
	`(?:'\s*:\s*|=)'([^']+)`, `="([^"]+)`, // Python's dictionaries, attributes, logfmt
	`=([^\s"'<=]+)(?:\s|$)`, `=([^&\s"'<]+)`, // a query or a form
	`"\r\n(?:[^\r]+\r\n)*\r\n([^\r]+)`,             // a multipart form
	`["'] [^<>]*?(?:value|content)=["']([^"'<>]+)`, // HTML
	`>([^<]+)</`, // XML
}, "|") + `)`)

var (
	// These stand in fields such as has_token, and are no secret.
	constant = regexp.MustCompile(`^(?i:bearer|basic|true|false|null|none|\*\*\*)$`)
	// A plain word, a locale, a short number or a version.
	ordinary = regexp.MustCompile(
		`^(?:[A-Z]?[a-z]{1,8}|[a-z]{2}[-_][A-Z]{2}|\d{1,7}|v?\d+(?:\.\d+)+(?:[-+][\w.]+)?)$`)
	authScheme = regexp.MustCompile(`^(?i:basic|bearer|digest|token) +`)
	formPair   = regexp.MustCompile(`(?:^|&)([\w.%\[\]-]+)=([^&\r\n]+)`)
)

// MayBe reports whether a cookie or a captured value may be a credential. Any may, but for "theme=dark" and its like,
// and one that is named as a version: redacted, every version would look the same.
func MayBe(name, value string) bool {
	const longestOrdinary = 24
	isOrdinary := len(value) <= longestOrdinary && ordinary.MatchString(value)
	return !isOrdinary && !endsInAny(strings.ToLower(name), versionEndings) || IsSensitive(name)
}

// eachField calls take with each credential in a URL, a body or a message: a field with a sensitive name, or a Shape.
func eachField(text string, take func(name string, value span)) {
	const shortestShape = 19
	isNameByte := func(c byte) bool { return isAlphanumeric(c) || strings.IndexByte("_.%[]-", c) >= 0 }
	for run := range runs(text, isNameByte) {
		name, rest := text[run.start:run.end], text[run.end:]
		if len(name) >= shortestShape {
			if at := Shape.FindStringIndex(name); at != nil {
				take("with a token", span{run.start + at[0], run.start + at[1]})
			}
		}
		if rest == "" || strings.IndexByte(`"'\:=>`, rest[0]) < 0 || !IsSensitive(name) {
			continue
		}
		groups := afterName.FindStringSubmatchIndex(rest)
		for i := 2; i < len(groups); i += 2 {
			if start, end := groups[i], groups[i+1]; start >= 0 && !constant.MatchString(rest[start:end]) {
				take(name, span{run.end + start, run.end + end})
			}
		}
	}
}

// RedactFields masks the credentials that a text names, whether or not a Redactor knows their values.
func RedactFields(text string) string {
	var found []span
	eachField(text, func(_ string, value span) { found = append(found, value) })
	return mask(text, found)
}

// eachInHeader calls take with each credential in a header's value. It leaves out the names and attributes of
// cookies, and a scheme such as Bearer.
func eachInHeader(name, value string, take func(span)) {
	switch name = http.CanonicalHeaderKey(name); {
	case name == "Cookie" || name == "Set-Cookie":
		for pair := range runs(value, func(c byte) bool { return c != ';' }) {
			if pair.start == 0 || name == "Cookie" {
				take(span{pair.start + strings.IndexByte(value[pair.start:pair.end], '=') + 1, pair.end})
			}
		}
	case name == "Sec-Websocket-Protocol": // browsers can set no other header, so tokens travel in this one
		previous := ""
		for run := range runs(value, func(c byte) bool { return c != ',' && c != ' ' }) {
			protocol := value[run.start:run.end]
			if len(fragments(protocol)) > 1 || IsSensitive(previous) && MayBe("", protocol) {
				take(run)
			}
			previous = protocol
		}
	case IsSensitive(name):
		take(span{len(authScheme.FindString(value)), len(value)})
	default:
		eachField(value, func(_ string, value span) { take(value) })
	}
}

// RedactHeader masks the credentials in a header's value.
func RedactHeader(name, value string) string {
	var found []span
	eachInHeader(name, value, func(s span) { found = append(found, s) })
	return mask(value, found)
}

// InHeader returns the credentials in a header's value, and those within them.
func InHeader(name, value string) (found []Found) {
	value = strings.TrimSpace(value)
	add := func(secret string) { found = append(found, Found{"the header " + name, strings.Trim(secret, `" `)}) }
	eachInHeader(name, value, func(s span) {
		secret := value[s.start:s.end]
		if strings.HasSuffix(http.CanonicalHeaderKey(name), "Cookie") {
			cookieName := strings.Trim(value[strings.LastIndexByte(value[:s.start], ';')+1:s.start], " =")
			if !MayBe(cookieName, secret) {
				return
			}
		}
		add(secret)
		if len(secret) >= minLength && authScheme.MatchString(value) {
			add(value)
		}
		for part := range strings.FieldsFuncSeq(secret, func(r rune) bool { return r == ';' || r == ',' }) {
			if i := strings.IndexAny(strings.TrimSpace(part), " ="); i >= 0 { // "Scheme TOKEN", or "a=1; b=2"
				add(strings.TrimSpace(part)[i+1:])
			}
		}
		if strings.EqualFold(value[:s.start], "Basic ") {
			pair, _ := base64.StdEncoding.DecodeString(secret)
			user, password, _ := strings.Cut(string(pair), ":")
			add(cmp.Or(password, user))
		}
	})
	return found
}

// InURL returns the credentials in a URL's user, path and query.
func InURL(address string) []Found {
	found := inFields("the query parameter ", address)
	if u, err := url.Parse(address); err == nil && u.User != nil {
		const place = "the user:password in a URL"
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		found = append(found, Found{place, cmp.Or(password, u.User.Username())}, Found{place, basic})
		found = append(found, Found{place, "Basic " + basic})
	}
	return found
}

// InBody returns the credentials in the first MiB of a body or a message.
func InBody(body []byte) []Found {
	const place = "the body's field "
	text := string(body[:min(len(body), 1<<20)])
	found := inFields(place, text)
	if len(found) > 0 && isLetter(text[0]) { // in a form that was typed, a value may hold spaces and quotes
		for _, pair := range formPair.FindAllStringSubmatch(text, -1) {
			if IsSensitive(pair[1]) && !constant.MatchString(pair[2]) {
				found = append(found, Found{place + pair[1], pair[2]})
			}
		}
	}
	return found
}

func inFields(place, text string) (found []Found) {
	eachField(text, func(name string, s span) {
		value := text[s.start:s.end]
		found = append(found, Found{place + name, value[len(authScheme.FindString(value)):]})
	})
	return found
}

// InRequest returns the credentials in a request or a response.
func InRequest(address string, header http.Header, body []byte) []Found {
	found := slices.Concat(InURL(address), InBody(body))
	for name, values := range header {
		for _, value := range values {
			found = append(found, InHeader(name, value)...)
		}
	}
	return found
}

// In each of these, the first group is a name and the second its value, which is quoted or ends at an operator.
var commandForms = []*regexp.Regexp{
	regexp.MustCompile(`([\w-]+)(?:=|: *(?:(?i:basic|bearer|token) +)?)("[^"]*"|'[^']*'|[^\s"';|&]+)`),
	regexp.MustCompile(`\s--([\w-]+) +("[^"]*"|'[^']*'|[^\s"';|&-][^\s"';|&]*)`),
	regexp.MustCompile(`()://[^\s/:@]*:([^\s/@]+)@`),
	regexp.MustCompile(`()\bcurl\b.*\s(?:-u|--user) *["']?[^\s:]*:([^\s"']+)`),
}

// notSpelledOut matches a variable, and an image or its tag, as in "auth=shop:v2.0" or "token-mint:v2.0".
var notSpelledOut = regexp.MustCompile(`^\$|^(?:[a-z0-9./_-]+:)?(?:latest|v\d+|v?\d+(?:\.\d+)+\S*)$`)

// InCommands returns the credentials that command lines spell out, as in "kubectl --token=abc".
func InCommands(commands ...string) (secrets []string) {
	for _, command := range commands {
		secrets = append(secrets, Values(inFields("", command))...)
		for _, form := range commandForms {
			for _, match := range form.FindAllStringSubmatch(command, -1) {
				if match[1] == "" || IsSensitive(match[1]) {
					secrets = append(secrets, strings.Trim(match[2], `"'`))
				}
			}
		}
	}
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), notSpelledOut.MatchString)
}

// Values returns the values of what was found.
func Values(found []Found) []string {
	values := make([]string, len(found))
	for i := range found {
		values[i] = found[i].Value
	}
	return values
}

// AddURL adds the credentials in a URL.
func (r *Redactor) AddURL(u *url.URL) { r.Add(Values(InURL(u.String()))...) }
