package secret

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
)

func eachRune(format func(rune) string) func(string) string {
	return func(text string) string {
		var out strings.Builder
		for _, r := range text {
			out.WriteString(format(r))
		}
		return out.String()
	}
}

func unquoted(text string) string { return text[1 : len(text)-1] }

func asJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return unquoted(string(quoted))
}

// These are how servers, logs and shells write a text.
var escapers = []func(string) string{
	url.QueryEscape,
	url.PathEscape,
	html.EscapeString,
	asJSON,
	func(text string) string { return strings.ReplaceAll(asJSON(text), "/", `\/`) },
	func(text string) string { return unquoted(strconv.QuoteToASCII(text)) },
	eachRune(func(r rune) string { return fmt.Sprintf("&#x%X;", r) }),
	eachRune(func(r rune) string { return strings.ReplaceAll(fmt.Sprintf(" % x", string(r)), " ", "%") }),
	eachRune(func(r rune) (units string) {
		for _, unit := range utf16.Encode([]rune{r}) {
			units += fmt.Sprintf(`\u%04X`, unit)
		}
		return units
	}),
}

func TestASecretIsRedactedHoweverItIsEscaped(t *testing.T) {
	pieces := []string{"a", "Z", "7", "/", "+", "=", " ", `"`, `\`, "&", "<", "%41", "&amp;", `\n`, "é", "😀"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		secret := "s"
		for range 6 {
			secret += pieces[random.IntN(len(pieces))]
		}
		var set Redactor
		set.Add(secret)
		echo := secret
		for range random.IntN(maxLayers + 1) {
			echo = escapers[random.IntN(len(escapers))](echo)
		}
		if got := set.Redact("got (" + echo + ") back"); got != "got (***) back" {
			t.Fatalf("%q, echoed as %q, gave %q", secret, echo, got)
		}
	}
}

func TestOnlySecretsAreRedacted(t *testing.T) {
	set := Redactor{Allowlist: "release-1234"}
	set.Add("abc", "1234", "token", "token-of-admin", "adminpass")
	for text, want := range map[string]string{
		`abc 1234 100% \u12 &x; a+b \`: `abc 1234 100% \u12 &x; a+b \`,
		"token-of-admin, token":        "***, ***",
		"token-of-adminpass":           "***",
	} {
		if got := set.Redact(text); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestOnlyTheOldestLearnedSecretsAreForgotten(t *testing.T) {
	var set Redactor
	set.Add("given")
	for i := range 2*maxLearned + 1 {
		set.Learn(fmt.Sprintf("<%d>!", i))
	}
	if got := set.Redact(fmt.Sprintf("given <0>! <%d>! <%d>!", maxLearned, 2*maxLearned)); got != "*** <0>! *** ***" {
		t.Error(got)
	}
}

func TestASecretIsRedactedAnywhereInALongText(t *testing.T) {
	var set Redactor
	set.Add("pass/word")
	for before := minWindow - 20; before < minWindow+5; before++ {
		padding := strings.Repeat(".", before)
		if got := set.Redact(padding + `pass\/word` + padding); got != padding+Mask+padding {
			t.Errorf("after %d bytes: %s", before, strings.Trim(got, "."))
		}
	}
	// Redacting brings later text forward, up to where Scrub stopped looking.
	long := strings.Repeat("long", 300)
	set.Add(long)
	for _, text := range []string{long + "pass/word", strings.Repeat("pass/word", 500), "a " + long + long} {
		if got := set.Scrub(text); strings.Trim(got, "a *…") != "" {
			t.Errorf("got %s", got)
		}
	}
}

func randomToken(random *rand.Rand, length int) string {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return base64.RawURLEncoding.EncodeToString(data)[:length]
}

func sharesPart(text, secret string, length int) bool {
	for at := 0; at+length <= len(secret); at++ {
		if strings.Contains(text, secret[at:at+length]) {
			return true
		}
	}
	return false
}

func TestASecretIsRedactedInAnyEncodingAtAnyAlignment(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	encoders := []func([]byte) string{
		base64.StdEncoding.EncodeToString, base64.RawURLEncoding.EncodeToString, hex.EncodeToString,
		func(data []byte) string { return strings.ToUpper(hex.EncodeToString(data)) },
		func(data []byte) string { return url.QueryEscape(base64.StdEncoding.EncodeToString(data)) },
		func(data []byte) string { return hex.EncodeToString([]byte(asJSON(string(data)))) },
	}
	for range 500 {
		secret := randomToken(random, 8+random.IntN(40)) + `?"é`
		var set Redactor
		set.Add(secret)
		encode := encoders[random.IntN(len(encoders))]
		before := "user:"[:random.IntN(6)]
		got := set.Redact("bad key " + "abc"[:random.IntN(4)] + encode([]byte(before+secret)) + " given")
		if !strings.HasPrefix(got, "bad key ") || !strings.HasSuffix(got, " given") ||
			len(got) > len("bad key abc*** given")+len(encode([]byte(before)))+len("%3D%3D") {
			t.Fatalf("%q after %q gave %q", secret, before, got)
		}
	}
}

func TestWhatIsLeftOfASecretThatWasCutIsRedacted(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		secret := randomToken(random, 213)
		var given, learned Redactor
		given.Add(secret)
		learned.Learn(secret)
		cut := 24 + random.IntN(150)
		for _, left := range []string{secret[:cut], secret[len(secret)-cut:]} {
			for _, set := range []*Redactor{&given, &learned} {
				if got := set.Redact("bad token " + left + "…"); got != "bad token ***…" {
					t.Fatalf("%q of %q gave %q", left, secret, got)
				}
			}
		}
		if got := given.Redact(secret[cut : cut+36]); sharesPart(got, secret, minLength) {
			t.Fatalf("the middle of %q gave %q", secret, got)
		}
	}
}

func TestOrdinaryTextThatResemblesASecretIsKept(t *testing.T) {
	var set Redactor
	set.Add("test", "1234", "checkout-service-8f3kQ9zLm2Xw", "myapp-2026.12.29-abc123", "MyPassword123",
		"https://staging.example.com/hooks/one", "authentication-key")
	for _, text := range []string{
		"the latest of 512345 attestations", "checkout-service is down", "myapp-2026.12.29-def456",
		"GET https://staging.example.com/hooks/two", "authentication failed: wrong Password",
		"java.lang.IllegalStateException at 550e8400-e29b-41d4-a716-446655440000",
	} {
		if got := set.Redact(text); got != text {
			t.Errorf("%q gave %q", text, got)
		}
	}
	set.Add("registry.test/app:3f9a8b7c1d2e4f50aa")
	if got := set.RedactWhole("3f9a8b7c1d2e"); got != "3f9a8b7c1d2e" {
		t.Errorf("a version that is part of a variable gave %q", got)
	}
}

func TestASecretThatIsStillInUseIsNotForgotten(t *testing.T) {
	var set Redactor
	for i := range 3 * maxLearned {
		set.Learn("in-use", fmt.Sprintf("<%d>!", i))
	}
	if got := set.Redact("in-use"); got != Mask {
		t.Error(got)
	}
}
