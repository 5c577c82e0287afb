package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/parse"
)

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
