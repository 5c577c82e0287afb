package assets

import (
	"net/url"
	"strings"
	"testing"
)

func TestOnlyWhatABrowserWouldFetchIsFound(t *testing.T) {
	pageURL, _ := url.Parse("https://ann:pw@shop.test/a/page?q=1")
	for page, want := range map[string]string{
		`<SCRIPT SRC=" x.js#top "></SCRIPT>`:                                        "https://shop.test/a/x.js",
		`<script type=module src="/x.js?a=1&amp;b=2"></script>`:                     "https://shop.test/x.js?a=1&b=2",
		`<script src=first.js src=second.js></script>`:                              "https://shop.test/a/first.js",
		`<link rel="alternate StyleSheet" href=//cdn.test/x.css>`:                   "https://cdn.test/x.css",
		`<link rel=modulepreload href=../x.js />`:                                   "https://shop.test/x.js",
		`<base href=/v2/><base href=/v3/><link rel=preload href=x>`:                 "https://shop.test/v2/x",
		`<template><script src=x.js></script></template><script src=y.js></script>`: "https://shop.test/a/y.js",

		`<!-- <script src=x.js></script> -->`:                      "",
		`<script>document.write("<script src=x.js>")</script>`:     "",
		`<noscript><link rel=stylesheet href=x.css></noscript>`:    "",
		`<textarea><script src=x.js></script></textarea>`:          "",
		`<script type=text/template src=x.html></script>`:          "",
		`<link rel=canonical href=/><img src=x.png><script src>`:   "",
		`<script src="data:text/javascript,1"></script>`:           "",
		`<link rel=stylesheet href="file:///x"><link rel=preload>`: "",
	} {
		var got []string
		for _, ref := range findReferences([]byte(page), pageURL) {
			got = append(got, ref.url)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", page, got, want)
		}
	}
}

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
