package validate

import (
	"bytes"

	"github.com/loadcheck/loadcheck/internal/text/ascii"
)

// mediaType is the kind of content that a Content-Type declares.
type mediaType uint8

const (
	mediaOther mediaType = iota
	mediaJSON
	mediaScript
	mediaStylesheet
	mediaHTML
	mediaGRPC
)

func (m mediaType) String() string {
	return [...]string{"another type", "JSON", "a script", "a stylesheet", "HTML", "gRPC"}[m]
}

func parseMediaType(contentType []byte) mediaType {
	if string(contentType) == "application/json" {
		return mediaJSON // the common case, at once
	}
	name, _, _ := bytes.Cut(contentType, []byte(";"))
	name = bytes.TrimSpace(name)
	base, _, _ := bytes.Cut(name, []byte("+"))
	switch {
	case ascii.EqualFold(name, "application/json") || ascii.EqualFold(name, "text/json"):
		return mediaJSON
	case ascii.EqualFold(name, "text/html") || ascii.EqualFold(name, "application/xhtml+xml"):
		return mediaHTML
	case ascii.EqualFold(name, "text/css"):
		return mediaStylesheet
	case hasSuffix(name, "javascript") || hasSuffix(name, "ecmascript"):
		return mediaScript
	case ascii.EqualFold(base, "application/grpc"):
		return mediaGRPC
	case ascii.EqualFold(base, "application/grpc-web") || ascii.EqualFold(base, "application/connect"):
		return mediaOther // even with +json, each message has a binary prefix
	case hasSuffix(name, "+json"):
		return mediaJSON
	default:
		return mediaOther
	}
}

func hasSuffix(name []byte, suffix string) bool {
	return ascii.EqualFold(name[max(len(name)-len(suffix), 0):], suffix)
}
