package assets

import (
	"net/url"
	"testing"
)

func TestOriginsHaveOneSpelling(t *testing.T) {
	for written, want := range map[string]string{
		"https://CDN.test:443/x": "https://cdn.test",
		"http://cdn.test:443":    "http://cdn.test:443",
		"http://[::1]:80":        "http://[::1]",
		"http://cdn.test:8080":   "http://cdn.test:8080",
	} {
		u, _ := url.Parse(written)
		if got := Origin(u); got != want {
			t.Errorf("%s: got %s, want %s", written, got, want)
		}
	}
}

func TestIntegrityGoesByTheStrongestAlgorithm(t *testing.T) {
	const right = "sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=" // of "abc"
	for attribute, want := range map[string]bool{
		right:                  true,
		right + "?option":      true,
		"sha256-AAAA " + right: true,
		"sha256-ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0": true,
		"md5-AAAA":             true,
		"sha256-AAAA":          false,
		right + " sha384-AAAA": false,
	} {
		if got := meetsIntegrity([]byte("abc"), attribute); got != want {
			t.Errorf("%s: got %v", attribute, got)
		}
	}
}
