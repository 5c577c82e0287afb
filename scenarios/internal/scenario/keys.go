package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

// place is a set of the mappings in which a key may stand.
type place uint8

const (
	atTop     place = 1 << iota // as a default for every request
	inRequest                   // an item of requests that has no steps
	inJourney                   // one that has
	inStep
	inLogin
	inVerify
	inStream

	inLoad     = inRequest | inJourney | inStep
	inMessage  = inRequest | inStep | inLogin | inVerify | inStream // whatever is sent
	everywhere = atTop | inJourney | inMessage
)

// requestKey is a key that describes a request.
type requestKey struct {
	name   string
	in     place
	read   keyReader
	isBody bool // a request may have one such key, which makes it a POST
	// write returns the key's value, or nil to leave it out. It is set for the keys that an importer uses.
	write func(request.Request) *yaml.Node
}

type keyReader func(*Reader, entry, *request.Request) error

// requestKeys lists the keys in the order that they are written. A new key is one entry here.
func requestKeys() []requestKey {
	return []requestKey{
		{name: "name", in: inLoad | inLogin, read: readName, write: writeName},
		{name: "weight", in: inRequest | inJourney, read: readWeight, write: writeWeight},
		{name: "after", in: inStep | inLogin, read: readAfter},
		{name: "method", in: inMessage &^ inStream, read: readMethod, write: writeMethod},
		{name: "url", in: inLogin, read: readLoginURL},
		{name: "path", in: inMessage, read: readPath, write: writePath},
		{name: "headers", in: everywhere, read: readHeaders, write: writeHeaders},
		{name: "body", in: inMessage, isBody: true, read: readBody, write: writeBody},
		{name: "body-file", in: inMessage, isBody: true, read: readBodyFile, write: writeBodyFile},
		{name: "body-template", in: inMessage, isBody: true, read: readBodyTemplate},
		{name: "json", in: inMessage, isBody: true, read: readJSONBody},
		{name: "form", in: inMessage &^ inStream, isBody: true, read: readForm},
		{name: "redirects", in: everywhere &^ inStream, read: readRedirects, write: writeRedirects},
		{name: "data", in: everywhere, read: readData},
		{name: "expect", in: atTop | inLoad | inLogin, read: readExpect, write: writeExpect},
		{name: "capture", in: inRequest | inStep | inLogin, read: readCaptures},
		{name: "verify", in: inRequest | inStep, read: readVerify},
		{name: "assets", in: inLoad, read: readAssets},
		{name: "steps", in: inRequest | inJourney, read: readJourney},
	}
}

// keysFor returns the request keys of a place, which fill in req.
func (r *Reader) keysFor(where place, req *request.Request) keys {
	known := keys{}
	var bodyKey string
	for _, key := range requestKeys() {
		if key.in&where == 0 {
			continue
		}
		known[key.name] = func(e entry) error {
			if key.isBody {
				if bodyKey != "" {
					return e.fail(fmt.Errorf("the request already has a body, from %s", bodyKey))
				}
				bodyKey = key.name
				req.Method = cmp.Or(req.Method, http.MethodPost)
			}
			return key.read(r, e, req)
		}
	}
	return known
}

// keys has a reader for each key that a mapping may have.
type keys map[string]func(entry) error

// foldKey returns the usual spelling of a key.
func foldKey(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "_", "-")
}

func exactKey(key string) string { return key }

// read gives each of a mapping's entries to its reader.
func (known keys) read(mapping entry) error { return known.readOrExplain(mapping, nil) }

// readOrExplain is read, with the reasons why some other keys are refused.
func (known keys) readOrExplain(mapping entry, refused map[string]string) error {
	entries, err := mapping.entries(foldKey)
	for _, e := range entries {
		key := foldKey(e.key)
		switch {
		case strings.HasPrefix(e.key, "x-"): // a place for anchors
		case known[key] != nil:
			if err := known[key](e); err != nil {
				return err
			}
		case refused[key] != "":
			return e.fail(errors.New(refused[key]))
		default:
			return known.unknown(e, mapping)
		}
	}
	return err
}

func (known keys) unknown(e, mapping entry) error {
	// What follows a colon without a space is a value, perhaps a secret.
	key, _, _ := strings.Cut(e.key, ":")
	nearest, _ := parse.Nearest(foldKey(key), slices.Sorted(maps.Keys(known)))
	return parse.OnLine(e.line, fmt.Errorf("unknown key %q in %s: the nearest is %q", key, mapping.key, nearest))
}
