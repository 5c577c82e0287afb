package secret

import (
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

func TestASecretIsBlankedHoweverItIsEscaped(t *testing.T) {
	pieces := []string{"a", "Z", "7", "/", "+", "=", " ", `"`, `\`, "&", "<", "%41", "&amp;", `\n`, "é", "😀"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		secret := "s"
		for range 6 {
			secret += pieces[random.IntN(len(pieces))]
		}
		var set Set
		set.Add(secret)
		echo := secret
		for range random.IntN(maxLayers + 1) {
			echo = escapers[random.IntN(len(escapers))](echo)
		}
		if got := set.Blank("got (" + echo + ") back"); got != "got (***) back" {
			t.Fatalf("%q, echoed as %q, gave %q", secret, echo, got)
		}
	}
}

func TestOnlySecretsAreBlanked(t *testing.T) {
	set := Set{Spared: "release-1234"}
	set.Add("abc", "1234", "token", "token-of-admin", "adminpass")
	for text, want := range map[string]string{
		`abc 1234 100% \u12 &x; a+b \`: `abc 1234 100% \u12 &x; a+b \`,
		"token-of-admin, token":        "***, ***",
		"token-of-adminpass":           "***",
	} {
		if got := set.Blank(text); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestOnlyTheOldestLearnedSecretsAreForgotten(t *testing.T) {
	var set Set
	set.Add("given")
	for i := range 2*maxLearned + 1 {
		set.Learn(fmt.Sprintf("<%d>!", i))
	}
	if got := set.Blank(fmt.Sprintf("given <0>! <%d>! <%d>!", maxLearned, 2*maxLearned)); got != "*** <0>! *** ***" {
		t.Error(got)
	}
}

func TestASecretIsBlankedAnywhereInALongText(t *testing.T) {
	var set Set
	set.Add("pass/word")
	for before := minPart - 20; before < minPart+5; before++ {
		padding := strings.Repeat(".", before)
		if got := set.Blank(padding + `pass\/word` + padding); got != padding+blank+padding {
			t.Errorf("after %d bytes: %s", before, strings.Trim(got, "."))
		}
	}
	// Blanking brings later text forward, up to where Scrub stopped looking.
	long := strings.Repeat("long", 300)
	set.Add(long)
	for _, text := range []string{long + "pass/word", strings.Repeat("pass/word", 500), "a " + long + long} {
		if got := set.Scrub(text); strings.Trim(got, "a *…") != "" {
			t.Errorf("got %s", got)
		}
	}
}
