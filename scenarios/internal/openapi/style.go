package openapi

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

func jsonText(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSuffix(out.String(), "\n")
}

func plainText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return jsonText(value)
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// layout is how one of OpenAPI's styles writes a value. They follow RFC 6570.
type layout struct {
	prefix  string
	named   bool   // the value follows "name="
	between string // the items of a list
	apart   string // the items of a list that is exploded
}

var layouts = map[string]layout{
	openapi3.SerializationSimple:         {between: ",", apart: ","},
	openapi3.SerializationLabel:          {prefix: ".", between: ",", apart: "."},
	openapi3.SerializationMatrix:         {prefix: ";", named: true, between: ",", apart: ";"},
	openapi3.SerializationForm:           {named: true, between: ",", apart: "&"},
	openapi3.SerializationSpaceDelimited: {named: true, between: "%20", apart: "&"},
	openapi3.SerializationPipeDelimited:  {named: true, between: "%7C", apart: "&"},
}

// serialize writes a parameter in its style, with escape applied to each name and value.
func serialize(name string, value any, how openapi3.SerializationMethod, escape func(string) string) string {
	l, known := layouts[how.Style]
	if !known {
		l = layouts[openapi3.SerializationForm]
	}
	label := ""
	if l.named {
		label = escape(name) + "="
	}
	var exploded, joined []string
	fields, isObject := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		text := escape(plainText(fields[key]))
		if how.Style == openapi3.SerializationDeepObject {
			key, how.Explode = name+"["+key+"]", true
		}
		exploded, joined = append(exploded, escape(key)+"="+text), append(joined, escape(key), text)
	}
	if !isObject {
		for _, item := range itemsOf(value) {
			text := escape(plainText(item))
			exploded, joined = append(exploded, label+text), append(joined, text)
		}
	}
	if how.Explode {
		return l.prefix + strings.Join(exploded, l.apart)
	}
	return l.prefix + label + strings.Join(joined, l.between)
}
