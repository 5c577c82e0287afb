package openapi

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/loadcheck/loadcheck/internal/secret"
)

// maxSchemas bounds the search for one operation's values. A few references can stand for countless schemas.
const maxSchemas = 1000

// sampler finds the values of one operation. It makes none up, since a wrong guess would fail a healthy service.
// A value is nil if there is none.
type sampler struct {
	*description
	variable Variable
	schemas  int
	broken   error // the first reference that could not be followed
}

// resolve takes the two fields of one of the library's references. It returns nil if that leads nowhere.
func resolve[T any](s *sampler, ref string, value *T) *T {
	if ref == "" {
		return value
	}
	value, err := follow[T](s.folder, ref)
	s.broken = cmp.Or(s.broken, err)
	return value
}

func (s *sampler) schema(ref *openapi3.SchemaRef) *openapi3.Schema {
	if s.schemas++; ref == nil || s.schemas > maxSchemas {
		return nil
	}
	if ref.Ref == "" {
		return ref.Value
	}
	schema, err := s.schemaAt(ref.Ref)
	s.broken = cmp.Or(s.broken, err)
	return schema
}

func firstOf(values ...any) any {
	if i := slices.IndexFunc(values, func(value any) bool { return value != nil }); i >= 0 {
		return asWritten(values[i])
	}
	return nil
}

func (s *sampler) firstExample(examples openapi3.Examples) any {
	for _, name := range slices.Sorted(maps.Keys(examples)) {
		ref := cmp.Or(examples[name], new(openapi3.ExampleRef))
		if example := resolve(s, ref.Ref, ref.Value); example != nil && example.Value != nil {
			return example.Value
		}
	}
	return nil
}

func (s *sampler) ofParameter(p *openapi3.Parameter) any {
	if value := firstOf(p.Example, s.firstExample(p.Examples), p.Extensions["x-example"]); value != nil {
		return value
	}
	for _, media := range p.Content { // it has at most one, and that is JSON in practice
		if value := s.ofMedia(media); value != nil {
			return jsonText(value)
		}
	}
	if p.In == openapi3.ParameterInPath { // a key there is that of a record
		return s.ofSchema(p.Schema)
	}
	return s.ofField(p.Name, p.Schema)
}

func (s *sampler) ofMedia(media *openapi3.MediaType) any {
	if media == nil {
		return nil
	}
	if value := firstOf(media.Example, s.firstExample(media.Examples)); value != nil {
		return value
	}
	return s.ofSchema(media.Schema)
}

var namesARecord = regexp.MustCompile(`(?i:[-_](id|name))$|[a-z](Id|ID|Name)$`)

// ofField makes a variable of a credential that has no example.
func (s *sampler) ofField(name string, schema *openapi3.SchemaRef) any {
	value := s.ofSchema(schema)
	if value == nil && secret.IsSensitive(name) && !namesARecord.MatchString(name) {
		return s.variable(name, "the value of "+name)
	}
	return value
}

func (s *sampler) ofSchema(ref *openapi3.SchemaRef) any {
	schema := s.schema(ref)
	if schema == nil {
		return nil
	}
	given := []any{schema.Example, schema.Extensions["x-example"]}
	given = append(given, schema.Examples[:min(1, len(schema.Examples))]...)
	given = append(given, schema.Default, schema.Const)
	given = append(given, schema.Enum[:min(2, len(schema.Enum))]...) // the first may be null
	if value := firstOf(given...); value != nil {
		return value
	}
	if schema.Items != nil {
		if item := s.ofSchema(schema.Items); item != nil {
			return []any{item}
		}
		return nil
	}
	if !isObject(schema) && len(schema.AllOf) == 0 {
		return s.ofAny(schema)
	}
	return s.ofObject(schema)
}

func isObject(schema *openapi3.Schema) bool {
	return schema.Type.Includes(openapi3.TypeObject) || len(schema.Properties) > 0
}

// ofAny takes the first of a schema's alternatives that has a value.
func (s *sampler) ofAny(schema *openapi3.Schema) any {
	for _, alternative := range slices.Concat(schema.OneOf, schema.AnyOf) {
		if value := s.ofSchema(alternative); value != nil || s.schemas > maxSchemas {
			return value
		}
	}
	return nil
}

// ofObject has the required fields, of the schema and of all those that it is made of.
func (s *sampler) ofObject(schema *openapi3.Schema) any {
	if len(schema.AllOf) == 1 && !isObject(schema) { // this is how a reference is given a description
		return s.ofSchema(schema.AllOf[0])
	}
	fields, properties := map[string]any{}, openapi3.Schemas{}
	var required []string
	for parts := []*openapi3.Schema{schema}; len(parts) > 0; parts = parts[1:] {
		part := parts[0]
		if part == nil {
			return nil
		}
		for _, inner := range part.AllOf {
			parts = append(parts, s.schema(inner))
		}
		if len(part.OneOf)+len(part.AnyOf) > 0 {
			chosen, ok := s.ofAny(part).(map[string]any)
			if !ok {
				return nil
			}
			maps.Copy(fields, chosen)
		}
		maps.Copy(properties, part.Properties)
		required = append(required, part.Required...)
	}
	for _, name := range required {
		if property := s.schema(properties[name]); fields[name] != nil || property != nil && property.ReadOnly {
			continue
		}
		if fields[name] = s.ofField(name, properties[name]); fields[name] == nil {
			return nil
		}
	}
	return fields
}
