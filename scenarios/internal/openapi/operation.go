package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// Variable returns the text that stands for a credential. The same name and description give the same text.
type Variable func(name, description string) string

// Operation is a request that a description allows, with only what it requires.
type Operation struct {
	Method, Route string   // the route is as in the description: /pets/{id}
	Servers       []string // their URLs, which may be relative
	// Unusable says why there is no request, if there is none.
	Unusable error
	// Lacks names the value that ErrNoValue is about.
	Lacks string

	Target    string // the path and query, under a server's URL
	Header    http.Header
	Body      *string
	BasicAuth bool
	Redirects []string // the statuses that it answers with, if none is 2xx
}

// The reasons why an operation has no request.
var (
	ErrNoValue  = errors.New("a required value has no example or default")
	errBodyType = errors.New("the body is not JSON, a URL-encoded form or an example in text")
	errSecurity = errors.New("the authentication is not a token, a key or basic")
	errStream   = errors.New("event streams or WebSockets, which --stream checks")
)

// builder makes one Operation.
type builder struct {
	Operation
	sampler
	item      *openapi3.PathItem
	described *openapi3.Operation

	query, cookies []string
}

func (b *builder) operation(method, route string) Operation {
	b.Operation = Operation{Method: method, Route: route, Header: http.Header{}, Servers: b.servers()}
	err := b.build()
	b.Unusable = cmp.Or(b.broken, err)
	return b.Operation
}

var pathVariable = regexp.MustCompile(`\{[^{}]*\}`)

// Pattern is the route with a star for each parameter.
func (o Operation) Pattern() string { return pathVariable.ReplaceAllString(o.Route, "*") }

func (b *builder) servers() (urls []string) {
	servers := b.head.Servers
	if own := b.described.Servers; own != nil && len(*own) > 0 {
		servers = *own
	} else if len(b.item.Servers) > 0 {
		servers = b.item.Servers
	}
	for _, server := range servers {
		if server == nil {
			continue
		}
		urls = append(urls, pathVariable.ReplaceAllStringFunc(server.URL, func(name string) string {
			if v := server.Variables[strings.Trim(name, "{}")]; v != nil {
				return v.Default
			}
			return name
		}))
	}
	return urls
}

func (b *builder) build() error {
	b.Target, _, _ = strings.Cut(b.Route, "#") // a fragment lets two operations have one path
	if err := cmp.Or(b.readResponses(), b.addParameters(), b.addBody()); err != nil {
		return err
	}
	if err := b.addCredentials(); err != nil {
		return err
	}
	if query := strings.Join(b.query, "&"); query != "" && strings.Contains(b.Target, "?") {
		b.Target += "&" + query
	} else if query != "" {
		b.Target += "?" + query
	}
	if len(b.cookies) > 0 {
		b.Header.Set("Cookie", strings.Join(b.cookies, "; "))
	}
	return nil
}

func (b *builder) lack(name string) error {
	b.Lacks = cmp.Or(b.Lacks, name)
	return ErrNoValue
}

func (b *builder) readResponses() error {
	responses := b.described.Responses.Map()
	for _, status := range slices.Sorted(maps.Keys(responses)) {
		switch response := cmp.Or(responses[status], new(openapi3.ResponseRef)); {
		case status == strconv.Itoa(http.StatusSwitchingProtocols):
			return errStream
		case strings.HasPrefix(status, "2"):
			// The request does not depend on the response, so neither on a reference there that leads nowhere.
			answer := resolve(&sampler{description: b.description}, response.Ref, response.Value)
			if answer != nil && len(answer.Content) == 1 && answer.Content["text/event-stream"] != nil {
				return errStream
			}
			return nil
		case redirectStatus.MatchString(status):
			b.Redirects = append(b.Redirects, strings.ToLower(status))
		}
	}
	return nil
}

var redirectStatus = regexp.MustCompile(`^3(0[12378]|XX)$`)

func (b *builder) addParameters() error {
	seen := map[[2]string]bool{}
	for _, ref := range slices.Concat(b.described.Parameters, b.item.Parameters) { // an operation's own come first
		ref = cmp.Or(ref, new(openapi3.ParameterRef))
		p := resolve(&b.sampler, ref.Ref, ref.Value)
		if p == nil || seen[[2]string{p.In, p.Name}] {
			continue
		}
		seen[[2]string{p.In, p.Name}] = true
		if !p.Required && p.In != openapi3.ParameterInPath {
			continue
		}
		how, err := p.SerializationMethod()
		if err != nil {
			return fmt.Errorf("a parameter is in %q, and not in path, query, header or cookie", p.In)
		}
		value := b.ofParameter(p)
		if value == nil {
			return b.lack(p.Name)
		}
		b.addParameter(p.In, p.Name, value, *how)
	}
	if name := pathVariable.FindString(b.Target); name != "" {
		return b.lack(strings.Trim(name, "{}"))
	}
	return nil
}

func (b *builder) addParameter(in, name string, value any, how openapi3.SerializationMethod) {
	asItIs := func(text string) string { return text }
	switch in {
	case openapi3.ParameterInPath:
		b.Target = strings.ReplaceAll(b.Target, "{"+name+"}", serialize(name, value, how, escape))
	case openapi3.ParameterInQuery:
		if text := serialize(name, value, how, escape); text != "" {
			b.query = append(b.query, text)
		}
	case openapi3.ParameterInHeader:
		b.Header.Set(name, serialize(name, value, openapi3.SerializationMethod{
			Style: openapi3.SerializationSimple, Explode: how.Explode,
		}, asItIs))
	case openapi3.ParameterInCookie:
		b.cookies = append(b.cookies, serialize(name, value, how, asItIs))
	}
}

var formStyle = openapi3.SerializationMethod{Style: openapi3.SerializationForm, Explode: true}

// addBody prefers JSON. A write needs its body even if that is optional, which is only the default.
func (b *builder) addBody() error {
	ref := cmp.Or(b.described.RequestBody, new(openapi3.RequestBodyRef))
	body := resolve(&b.sampler, ref.Ref, ref.Value)
	if body == nil || len(body.Content) == 0 {
		return nil
	}
	if !body.Required && (b.Method == http.MethodGet || b.Method == http.MethodHead) {
		return nil
	}
	types := slices.Sorted(maps.Keys(body.Content))
	mediaType := types[max(0, slices.IndexFunc(types, isForm))]
	if i := slices.IndexFunc(types, isJSON); i >= 0 {
		mediaType = types[i]
	}
	value := b.ofMedia(body.Content[mediaType])
	text, isText := value.(string)
	fields, hasFields := value.(map[string]any)
	switch {
	case value == nil:
		return b.lack("the body")
	case isJSON(mediaType):
		text = jsonText(value)
	case isForm(mediaType) && hasFields:
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			how := formStyle
			if encoding := body.Content[mediaType].Encoding[name]; encoding != nil {
				how = *encoding.SerializationMethod()
			}
			pairs = append(pairs, serialize(name, fields[name], how, escape))
		}
		text = strings.Join(pairs, "&")
	case !isText || strings.HasPrefix(mediaType, "multipart/"):
		return errBodyType
	}
	if strings.Contains(mediaType, "*") {
		mediaType = "application/json"
	}
	b.Body = &text
	b.Header.Set("Content-Type", mediaType)
	return nil
}

func isJSON(mediaType string) bool { return strings.Contains(mediaType, "json") || mediaType == "*/*" }
func isForm(mediaType string) bool { return strings.HasPrefix(mediaType, template.FormType) }

// addCredentials meets the first of the operation's security requirements that a scenario can.
func (b *builder) addCredentials() error {
	requirements := b.head.Security
	if b.described.Security != nil {
		requirements = *b.described.Security
	}
	if len(requirements) == 0 {
		return nil
	}
	for _, requirement := range requirements {
		names := slices.Sorted(maps.Keys(requirement))
		if !slices.ContainsFunc(names, func(name string) bool { return b.scheme(name) == nil }) {
			for _, name := range names {
				b.addCredential(name, b.scheme(name))
			}
			return nil
		}
	}
	return errSecurity
}

// scheme returns nil for one that is not defined, or that takes more than a fixed value.
func (b *builder) scheme(name string) *openapi3.SecurityScheme {
	if b.head.Components == nil {
		return nil
	}
	ref := cmp.Or(b.head.Components.SecuritySchemes[name], new(openapi3.SecuritySchemeRef))
	s := cmp.Or(resolve(&b.sampler, ref.Ref, ref.Value), new(openapi3.SecurityScheme))
	switch s.Type + strings.ToLower(s.Scheme) {
	case "apiKey", "oauth2", "openIdConnect", "httpbearer", "httpbasic":
		return s
	}
	return nil
}

func (b *builder) addCredential(name string, scheme *openapi3.SecurityScheme) {
	switch {
	case scheme.Type == "apiKey":
		key := b.variable(scheme.Name, fmt.Sprintf("the %s %s", scheme.In, scheme.Name))
		b.addParameter(scheme.In, scheme.Name, key, formStyle)
	case strings.EqualFold(scheme.Scheme, "basic"):
		b.BasicAuth = true
	default:
		b.Header.Set("Authorization", "Bearer "+b.variable("TOKEN", "a bearer token for "+name))
	}
}
