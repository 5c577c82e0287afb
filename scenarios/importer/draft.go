package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/scenario"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

const (
	// MaxRequests is the most that a scenario can hold.
	MaxRequests = scenario.MaxRequests
	maxBody     = 256 << 10
	maxNotes    = 50
)

// call is a request of the input. Its texts are as they are sent, but may hold the placeholders of variables.
type call struct {
	request.Request
	// These take the place of Base, since a variable may stand for either.
	origin string        // the scheme and host
	user   *url.Userinfo // for basic authentication

	commented bool // it is written as a comment
}

func newCall(method string, weight int) *call {
	return &call{Request: request.Request{Method: method, Weight: weight, Header: request.Headers{}}}
}

func (c *call) addHeader(name, value string) {
	c.Header[name] = append(c.Header[name], template.Text{Value: value})
}

// header joins the values of a header.
func (c *call) header(name, separator string) string {
	var values []string
	for _, text := range c.Header[name] {
		values = append(values, text.Value)
	}
	return strings.Join(values, separator)
}

func (c *call) isSent() bool { return !c.commented }

func (c *call) body() string { return cmp.Or(c.BodyText, &template.Text{}).Value }

// identity is equal for calls that send the same, but for the headers named.
func (c *call) identity(ignored ...string) string {
	header := maps.Clone(c.Header)
	for _, name := range ignored {
		delete(header, name)
	}
	return fmt.Sprintf("%q %q %#v %q %q", c.Method, c.Path.Value, header, c.BodyFile, c.body())
}

// alsoAccept makes statuses such as "301" ok, besides 2xx.
func (c *call) alsoAccept(statuses string) {
	accepted := "2xx"
	if !c.Expect.Status.IsZero() {
		accepted = c.Expect.Status.String()
	}
	_ = c.Expect.Status.UnmarshalText([]byte(accepted + "," + statuses)) // each caller gives valid ones
}

// draft collects the requests of an input. Each format has a function that fills it, which readerFor chooses.
type draft struct {
	options   Options
	source    string // what it is made from: "2 curl commands"
	origin    string // empty until it has been chosen
	calls     []*call
	settings  []scenario.Setting
	variables *variables

	notes   []string
	reasons []string         // for leaving requests out, in the order that they came up
	skipped map[string]int64 // by reason
}

func newDraft(options Options) *draft {
	return &draft{options: options, variables: newVariables(), skipped: map[string]int64{}}
}

func (d *draft) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(d.notes) <= maxNotes && !slices.Contains(d.notes, text) {
		if len(d.notes) == maxNotes {
			text = "There are more notes than these: import fewer requests to see them."
		}
		d.notes = append(d.notes, text)
	}
}

// skip counts requests that the scenario will lack. The reason follows "Left out 3 requests: ".
func (d *draft) skip(count int64, reason string) {
	if count == 0 {
		return
	}
	if d.skipped[reason] == 0 {
		d.reasons = append(d.reasons, reason)
	}
	d.skipped[reason] += count
}

func (d *draft) set(key, value string) {
	i := slices.IndexFunc(d.settings, func(s scenario.Setting) bool { return s.Key == key })
	switch {
	case i < 0:
		d.settings = append(d.settings, scenario.Setting{Key: key, Values: []string{value}})
	case slices.Contains(d.settings[i].Values, value):
	case key == "resolve":
		d.settings[i].Values = append(d.settings[i].Values, value)
	default:
		d.note("The commands differ in %s, and a scenario has one for all its requests: the first is used.", key)
	}
}

var (
	absoluteURL = regexp.MustCompile(`(?s)^(?:([A-Za-z][\w+.-]*)://)?(?:([^/?#]*)@)?([^/?#]*)([^#]*)`)
	defaultPort = regexp.MustCompile(`^(http://.*):80$|^(https://.*):443$`)
)

// setURL cuts a URL into its parts, and leaves its path and query as they were written.
func (c *call) setURL(text string) error {
	parts := absoluteURL.FindStringSubmatch(text)
	scheme, user, host := strings.ToLower(cmp.Or(parts[1], "http")), parts[2], strings.ToLower(parts[3])
	if scheme != "http" && scheme != "https" {
		return errors.New("the URL is not http or https")
	}
	c.origin = defaultPort.ReplaceAllString(scheme+"://"+host, "$1$2")
	c.Path.Value = parts[4]
	if user != "" {
		parsed, err := url.Parse("http://" + user + "@host")
		if err != nil {
			return errors.New("the URL's user or password is not valid")
		}
		c.user = parsed.User
	}
	return nil
}

func parseOrigin(text string) (string, error) {
	if _, err := request.ParseURL(text); err != nil {
		return "", err
	}
	var c call
	err := c.setURL(strings.TrimSpace(text))
	if c.user != nil || strings.Trim(c.Path.Value, "/") != "" {
		return "", errors.New("give only the scheme and host, such as https://shop.example.com")
	}
	return c.origin, err
}

// keepOrigin chooses the origin, unless one is chosen already, and leaves out the calls to others.
func (d *draft) keepOrigin() {
	counts := map[string]int64{}
	var origins []string
	for _, c := range d.calls {
		if counts[c.origin] == 0 {
			origins = append(origins, c.origin)
		}
		counts[c.origin] += int64(c.Weight)
	}
	slices.SortStableFunc(origins, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	if d.origin == "" && len(origins) > 0 {
		d.origin = origins[0]
	}
	origins = slices.DeleteFunc(origins, func(origin string) bool { return origin == d.origin || origin == "" })
	const named = 3
	for i, origin := range origins {
		if i < named {
			d.skip(counts[origin], "to "+safetext.Clip(origin, 100)+"; --origin chooses that one instead")
		} else {
			d.skip(counts[origin], "to "+human.Plural(len(origins)-named, "other origin"))
		}
	}
	d.calls = slices.DeleteFunc(d.calls, func(c *call) bool { return c.origin != d.origin && c.origin != "" })
}

// add takes a call, unless a scenario cannot hold it.
func (d *draft) add(c *call) {
	c.Path.Value = template.PercentEncode(c.Path.Value, func(b byte) bool { return b <= ' ' || b >= 0x7f })
	if !strings.HasPrefix(c.Path.Value, "/") && !d.variables.isPlaceholder(c.origin) {
		c.Path.Value = "/" + c.Path.Value
	}
	if reason := d.unsupportedReason(c); reason != "" {
		d.skip(int64(c.Weight), reason)
		return
	}
	for name := range c.Header {
		value := c.header(name, " ")
		if request.CheckHeader(name, value) != nil || !utf8.ValidString(value) || d.variables.occurIn(name) {
			d.note("Left out a header that is not valid.")
			delete(c.Header, name)
		}
	}
	if _, hasType := c.Header.Get("Content-Type"); !hasType && c.BodyText != nil && c.BodyFile == "" {
		c.Header["Content-Type"] = nil // or the body would be sent as a form
	}
	d.calls = append(d.calls, c)
}

const invalidURL = "the URL is not valid"

// unsupportedReason says why a scenario cannot hold a call, if it cannot.
func (d *draft) unsupportedReason(c *call) string {
	origin := c.origin
	if origin == "" || d.variables.occurIn(origin) {
		origin = "http://host/"
	}
	if _, err := request.ParseURL(origin + c.Path.Value); err != nil {
		return invalidURL
	}
	if _, err := request.ParseMethod(c.Method); err != nil || c.Method == http.MethodConnect {
		return "the method cannot be sent"
	}
	switch {
	case c.BodyText == nil:
		return ""
	case !utf8.ValidString(c.BodyText.Value) || strings.Contains(c.BodyText.Value, "\x00"):
		return "the body is not text; use body-file in the scenario, or give the run curl's -F or --data-binary"
	case len(c.BodyText.Value) > maxBody:
		return "the body is over 256 KiB; use body-file in the scenario"
	case c.lacksUpload():
		return "the browser did not save an uploaded file; give the run curl's -F"
	case d.variables.isPlaceholder(c.BodyText.Value):
		return "the whole body is a variable or a command's output; save it in a file, and write --data-binary @FILE"
	}
	return ""
}

// mergeCalls makes one call of those with the same key, with their weights together. difference says what the key
// leaves out.
func (d *draft) mergeCalls(difference string, key func(*call) string) {
	first := map[string]*call{}
	d.calls = slices.DeleteFunc(d.calls, func(c *call) bool {
		k := key(c)
		if first[k] == nil {
			first[k] = c
			return false
		}
		first[k].Weight += c.Weight
		if !c.Expect.Status.IsZero() {
			first[k].alsoAccept(c.Expect.Status.String())
		}
		if first[k].identity() != c.identity() {
			d.note("Requests that differ in %s were merged, and the first one is sent for all.", difference)
		}
		return true
	})
}

// keepBusiest leaves the calls in their order, unless there are too many. Comments have the same limit of their own.
func (d *draft) keepBusiest(limit int, reason string) {
	if len(d.calls) <= limit {
		return
	}
	d.sortByWeight()
	kept := map[bool]int{}
	d.calls = slices.DeleteFunc(d.calls, func(c *call) bool {
		if kept[c.commented]++; kept[c.commented] <= limit {
			return false
		}
		d.skip(int64(c.Weight), reason)
		return true
	})
}

// dropRepeatedNames leaves a name to the first call that has it.
func (d *draft) dropRepeatedNames() {
	named := map[string]bool{}
	for _, c := range d.calls {
		if named[c.Name] {
			c.Name = ""
		}
		named[c.Name] = true
	}
}

func (d *draft) sortByWeight() {
	slices.SortStableFunc(d.calls, func(a, b *call) int { return cmp.Compare(b.Weight, a.Weight) })
}

// scaleWeights makes large weights add up to about 100, so that even a short run sends every request.
func (d *draft) scaleWeights() {
	total := 0
	for _, c := range d.calls {
		total += c.Weight
	}
	for _, c := range d.calls {
		if total > 100 {
			c.Weight = max(1, (100*c.Weight+total/2)/total)
		}
	}
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

var logoutPath = regexp.MustCompile(`(?i)^[^?]*\b(log|sign)[-_]?(out|off)\b`)

func (d *draft) finish() (Result, error) {
	if slices.ContainsFunc(d.calls, func(c *call) bool { return c.isSent() && logoutPath.MatchString(c.Path.Value) }) {
		d.note("A request seems to log out. If the others need that session, remove it.")
	}
	d.keepBusiest(MaxRequests, fmt.Sprintf("a scenario holds at most %d", MaxRequests))
	d.scaleWeights()
	d.extractCredentials()
	if d.variables.tooMany {
		return Result{}, fmt.Errorf("it would need over %d variables: import fewer requests", maxVariables)
	}
	var notes []string
	for _, reason := range d.reasons {
		notes = append(notes, fmt.Sprintf("Left out %s: %s.", human.Plural(d.skipped[reason], "request"), reason))
	}
	notes = append(notes, d.notes...)
	for i, note := range notes {
		notes[i] = d.variables.forNote(note)
	}
	if !slices.ContainsFunc(d.calls, (*call).isSent) {
		return Result{}, errors.New(strings.Join(append([]string{"no request is left for a scenario"}, notes...), "\n"))
	}
	s := d.scenario()
	comments := []string{"Imported from " + d.source + "."}
	if instructions := d.variables.instructions(); instructions != "" {
		notes = append(notes, instructions)
		comments = append(comments, instructions)
	}
	file, err := scenario.Write(s, comments...)
	return Result{file, notes}, err
}

// scenario returns the finished draft, with ${VARIABLES} for its placeholders.
func (d *draft) scenario() scenario.Scenario {
	s := scenario.Scenario{URLText: d.variables.forScenario(d.url()), Settings: d.settings}
	for _, setting := range s.Settings {
		for i, value := range setting.Values {
			setting.Values[i] = d.variables.forScenario(value)
		}
	}
	weighted := slices.ContainsFunc(d.calls, func(c *call) bool { return c.Weight != d.calls[0].Weight })
	for _, c := range d.calls {
		if !weighted {
			c.Weight = 0
		}
		if c.commented {
			c.rewrite(d.variables.forComment)
			s.Commented = append(s.Commented, c.Request)
		} else {
			c.rewrite(d.variables.forScenario)
			s.Requests = append(s.Requests, c.Request)
		}
	}
	if len(s.Requests) > 1 {
		s.Defaults.Header = takeSharedHeaders(slices.Concat(s.Requests, s.Commented))
	}
	return s
}

func (d *draft) url() string {
	if d.origin == "" {
		return d.variables.unique("TARGET_URL", "the service's URL, unless the run is given one").placeholder
	}
	if user := d.calls[0].user; user != nil {
		return strings.Replace(d.origin, "://", "://"+user.String()+"@", 1)
	}
	return d.origin
}

// takeSharedHeaders removes and returns the headers that every request has alike.
func takeSharedHeaders(requests []request.Request) request.Headers {
	shared := maps.Clone(requests[0].Header)
	for _, r := range requests {
		maps.DeleteFunc(shared, func(name string, values []template.Text) bool {
			own, has := r.Header[name]
			return !has || !slices.Equal(own, values)
		})
	}
	for _, r := range requests {
		for name := range shared {
			delete(r.Header, name)
		}
	}
	return shared
}
