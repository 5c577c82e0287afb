// Package wire holds what HTTP/1 and HTTP/2 have in common: the request that
// they send, and the ways in which a response goes wrong.
package wire

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"

	"github.com/loadcheck/loadcheck/validate"
)

// Field is one header line.
type Field struct{ Name, Value string }

// Request is a valid request, complete but for its id. It does not change
// after Prepare.
type Request struct {
	Method, Scheme, Host, Target string
	Origin                       string // the URL's host and port, which Host need not be
	Fields                       []Field
	IDHeader                     string // empty if no id is sent
	Body                         []byte
	Close                        bool // Fields ask for the connection to be closed

	// Prepare sets these, which are as in validate.Request.
	GraphQL     bool
	CrossOrigin *validate.CrossOrigin

	head []byte // the HTTP/1 head, without the id and the last line
}

// Prepare adds Content-Length and builds the bytes that every sending shares.
func (r *Request) Prepare() {
	r.noteChecks()
	if len(r.Body) > 0 || r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		r.Fields = append(r.Fields, Field{"Content-Length", strconv.Itoa(len(r.Body))})
	}
	r.head = append(make([]byte, 0, 128), r.Method+" "+r.Target+" HTTP/1.1\r\n"...)
	r.head = appendField(r.head, "Host", r.Host)
	for _, field := range r.Fields {
		r.head = appendField(r.head, field.Name, field.Value)
	}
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
