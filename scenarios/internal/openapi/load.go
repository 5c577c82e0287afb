// Package openapi turns an OpenAPI 3 or Swagger 2 description into a request for each of its operations.
// It fetches nothing, and reads no file outside the description's folder.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

const maxOperations = 20_000

// description decodes its parts as they are needed, so that a fault in one costs only its own operations.
type description struct {
	*folder
	head     *openapi3.T // the servers and the security
	headSize int
	swagger  *openapi2.T // the head as it was, if it is Swagger 2
}

// Read gives take each operation of a description in JSON or YAML, in the order of their paths. References may lead
// to the files in and under the folder of path, which is empty if the description is no file.
func Read(source io.Reader, path string, variable Variable, take func(Operation)) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // the library trusts that a description is valid
			err = fmt.Errorf("it is not a valid description: %v", cause)
		}
	}()
	d := &description{folder: newFolder(path)}
	tree, err := d.add(d.main, source)
	if err != nil {
		return err
	}
	fields, _ := tree.(map[string]any)
	if err := d.readHead(fields); err != nil {
		return err
	}
	paths, _ := fields["paths"].(map[string]any)
	count := 0
	for _, route := range slices.Sorted(maps.Keys(paths)) {
		if strings.HasPrefix(route, "x-") {
			continue
		}
		for _, o := range d.operationsAt(route, paths[route], variable) {
			take(o)
			count++
		}
		if count > maxOperations {
			return fmt.Errorf("it has over %s operations", human.Count(maxOperations))
		}
		if d.overLimit != nil {
			return d.overLimit
		}
	}
	return nil
}

func only(fields map[string]any, keys ...string) map[string]any {
	kept := maps.Clone(fields)
	maps.DeleteFunc(kept, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	return kept
}

func (d *description) readHead(fields map[string]any) (err error) {
	switch version := func(key string) string { return fmt.Sprint(fields[key]) }; {
	case strings.HasPrefix(version("swagger"), "2"):
		head := only(fields, "host", "basePath", "schemes", "consumes", "produces", "security", "securityDefinitions")
		if d.swagger, d.headSize, err = decode[openapi2.T](head); err == nil {
			if len(d.swagger.Consumes) == 0 {
				d.swagger.Consumes = []string{"application/json"}
			}
			d.head, err = openapi2conv.ToV3WithLoader(d.swagger, new(openapi3.Loader), nil)
		}
	case strings.HasPrefix(version("openapi"), "3"):
		components, _ := fields["components"].(map[string]any)
		head := only(fields, "servers", "security")
		head["components"] = only(components, "securitySchemes")
		d.head, d.headSize, err = decode[openapi3.T](head)
	default:
		err = errors.New("it says neither openapi: 3 nor swagger: 2; give the description's main file")
	}
	return err
}

func (d *description) operationsAt(route string, tree any, variable Variable) (all []Operation) {
	item, size, err := d.pathItem(tree)
	if err != nil {
		return []Operation{{Route: route, Unusable: err}}
	}
	operations := item.Operations()
	for _, method := range slices.Sorted(maps.Keys(operations)) {
		if d.spend(d.headSize+size) != nil {
			break
		}
		b := builder{sampler: sampler{description: d, variable: variable}, item: item, described: operations[method]}
		all = append(all, b.operation(method, route))
	}
	return all
}

// pathItem also returns the item's size, with what its references lead to.
func (d *description) pathItem(tree any) (item *openapi3.PathItem, size int, err error) {
	before := d.spent
	if d.swagger == nil {
		item, err = decodeOrFollow[openapi3.PathItem](d.folder, tree)
		return item, d.spent - before, err
	}
	old, err := decodeOrFollow[openapi2.PathItem](d.folder, tree)
	if err != nil {
		return nil, 0, err
	}
	lists := []openapi2.Parameters{old.Parameters}
	for _, operation := range old.Operations() {
		lists = append(lists, operation.Parameters)
	}
	for _, parameters := range lists { // only the parameter itself tells whether it becomes the body
		for i, p := range parameters {
			if p != nil && p.Ref != "" {
				if parameters[i], err = follow[openapi2.Parameter](d.folder, p.Ref); err != nil {
					return nil, 0, err
				}
			}
			if p := parameters[i]; p != nil {
				p.CollectionFormat = cmp.Or(p.CollectionFormat, "csv") // the library would take OpenAPI 3's default
			}
		}
	}
	item, err = openapi2conv.ToV3PathItem(d.swagger, d.head.Components, old, d.swagger.Consumes)
	return item, d.spent - before, err
}

func (d *description) schemaAt(ref string) (*openapi3.Schema, error) {
	if d.swagger == nil {
		return follow[openapi3.Schema](d.folder, ref)
	}
	old, err := follow[openapi2.Schema](d.folder, ref)
	if err != nil {
		return nil, err
	}
	return openapi2conv.ToV3SchemaRef(&openapi2.SchemaRef{Value: old}).Value, nil
}
