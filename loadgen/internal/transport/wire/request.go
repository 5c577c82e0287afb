// Package wire holds what HTTP/1 and HTTP/2 have in common: the request that
// they send, and the ways in which a response goes wrong.
package wire

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/loadcheck/loadcheck/internal/graphql"
	"github.com/loadcheck/loadcheck/validate"
)

// Field is one header line.
type Field struct{ Name, Value string }

// Origin is what all requests to one scheme, host and port share.
type Origin struct {
	Scheme    string
	Authority string  // the URL's host and port
	Defaults  []Field // sent unless a request's header names them
	IDHeader  string  // empty if no id is sent
	ViaProxy  bool    // a forward proxy passes the requests on, and needs their whole URL
}

// Request is a valid request, complete but for its id. It never changes.
type Request struct {
	*Origin
	Method, Host, Target string
	Fields               []Field
	Body                 []byte
	Close                bool // Fields ask for the connection to be closed

	// These are as in validate.Request.
	GraphQL     bool
	CrossOrigin *validate.CrossOrigin

	head []byte // the HTTP/1 head, without the id and the last line
}

// NewRequest checks a request's parts, and builds the bytes that every sending of it shares.
func (o *Origin) NewRequest(method, target string, header http.Header, body []byte) (*Request, error) {
	r := &Request{Origin: o, Method: cmp.Or(method, http.MethodGet), Host: o.Authority, Target: target, Body: body}
	if !httpguts.ValidHeaderFieldName(r.Method) || r.Method == http.MethodConnect {
		return nil, fmt.Errorf("%q is not a method that can be sent", r.Method)
	}
	if !strings.HasPrefix(target, "/") || strings.ContainsFunc(target, needsEscape) {
		return nil, errors.New("the path must begin with / and have its spaces and control characters escaped")
	}
	if o.ViaProxy {
		r.Target = o.Scheme + "://" + o.Authority + target
	}
	if err := r.addFields(header); err != nil {
		return nil, err
	}
	if len(body) > 0 || r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		r.Fields = append(r.Fields, Field{"Content-Length", strconv.Itoa(len(body))})
	}
	r.GraphQL = graphql.KindOf(r.Method, r.Target, r.field("Content-Type"), body) != graphql.None
	r.CrossOrigin = r.crossOrigin()

	r.head = append(make([]byte, 0, 128), r.Method+" "+r.Target+" HTTP/1.1\r\n"...)
	r.head = appendField(r.head, "Host", r.Host)
	for _, field := range r.Fields {
		r.head = appendField(r.head, field.Name, field.Value)
	}
	return r, nil
}

func needsEscape(c rune) bool { return c <= ' ' || c >= 0x7f }

// TargetOf returns a URL's path and query. It escapes what url.Parse lets stand in a query but a request line
// cannot hold.
func TargetOf(u *url.URL) string {
	var out strings.Builder
	for _, c := range []byte(u.RequestURI()) {
		if needsEscape(rune(c)) {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

func (r *Request) addFields(header http.Header) error {
	names := slices.AppendSeq(make([]string, 0, len(header)), maps.Keys(header))
	slices.Sort(names)
	r.Fields = make([]Field, 0, len(r.Defaults)+len(names)+1) // with room for Content-Length
	for _, field := range r.Defaults {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, field.Name) }) {
			r.Fields = append(r.Fields, field)
		}
	}
	for _, name := range names {
		if !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("%q is not a header name", name)
		}
		for _, value := range header[name] {
			if err := r.addField(name, strings.Trim(value, " \t")); err != nil {
				return fmt.Errorf("header %s: %w", name, err)
			}
		}
	}
	if !httpguts.ValidHostHeader(r.Host) || r.Host == "" {
		return fmt.Errorf("%q is not a host", r.Host)
	}
	return nil
}

func (r *Request) addField(name, value string) error {
	is := func(want string) bool { return strings.EqualFold(name, want) }
	switch {
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("its value holds a line break or another control character")
	case is("Host"):
		r.Host = value
	case is("Transfer-Encoding"):
		return errors.New("it cannot be set: bodies are sent with their Content-Length")
	case is("Content-Length"):
		if value != strconv.Itoa(len(r.Body)) {
			return fmt.Errorf("it does not match the body's %d bytes; leave it out", len(r.Body))
		}
	case is(r.IDHeader): // every request gets its own
	default:
		r.Close = r.Close || is("Connection") && httpguts.HeaderValuesContainsToken([]string{value}, "close")
		r.Fields = append(r.Fields, Field{name, value})
	}
	return nil
}

// crossOrigin returns nil unless a browser would apply CORS to the response.
func (r *Request) crossOrigin() *validate.CrossOrigin {
	origin := r.field("Origin")
	if origin == "" || r.isOwnOrigin(origin) {
		return nil
	}
	if mode := r.field("Sec-Fetch-Mode"); mode != "" && mode != "cors" {
		return nil // a form or an image, which needs no permission
	}
	scheme, _, _ := strings.Cut(strings.ToLower(r.field("Authorization")), " ")
	isHTTPAuth := slices.Contains([]string{"basic", "digest", "negotiate", "ntlm"}, scheme)
	return &validate.CrossOrigin{
		Origin:      origin,
		Credentials: r.field("Cookie") != "" || isHTTPAuth,
		Method:      r.field("Access-Control-Request-Method"),
		Headers:     r.field("Access-Control-Request-Headers"),
	}
}

func (r *Request) isOwnOrigin(origin string) bool {
	usualPort := ":80"
	if r.Scheme == "https" {
		usualPort = ":443"
	}
	return strings.EqualFold(origin, r.Scheme+"://"+strings.TrimSuffix(r.Host, usualPort))
}

// field returns the first value of a header, or nothing.
func (r *Request) field(name string) string {
	for _, field := range r.Fields {
		if len(field.Name) == len(name) && strings.EqualFold(field.Name, name) {
			return field.Value
		}
	}
	return ""
}

func appendField(b []byte, name, value string) []byte {
	b = append(b, name...)
	b = append(b, ": "...)
	b = append(b, value...)
	return append(b, "\r\n"...)
}

// AppendHead appends the request's HTTP/1 head. If last is set, it asks the
// server to close the connection after it.
func (r *Request) AppendHead(b []byte, id string, last bool) []byte {
	b = append(b, r.head...)
	if r.IDHeader != "" {
		b = appendField(b, r.IDHeader, id)
	}
	if last && !r.Close {
		b = appendField(b, "Connection", "close")
	}
	return append(b, "\r\n"...)
}

// BasicAuth returns the header value for a URL's user and password.
func BasicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}
