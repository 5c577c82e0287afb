package once

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
)

// suggestion is something seen in an answer, and the flags that would use it. One
// without flags is not shown.
type suggestion struct{ noticed, flags string }

// answer is an exchange of the load, with the settings of its run.
type answer struct {
	loadgen.Exchange
	load       *loadgen.Config
	pollFailed bool // the run's --version-url gave no version
}

// detector returns the zero suggestion if an answer has nothing for it.
type detector func(answer) suggestion

// topics has, for each thing that a run can prove, the ways to notice that it
// could. The first way that finds something speaks for its topic.
var topics = [][]detector{
	{loginPage, bearerChallenge, redirect},
	{knownVersion, versionInHeader, versionInJSON, versionInPage},
	{pageAssets},
	{sessionCookie},
	{eventStream, webSocket, streamInPage},
}

// suggest returns what the answers show that the run does not use yet.
func suggest(load loadgen.Config, exchanges []loadgen.Exchange, redact redactor) []suggestion {
	pollFailed := slices.ContainsFunc(exchanges, isFailedPoll)
	var answers []answer
	for _, x := range exchanges {
		if x.Record.Class != "" && x.Record.Status != 0 && x.Purpose != loadgen.ForComparison && !x.Followed {
			answers = append(answers, answer{x, &load, pollFailed})
		}
	}
	var all []suggestion
	for _, topic := range topics {
		if s := firstSuggestion(topic, answers); s.flags != "" {
			all = append(all, suggestion{redact.text(s.noticed), redact.text(s.flags)})
		}
	}
	return all
}

func firstSuggestion(detectors []detector, answers []answer) suggestion {
	for _, look := range detectors {
		for _, a := range answers {
			if s := look(a); s.noticed != "" {
				return s
			}
		}
	}
	return suggestion{}
}

// knownVersion is for a run that reads the version already.
func knownVersion(a answer) suggestion {
	criteria := a.load.Criteria
	switch {
	case a.pollFailed || a.load.VersionURL == "" && a.Record.Version == "":
		return suggestion{}
	case criteria.ExpectVersion != "" || criteria.ExpectChange || a.load.Against.URL != "":
		return suggestion{noticed: "The version is judged already."}
	}
	return suggestion{"The version can be read, so a deploy can be made to show a new one:", "--expect-change"}
}

var (
	versionName = regexp.MustCompile(`(?i)(^|[-_.])(version|revision|release|commit|build|sha)([-_.]?(id|sha|hash))?$`)
	// These name the version of a protocol, a framework or a stored object.
	otherVersion = regexp.MustCompile(`(?i)mime|websocket|aspnet|amz|api|odata|schema|protocol|java|php|node`)
)

func isVersionName(name string) bool {
	return versionName.MatchString(name) && !otherVersion.MatchString(name)
}

func versionInHeader(a answer) suggestion {
	for _, name := range slices.Sorted(maps.Keys(a.Response.Header)) {
		if isVersionName(name) {
			return suggestion{
				"The header " + name + " looks like a version:",
				"--version-header " + quote(name) + " --expect-change",
			}
		}
	}
	return suggestion{}
}

func versionInJSON(a answer) suggestion {
	const depth = 3 // as in git.commit.id
	path := versionField(a.Response.Body, "", depth)
	if path == "" || !a.canBePolled() {
		return suggestion{}
	}
	return suggestion{
		"The JSON field " + path + " looks like a version:",
		"--version-url " + quote(a.path()) + " --version-field " + quote(path) + " --expect-change",
	}
}

// versionField returns the path of a string that is named like a version.
func versionField(document json.RawMessage, path string, depth int) string {
	if strings.HasPrefix(string(document), `"`) && isVersionName(path) {
		return path
	}
	var object map[string]json.RawMessage
	if depth == 0 || json.Unmarshal(document, &object) != nil {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if found := versionField(object[key], strings.TrimPrefix(path+"."+key, "."), depth-1); found != "" {
			return found
		}
	}
	return ""
}

// In each of these, the groups are what stands before a page's version, the
// version, and what stands after it.
var versionsInPages = []*regexp.Regexp{
	regexp.MustCompile(`(<meta name="(?:app-)?(?:version|release|build)" content=")([\w.-]+)(")`),
	regexp.MustCompile(`src=["']?[^"'\s>]*?([A-Za-z_]+[.-])([\w-]{8}|[0-9a-f]{6,})(\.m?js)\b`),
	regexp.MustCompile(`src=["']?[^"'\s>]*?(\w+\.m?js\?(?:v|ver|id)=)([\w.-]+)()`),
}

// A library's name is in lower case, and a hash has a digit or a capital.
var looksLikeHash = regexp.MustCompile(`[0-9A-Z]`)

func versionInPage(a answer) suggestion {
	if !a.isPage() || !a.canBePolled() {
		return suggestion{}
	}
	for _, form := range versionsInPages {
		for _, m := range form.FindAllStringSubmatch(string(a.Response.Body), -1) {
			if !looksLikeHash.MatchString(m[2]) {
				continue
			}
			pattern := regexp.QuoteMeta(m[1]) + `([\w.-]+)` + regexp.QuoteMeta(m[3])
			return suggestion{
				"The page holds " + safetext.Clip(m[1]+m[2]+m[3], 100) + ", which should change with each build:",
				"--version-url " + quote(a.path()) + " --version-regex " + quote(pattern) + " --expect-change",
			}
		}
	}
	return suggestion{}
}

var asset = regexp.MustCompile(`(?i)<script\s[^>]*\bsrc\s*=|<link\s[^>]*\brel\s*=\s*["']?(stylesheet|(module)?preload)`)

func pageAssets(a answer) suggestion {
	if !a.isPage() || !asset.Match(a.Response.Body) || slices.ContainsFunc(a.load.Requests, checksAssets) {
		return suggestion{}
	}
	return suggestion{"The page has scripts or stylesheets, which open tabs still need after a deploy:", "--assets"}
}

func checksAssets(r loadgen.Request) bool {
	return r.Assets || slices.ContainsFunc(r.Steps, func(step loadgen.Step) bool { return step.Assets })
}

func sessionCookie(a answer) suggestion {
	if a.load.Users.Count > 0 || len(a.load.Users.Login) > 0 {
		return suggestion{}
	}
	for _, cookie := range (&http.Response{Header: a.Response.Header}).Cookies() {
		if cookie.HttpOnly || secret.IsSensitive(cookie.Name) {
			return suggestion{
				"The cookie " + cookie.Name + " looks like a session, which a deploy may lose:",
				"--users 10",
			}
		}
	}
	return suggestion{}
}

func eventStream(a answer) suggestion {
	if !strings.HasPrefix(a.Response.Header.Get("Content-Type"), "text/event-stream") {
		return suggestion{}
	}
	return suggestion{"This is an event stream, which can be held open:", "--stream " + quote(a.url())}
}

func webSocket(a answer) suggestion {
	if a.Record.Outcome == history.OK || !strings.EqualFold(a.Response.Header.Get("Upgrade"), "websocket") {
		return suggestion{}
	}
	return suggestion{"This is a WebSocket:", "--stream " + quote("ws"+strings.TrimPrefix(a.url(), "http"))}
}

var opensStream = regexp.MustCompile(`new (?:EventSource\(\s*["'](/[^"'?]*)|WebSocket\(\s*["'](wss?://[^"'?]+))["']`)

func streamInPage(a answer) suggestion {
	m := opensStream.FindSubmatch(a.Response.Body)
	if m == nil || !a.isPage() || len(a.load.Streams) > 0 {
		return suggestion{}
	}
	target := cmp.Or(string(m[1]), string(m[2]))
	return suggestion{"The page opens a stream, which a deploy may cut:", "--stream " + quote(target)}
}

func (a answer) isPage() bool {
	return a.Record.Outcome == history.OK && strings.Contains(a.Response.Header.Get("Content-Type"), "html")
}

func (a answer) canBePolled() bool {
	return a.Method == http.MethodGet && a.Record.Outcome == history.OK
}

// url leaves out the query, which may hold a credential.
func (a answer) url() string {
	withoutQuery, _, _ := strings.Cut(a.URL, "?")
	return withoutQuery
}

func (a answer) path() string {
	u, err := url.Parse(a.URL)
	if err != nil {
		return "/"
	}
	return u.EscapedPath()
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// quote makes a server's text one word for a POSIX shell.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
