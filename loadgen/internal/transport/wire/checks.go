package wire

import (
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/graphql"
	"github.com/loadcheck/loadcheck/validate"
)

// noteChecks works out which of the checks that depend on the request apply.
func (r *Request) noteChecks() {
	r.GraphQL = graphql.KindOf(r.Method, r.Target, r.field("Content-Type"), r.Body) != graphql.None

	origin := r.field("Origin")
	if origin == "" || r.isOwnOrigin(origin) {
		return
	}
	if mode := r.field("Sec-Fetch-Mode"); mode != "" && mode != "cors" {
		return // a form or an image, which needs no permission
	}
	scheme, _, _ := strings.Cut(strings.ToLower(r.field("Authorization")), " ")
	r.CrossOrigin = &validate.CrossOrigin{
		Origin:      origin,
		Credentials: r.field("Cookie") != "" || slices.Contains([]string{"basic", "digest", "negotiate", "ntlm"}, scheme),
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
