package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/scenarios/internal/curl"
	"github.com/loadcheck/loadcheck/scenarios/internal/files"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

func readCurl(d *draft, source *bufio.Reader) error {
	text, err := io.ReadAll(io.LimitReader(source, files.MaxSettings+1))
	if err != nil {
		return err
	}
	if len(text) > files.MaxSettings {
		return fmt.Errorf("curl commands may be at most %d MiB", files.MaxSettings>>20)
	}
	commands, err := d.findCommands(string(text))
	if err != nil {
		return err
	}
	if len(commands) == 0 {
		return errors.New("it mentions curl, but holds no curl command")
	}
	if len(commands) > maxCommands {
		return fmt.Errorf("it has over %s commands", human.Count(maxCommands))
	}
	d.source = human.Plural(len(commands), "curl command")
	for _, command := range commands {
		if err := d.addCommand(command); err != nil {
			return fmt.Errorf("line %d: %s", command.line, d.variables.forNote(err.Error()))
		}
	}
	d.keepOrigin()
	d.mergeCalls("nothing", func(c *call) string {
		return fmt.Sprintf("%q %q %v", c.identity(), c.user, c.Follow != nil)
	})
	return nil
}

func (d *draft) addCommand(command commandLine) error {
	if len(command.args) > maxArgs {
		return fmt.Errorf("it has over %s arguments", human.Count(maxArgs))
	}
	transfers, err := splitCurlArgs(command.args)
	if err != nil {
		return err
	}
	for _, flags := range transfers {
		t := &transfer{draft: d, flags: flags, stdin: command.stdin, defaults: http.Header{}}
		if err := t.read(); err != nil {
			return err
		}
	}
	return nil
}

// transfer is the flags of one curl command, which apply to each of its URLs.
type transfer struct {
	*draft
	flags []curlFlag
	stdin io.Reader

	// runFlags reads the flags that a run has too.
	runFlags *curl.Flags
	options  []*option.Option
	urls     []string
	defaults http.Header // that flags imply, unless -H says otherwise
	query    []string
	bodyFile string
}

func (t *transfer) has(name string) bool {
	return slices.ContainsFunc(t.flags, func(f curlFlag) bool { return f.name == name })
}

func (t *transfer) read() error {
	t.runFlags = curl.New(files.NewReader(t.stdin), new(parse.Warnings))
	t.options = t.runFlags.Options()
	for _, flag := range t.flags {
		if err := t.readFlag(flag); err != nil {
			return fmt.Errorf("--%s: %w", flag.name, err)
		}
	}
	if len(t.urls) == 0 {
		return errors.New("the curl command has no URL")
	}
	for _, address := range t.urls {
		c := newCall(http.MethodGet, 1)
		if err := t.setURL(c, address); err != nil {
			t.skip(1, err.Error())
			continue
		}
		t.fill(c)
		t.restoreLatin1(c)
		t.restoreCRLF(c)
		t.add(c)
	}
	return nil
}

func (t *transfer) readFlag(f curlFlag) error {
	switch f.name {
	case "url":
		t.urls = append(t.urls, f.value)
	case "json":
		if t.runFlags.BodyFlag() != "" {
			return errors.New("give the JSON in one piece")
		}
		t.defaults.Set("Content-Type", "application/json")
		t.defaults.Set("Accept", "application/json")
		return t.readRunFlag(curlFlag{"data-binary", f.value})
	case "data-ascii":
		return t.readRunFlag(curlFlag{"data", f.value})
	case "upload-file":
		return t.readRunFlag(curlFlag{"data-binary", "@" + f.value})
	case "url-query":
		t.query = append(t.query, encodeQueryPart(f.value))
	case "compressed":
		t.defaults.Set("Accept-Encoding", "deflate, gzip, br, zstd")
	case "referer":
		t.defaults.Set("Referer", strings.TrimSuffix(f.value, ";auto"))
	case "range":
		t.defaults.Set("Range", "bytes="+f.value)
	case "oauth2-bearer":
		t.defaults.Set("Authorization", "Bearer "+f.value)
	case "user":
		if !strings.Contains(f.value, ":") && !t.variables.isPlaceholder(f.value) { // curl would ask for the password
			f.value += ":" + t.variables.unique("PASSWORD", "the password of basic authentication").placeholder
		} else if !strings.Contains(f.value, ":") {
			f.value = t.variables.unique("AUTH_USER", "the user of --user").placeholder + ":" +
				t.variables.unique("PASSWORD", "the password of --user").placeholder
		}
		return t.readRunFlag(f)
	case "cookie":
		if !strings.Contains(f.value, "=") {
			t.defaults.Set("Cookie", t.variables.unique("COOKIE", "the cookies of --cookie, as a=1; b=2").placeholder)
			return nil
		}
		return t.readRunFlag(f)
	case "location-trusted":
		t.note("--location-trusted became redirects: follow, which sends no credential to another origin.")
		return t.readRunFlag(curlFlag{name: "location"})
	case "get", "globoff", "path-as-is": // looked up where they matter
	default:
		return t.readRunFlag(f)
	}
	return nil
}

func encodeQueryPart(part string) string {
	if raw, ok := strings.CutPrefix(part, "+"); ok {
		return raw
	}
	name, value, hasName := strings.Cut(part, "=")
	if !hasName {
		return url.QueryEscape(part)
	}
	return strings.TrimPrefix(name+"=", "=") + url.QueryEscape(value)
}

func (t *transfer) readRunFlag(f curlFlag) error {
	i := slices.IndexFunc(t.options, func(o *option.Option) bool { return o.Name == f.name })
	if i < 0 || f.name == "body" {
		t.readSetting(f)
		return nil
	}
	value := t.options[i].Value
	if value.Toggle {
		f.value = "true"
	}
	switch _, path, _ := value.FileIn(f.value); {
	case t.variables.occurIn(path), f.name == "request" && t.variables.occurIn(f.value):
		return errors.New("a scenario cannot have a variable here")
	case path == "-" && t.stdin == nil:
		return errors.New("its standard input is not known: save that in a file, and name the file")
	case path != "" && path != "-" && t.canBeBodyFile(f, path):
		t.bodyFile = path
		t.note("The scenario reads %s from its own folder.", sanitizeName(path))
		return t.readRunFlag(curlFlag{"data-raw", ""})
	}
	return value.Set(f.value)
}

// canBeBodyFile reports whether a flag makes the whole body of a file, so that the scenario can name it.
func (t *transfer) canBeBodyFile(f curlFlag, path string) bool {
	pieces := 0
	for _, other := range t.flags {
		if strings.HasPrefix(other.name, "data") || other.name == "json" {
			pieces++
		}
	}
	if pieces > 1 || t.has("get") || f.name != "data" && f.name != "data-binary" {
		return false
	}
	if f.name == "data-binary" {
		return true
	}
	// --data drops a file's line breaks, which a scenario can only do by holding the text.
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxBody {
		content, _ := os.ReadFile(path)
		return !bytes.ContainsAny(content, "\r\n")
	}
	t.note("curl would drop any line breaks in %s; the scenario sends them.", sanitizeName(path))
	return true
}

// readSetting takes a flag that is not about the request's content.
func (t *transfer) readSetting(f curlFlag) {
	switch {
	case f.name == "insecure":
		t.set("insecure", "true")
	case f.name == "http2-prior-knowledge":
		t.set("http2", "true")
	case f.name == "http2":
		t.note("--http2 lets curl fall back to HTTP/1.1, so it was left out. For HTTP/2 alone, add http2: true.")
	case f.name == "proxy" && f.value != "":
		if !request.HasScheme(f.value) && !t.variables.isPlaceholder(f.value) {
			f.value = "http://" + f.value
		}
		t.set("proxy", t.extractURLPasswords(f.value))
	case f.name == "cert" && strings.Contains(f.value[len(filepath.VolumeName(f.value)):], ":"):
		t.note("--cert with a password cannot be honoured, and was left out.")
	case slices.Contains([]string{"resolve", "unix-socket", "cacert", "cert", "key"}, f.name):
		t.set(f.name, f.value)
	case f.name == "max-time" && isTimeout(f.value):
		t.set("timeout", f.value+"s")
	case slices.Contains(ignoredFlags, f.name):
	case len([]rune(f.name)) == 1:
		t.note("-%s cannot be honoured, and was left out.", f.name)
	default:
		t.note("%s cannot be honoured, and was left out.", spelling(f.name))
	}
}

func isTimeout(seconds string) bool {
	number, err := parse.Number(seconds)
	return err == nil && number > 0
}

func spelling(long string) string {
	for letter, name := range longNames {
		if name == long {
			return fmt.Sprintf("-%c (--%s)", letter, long)
		}
	}
	return "--" + sanitizeName(long)
}

var (
	escapedBracket = regexp.MustCompile(`\\([\[\]{}])`)
	urlPattern     = regexp.MustCompile(`[^\\]\[\w+-\w+(:\d+)?\]|[^\\{]\{[^{}]*,[^{}]*\}`)
	likelyHost     = regexp.MustCompile(`^([^/@]*@)?(localhost|[\w-]+(\.[\w-]+)+|[\w-]+:\d+|\[[\w:]+\])([:/?]|$)`)
)

func (t *transfer) setURL(c *call, address string) error {
	if !t.has("globoff") {
		if urlPattern.MatchString(address) {
			t.note("curl would make several URLs of one with [1-9] or {a,b}. It was kept as text; " +
				"a scenario has {{random 1 9}} and data files.")
		}
		address = escapedBracket.ReplaceAllString(address, "$1")
	}
	if base := t.variables.placeholder.FindString(address); base != "" && strings.HasPrefix(address, base) &&
		(address == base || strings.ContainsAny(address[len(base):][:1], "/?")) {
		c.origin, c.Path.Value = base, address[len(base):]
		return nil
	}
	switch {
	case strings.HasPrefix(address, "{{"):
		return errors.New("the URL begins with a {{variable}} of Postman's; write the scheme and host there")
	case !request.HasScheme(address) && !likelyHost.MatchString(address) && !t.variables.occurIn(address):
		return errors.New("an argument is neither a flag nor a URL")
	}
	if err := c.setURL(address); err != nil {
		return err
	}
	path, query, hasQuery := strings.Cut(c.Path.Value, "?")
	if ref, err := url.Parse(path); err == nil && strings.Contains(path, "/.") && !t.has("path-as-is") {
		c.Path.Value = new(url.URL).ResolveReference(ref).EscapedPath() // curl resolves /./ and /../
		if hasQuery {
			c.Path.Value += "?" + query
		}
	}
	return nil
}

// fill gives a call its method, headers and body.
func (t *transfer) fill(c *call) {
	r := request.Request{Base: &url.URL{}, Header: request.LiteralHeaders(t.defaults)}
	r = t.runFlags.WithHeaders(t.runFlags.WithBody(r))
	c.user = cmp.Or(r.Base.User, c.user)
	c.Method, c.Follow = cmp.Or(r.Method, c.Method), r.Follow
	maps.Copy(c.Header, r.Header)
	query := t.query
	methodGiven := t.has("request") || t.has("head")
	switch _, hasType := c.Header["Content-Type"]; {
	case t.runFlags.BodyFlag() == "":
	case t.has("get"):
		query = []string{string(r.Body)} // curl then ignores --url-query
		if !methodGiven {
			c.Method = http.MethodGet
		}
	case t.has("upload-file"):
		c.BodyText, c.BodyFile = &template.Text{Value: string(r.Body)}, t.bodyFile
		if !methodGiven {
			c.Method = http.MethodPut
		}
		if strings.HasSuffix("/"+c.Path.Value, "/") && t.bodyFile != "" {
			c.Path.Value += url.PathEscape(filepath.Base(t.bodyFile))
		}
	default:
		c.BodyText, c.BodyFile = &template.Text{Value: string(r.Body)}, t.bodyFile
		if !hasType {
			c.addHeader("Content-Type", r.BodyType)
		}
	}
	for _, part := range query {
		if strings.Contains(c.Path.Value, "?") {
			c.Path.Value += "&" + part
		} else {
			c.Path.Value += "?" + part
		}
	}
	if strings.HasPrefix(t.runFlags.BodyFlag(), "form") && c.BodyText != nil {
		c.fixBoundary()
	}
	t.dropManagedHeaders(c)
}

func (c *call) fixBoundary() {
	if random := boundaryOf(c.header("Content-Type", ",")); random != "" && !strings.Contains(c.body(), fixedBoundary) {
		c.rewrite(strings.NewReplacer(random, fixedBoundary).Replace)
	}
}

// managedHeaders are those that loadcheck writes itself.
var managedHeaders = []string{"Connection", "Content-Length", "Expect", "Transfer-Encoding", "X-Request-Id"}

func (t *transfer) dropManagedHeaders(c *call) {
	for _, name := range managedHeaders {
		if c.Header[name] != nil {
			t.note("Left out the header %s, which is loadcheck's to set.", name)
		}
		delete(c.Header, name)
	}
	if c.Header["If-None-Match"] != nil || c.Header["If-Modified-Since"] != nil {
		c.alsoAccept("304")
	}
}
