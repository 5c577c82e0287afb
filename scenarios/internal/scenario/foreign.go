package scenario

import (
	"errors"
	"regexp"
)

// otherFormats are files that people take for a scenario, each with how it
// begins or a key that only it has, and what to do with it.
var otherFormats = []struct {
	pattern *regexp.Regexp
	advice  string
}{{
	regexp.MustCompile(`(?m)(^["']?|[{,]\s*")(openapi|swagger)["']?\s*:\s*["']?\d`),
	"this is an OpenAPI description, which says what can be asked but not with which values or how often: " +
		"list a few of its paths under requests, or make a scenario of curl commands, a HAR file or an access log " +
		"with loadcheck import",
}, {
	regexp.MustCompile(`^\s*\{\s*"log"\s*:\s*\{`),
	"this is a HAR file: make a scenario of it with loadcheck import FILE > scenario.yaml",
}, {
	regexp.MustCompile(`^\s*(#.*\n\s*)*curl\s`),
	"this is a curl command: make a scenario of it with loadcheck import FILE > scenario.yaml",
}, {
	regexp.MustCompile(`^\s*\{\s*"info"\s*:\s*\{[^}]*postman`),
	"this is a Postman collection: copy its requests as cURL, and make a scenario of them with loadcheck import",
}, {
	regexp.MustCompile(`^\s*(#.*\n\s*)*[A-Z]+ https?://`),
	"this is a list of targets: give it to --targets",
}}

// explainOtherFormat returns what to do with a file that was refused, if it is
// of another known format. Otherwise it returns the refusal.
func explainOtherFormat(content []byte, refusal error) error {
	for _, format := range otherFormats {
		if format.pattern.Match(content) {
			return errors.New(format.advice)
		}
	}
	return refusal
}
