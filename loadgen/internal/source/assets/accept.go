package assets

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"hash"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/source/assets/internal/links"
	"github.com/loadcheck/loadcheck/validate/history"
)

// This file has the rules by which a browser accepts an asset.

// Origin returns a URL's scheme, host and port in one spelling.
func Origin(u *url.URL) string {
	usualPort := "80"
	if u.Scheme == "https" {
		usualPort = "443"
	}
	host := net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), usualPort))
	return u.Scheme + "://" + strings.TrimSuffix(host, ":"+usualPort)
}

func mediaType(header http.Header) string {
	media, _, _ := strings.Cut(strings.ToLower(header.Get("Content-Type")), ";")
	return strings.TrimSpace(media)
}

func isHTML(header http.Header) bool {
	return mediaType(header) == "text/html" || mediaType(header) == "application/xhtml+xml"
}

// missingStatuses has 403 because object stores answer so for a file that is gone.
var missingStatuses = []int{http.StatusNotFound, http.StatusGone, http.StatusForbidden}

// judge ignores the checks of the load's content: a cache may rightly give an asset the id of an
// earlier request. The asker is the page's origin if the asset is on another.
func judge(link links.Link, resp *source.Response, asker string) result {
	switch {
	case slices.Contains(missingStatuses, resp.Status):
		return result{broken: fmt.Sprintf("%d %s", resp.Status, http.StatusText(resp.Status))}
	case resp.Outcome != history.OK && resp.Outcome != history.Invalid:
		// A 401 may only mean that the page's user was logging in again.
		return result{doubt: resp.Detail, failed: resp.Outcome.Failed() && resp.Status != http.StatusUnauthorized}
	case resp.Reason == history.BadEncoding:
		return result{broken: "content that cannot be decoded"}
	case isHTML(resp.Header) && link.Kind != links.Data:
		return result{broken: "an HTML page"}
	case !corsAllows(link, resp.Header, asker):
		return refusedByCORS(asker)
	case !acceptsType(link.Kind, resp.Header, asker != ""):
		media := cmp.Or(mediaType(resp.Header), "none")
		return result{broken: "a Content-Type that browsers refuse for it: " + media, refusal: history.WrongType}
	case link.Integrity == "":
		return result{}
	case asker != "" && link.CORS == links.NoCORS:
		return result{broken: "content whose integrity cannot be checked without crossorigin", refusal: history.NoCORS}
	case resp.BodyMissing:
		return result{doubt: "its body is too large to check its integrity, or in an unknown coding"}
	case !meetsIntegrity(resp.Body, link.Integrity):
		return result{broken: "content that fails its integrity", refusal: history.WrongContent}
	default:
		return result{}
	}
}

func corsAllows(link links.Link, header http.Header, asker string) bool {
	allowed := strings.Join(header.Values("Access-Control-Allow-Origin"), ", ")
	switch {
	case asker == "" || link.CORS == links.NoCORS:
		return true
	case link.CORS == links.Credentials:
		return allowed == asker && header.Get("Access-Control-Allow-Credentials") == "true"
	default:
		return allowed == asker || allowed == "*"
	}
}

func refusedByCORS(asker string) result {
	return result{broken: "no CORS permission for " + asker, refusal: history.NoCORS}
}

func acceptsType(kind links.Kind, header http.Header, crossOrigin bool) bool {
	media := mediaType(header)
	option, _, _ := strings.Cut(header.Get("X-Content-Type-Options"), ",")
	noSniff := strings.EqualFold(strings.TrimSpace(option), "nosniff")
	switch {
	case kind == links.Module || kind == links.Script && noSniff:
		return links.IsJavaScript(media)
	case kind == links.Script:
		top, _, _ := strings.Cut(media, "/")
		return media != "text/csv" && !slices.Contains([]string{"image", "audio", "video"}, top)
	case kind == links.Style || kind == links.QuirksStyle:
		isLenient := media == "" || kind == links.QuirksStyle && !crossOrigin
		return media == "text/css" || isLenient && !noSniff
	default:
		return true
	}
}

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
