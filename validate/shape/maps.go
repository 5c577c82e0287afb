package shape

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/loadcheck/loadcheck/validate/history"
)

// This file tells a map, whose keys are data, from a record, whose keys are a program's.

const (
	// A field's name has no more bytes and digits than these. "sha256" is one, and "u48213" is not.
	maxNameLength = 48
	maxNameDigits = 3

	// An object whose values are of one type is a map if it has more keys than this,
	maxUniformKeys = 64
	// or if this many of its values are objects with the same keys,
	minTwins = 3
	// or if this many answers have brought keys that none had before. With values of several types it takes more.
	minUniformNovelties = 6
	minNovelties        = 32
)

type member struct {
	key   string
	value gjson.Result
}

// keyHistory is what the objects at one path have shown of their keys.
type keyHistory struct {
	answers   int  // that had such an object
	mixed     bool // one had values of several types, as few maps do
	varied    bool // keys have come or gone
	novelties int  // answers with a new key, after the first
	sawNewKey bool // in the answer in hand
	isMap     bool
}

// mayBeMap reports whether the object behaves as a map does, though that is not yet sure.
func (h *keyHistory) mayBeMap() bool { return h.varied && !h.mixed }

func (h *keyHistory) study(members []member, known map[string]*field) {
	if h.isMap {
		return
	}
	h.mixed = h.mixed || !areUniform(members)
	isNew := func(m member) bool { return known[m.key] == nil && isSpelledAsField(m.key) }
	if h.answers > 0 && !h.sawNewKey && !allNumbered(members) && slices.ContainsFunc(members, isNew) {
		h.sawNewKey = true
		h.novelties++
	}
	// What has long been a record does not become a map by one answer, which would hide the loss of its fields.
	isOpen := h.varied || h.answers < history.MinSightings
	h.isMap = h.novelties >= minNovelties || !h.mixed &&
		(h.novelties >= minUniformNovelties || isOpen && (len(members) > maxUniformKeys || hasTwins(members)))
}

// areUniform reports whether the values, apart from nulls, are of one type.
func areUniform(members []member) bool {
	var types history.Types
	for _, m := range members {
		types |= typeOf(m.value)
	}
	if types&history.TypeEmptyList != 0 {
		types = types&^history.TypeEmptyList | history.TypeList
	}
	types &^= history.TypeNull
	return types&(types-1) == 0
}

// hasTwins reports whether enough of the first values are objects with the same keys.
func hasTwins(members []member) bool {
	if len(members) < minTwins {
		return false
	}
	alike := map[string]int{}
	for _, m := range members[:min(len(members), maxItems)] {
		if !m.value.IsObject() {
			continue
		}
		keys := m.value.Get("@keys").Raw
		if alike[keys]++; alike[keys] >= max(minTwins, (min(len(members), maxItems)+1)/2) {
			return true
		}
	}
	return false
}

// isSpelledAsField is false for an e-mail address, a host, a date, a UUID, a number and a person's full name.
func isSpelledAsField(key string) bool {
	name := strings.TrimLeft(key, "_$@")
	if name == "" || len(key) > maxNameLength {
		return false
	}
	digits := 0
	for i, r := range name {
		switch {
		case unicode.IsLetter(r):
		case i > 0 && unicode.IsDigit(r):
			digits++
		case i == 0 || !strings.ContainsRune("_-:", r):
			return false
		}
	}
	return digits <= maxNameDigits
}

// allNumbered reports whether every key has a digit, as "u1" and "u2" do.
func allNumbered(members []member) bool {
	return !slices.ContainsFunc(members, func(m member) bool { return !strings.ContainsFunc(m.key, unicode.IsDigit) })
}
