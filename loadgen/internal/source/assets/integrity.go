package assets

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"hash"
	"slices"
	"strings"
)

// The algorithms of Subresource Integrity, the strongest first.
var algorithms = []struct {
	prefix  string
	newHash func() hash.Hash
}{{"sha512-", sha512.New}, {"sha384-", sha512.New384}, {"sha256-", sha256.New}}

// Browsers take digests in either alphabet of base64, with or without padding.
var toPlainBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")

// meetsIntegrity reports whether a browser would accept content under an
// integrity attribute: it must match one digest of the strongest algorithm named.
func meetsIntegrity(content []byte, attribute string) bool {
	for _, algorithm := range algorithms {
		var digests []string
		for item := range strings.FieldsSeq(attribute) {
			if digest, ok := strings.CutPrefix(item, algorithm.prefix); ok {
				digest, _, _ = strings.Cut(digest, "?") // options follow
				digests = append(digests, toPlainBase64.Replace(digest))
			}
		}
		if len(digests) > 0 {
			sum := algorithm.newHash()
			sum.Write(content)
			return slices.Contains(digests, base64.RawStdEncoding.EncodeToString(sum.Sum(nil)))
		}
	}
	return true
}
