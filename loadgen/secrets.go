package loadgen

import "github.com/loadcheck/loadcheck/internal/secret"

// newRedactor returns a redactor that knows the credentials in all that a Config says to send.
func newRedactor(cfg *Config) *secret.Redactor {
	redactor := &secret.Redactor{Allowlist: cfg.Criteria.ExpectVersion} // redacted, it could never match
	redactor.Add(cfg.Secrets...)
	if cfg.Network.Proxy != nil {
		redactor.AddURL(cfg.Network.Proxy)
	}
	scanned := map[*byte]bool{} // targets may share a large body
	var add func(Request)
	add = func(r Request) {
		if len(r.Body) == 0 || scanned[&r.Body[0]] {
			r.Body = nil
		} else {
			scanned[&r.Body[0]] = true
		}
		redactor.Add(secret.Values(secret.InRequest(r.URL, r.Header, r.Body))...)
		for _, step := range r.Steps {
			add(step.Request)
		}
		if r.Verify != nil {
			add(r.Verify.Request)
		}
	}
	for _, request := range cfg.Requests {
		add(request)
	}
	add(Request{Steps: cfg.Users.Login})
	for _, stream := range cfg.Streams {
		add(Request{URL: stream.URL, Header: stream.Header, Body: stream.Body})
		for _, message := range stream.Send {
			add(Request{Body: []byte(message)})
		}
	}
	return redactor
}
