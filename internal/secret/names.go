package secret

import (
	"slices"
	"strings"
)

// The sensitive names. They are compared in lower case.
var (
	// These count anywhere in a name, with its separators left out.
	sensitiveStems = []string{
		"authoriz", "authentic", "authcode", "cookie", "token", "secret", "passw", "passphrase", "passcode",
		"credential", "jwt", "signature", "session", "sessid", "csrf", "xsrf", "bearer", "assertion", "cardnumber",
		"codeverifier",
	}
	// These count at the end of any of its words, as in X-Api-Key and apikey, but not in keyword or author.
	sensitiveEndings = []string{"key", "auth", "pass", "pwd", "sig", "otp", "sess"}
	// These count only as a whole word.
	sensitiveWords = []string{"sid", "pin", "pw", "sign", "hmac", "cvv", "cvc", "creds"}
	// The allowlist outranks them all, anywhere in a name.
	allowedStems = []string{
		"accesscontrol", "wwwauthenticate", "proxyauthenticate", "maxtokens", "idempotency", "websocketkey",
		"sortkey", "cachekey", "partitionkey", "primarykey", "foreignkey", "routingkey", "publickey", "surrogatekey",
	}
	// So do these at a name's end, which only say something about a credential, as token_type does.
	allowedEndings = []string{
		"error", "exception", "type", "count", "length", "version", "timeout", "ttl", "expiresin", "expiresat",
	}
	// A cookie or a capture whose name ends in one of these holds a version.
	versionEndings = []string{"version", "release", "build", "commit", "revision", "deployment"}
)

// IsSensitive reports whether a header, a parameter, a field, a column or a variable of this name holds a credential.
func IsSensitive(name string) bool {
	var buffer [64]byte
	letters, sensitive := buffer[:0], false
	start := 0 // of the present word
	for i := range len(name) {
		if isLetter(name[i]) {
			letters = append(letters, name[i]|0x20)
		}
		endsWord := i+1 == len(name) || !isLetter(name[i+1]) || name[i] >= 'a' && name[i+1] <= 'Z'
		if endsWord && start < len(letters) {
			word := string(letters[start:])
			sensitive = sensitive || slices.Contains(sensitiveWords, word) || endsInAny(word, sensitiveEndings)
			start = len(letters)
		}
	}
	joined := string(letters)
	holds := func(stem string) bool { return strings.Contains(joined, stem) }
	return (sensitive || slices.ContainsFunc(sensitiveStems, holds)) &&
		!slices.ContainsFunc(allowedStems, holds) && !endsInAny(joined, allowedEndings)
}

func endsInAny(text string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(text, ending) })
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
