// Package graphql tells a GraphQL request from others, and finds the errors in
// its response.
package graphql

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// Kind says what a request asks of a GraphQL server. A batch has the greatest
// Kind of its members.
type Kind uint8

// The kinds of request.
const (
	None     Kind = iota // it is not GraphQL
	Query                // it only reads
	MayWrite             // a mutation or a subscription, or a document that is not in the request
)

// A document with more tokens is not parsed, which bounds the parser's recursion.
const maxTokens = 100_000

// KindOf judges a request by its method, its path and query, its Content-Type and its body.
func KindOf(method, target, contentType string, body []byte) Kind {
	path, query, _ := strings.Cut(target, "?")
	if method == http.MethodGet {
		// GraphQL over HTTP allows GET for queries only.
		return min(kindOfForm(path, query), Query)
	}
	if method != http.MethodPost {
		return None
	}
	media, _, _ := strings.Cut(contentType, ";")
	body = bytes.TrimSpace(body)
	switch media = strings.TrimSpace(media); {
	case strings.EqualFold(media, "application/graphql"):
		return kindOfDocument(string(body), MayWrite)
	case len(body) == 0:
		return kindOfForm(path, query)
	case !isEndpoint(path) &&
		!slices.ContainsFunc(hints, func(h string) bool { return bytes.Contains(body, []byte(h)) }):
		return None
	case body[0] != '{' && body[0] != '[':
		return kindOfForm(path, string(body))
	}
	kind := None
	for _, member := range gjson.ParseBytes(body).Array() { // an object is a list of one
		kind = max(kind, kindOfParameters(path, func(name string) string { return member.Get(name).String() }))
	}
	return kind
}

// hints spare other requests the parsing: away from an endpoint, a GraphQL request holds one of them.
var hints = []string{"query", "persistedQuery", "documentId", "operationName"}

func kindOfForm(path, form string) Kind {
	if !isEndpoint(path) &&
		!slices.ContainsFunc(hints, func(h string) bool { return strings.Contains(form, h) }) {
		return None
	}
	values, _ := url.ParseQuery(form) // it returns the pairs that are well formed
	return kindOfParameters(path, values.Get)
}

// isEndpoint reports whether the path is named as GraphQL's usually is.
func isEndpoint(path string) bool {
	path = strings.TrimSuffix(strings.TrimSuffix(path, "/"), ".json")
	last := path[strings.LastIndexByte(path, '/')+1:]
	return strings.EqualFold(last, "graphql") || strings.EqualFold(last, "gql")
}

// namesDocument are the parameters that hold a document or name a persisted one.
// Other APIs have them too.
var namesDocument = []string{"query", "documentId", "doc_id", "queryId", "id", "operationName"}

func kindOfParameters(path string, get func(name string) string) Kind {
	has := func(name string) bool { return get(name) != "" }
	isPersisted := gjson.Get(get("extensions"), "persistedQuery").Exists() ||
		strings.HasPrefix(get("documentId"), "sha256:") || has("operationName") && has("variables")
	otherwise := None
	if isPersisted || isEndpoint(path) && slices.ContainsFunc(namesDocument, has) {
		otherwise = MayWrite
	}
	return kindOfDocument(get("query"), otherwise)
}

// kindOfDocument returns otherwise if the text is no document with an operation.
func kindOfDocument(text string, otherwise Kind) Kind {
	if !strings.Contains(text, "{") {
		return otherwise
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	if err != nil || len(document.Operations) == 0 {
		return otherwise
	}
	for _, operation := range document.Operations {
		if operation.Operation != ast.Query {
			return MayWrite
		}
	}
	return Query
}

// FirstError returns the first error's message in a response or a batch of them,
// which must be valid JSON. An error that has no message is returned as it is.
func FirstError(response string) (message string, found bool) {
	if !strings.Contains(response, `"errors"`) {
		return "", false
	}
	for _, member := range gjson.Parse(strings.TrimPrefix(response, "\uFEFF")).Array() {
		// A lone object or text, where the specification wants a list, is a list of one.
		for _, first := range member.Get("errors").Array() {
			if message := first.Get("message").Str; message != "" {
				return message, true
			}
			if first.Str != "" || first.IsObject() && len(first.Map()) > 0 {
				return first.String(), true
			}
		}
	}
	return "", false
}
