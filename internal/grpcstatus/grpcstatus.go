// Package grpcstatus puts the status of a gRPC call into words.
package grpcstatus

import (
	"net/url"
	"strconv"
)

var names = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
	"PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED",
	"INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

// Describe takes the values of grpc-status and grpc-message as they were sent,
// and returns text such as "14 UNAVAILABLE: no healthy upstream".
func Describe(code, message string) string {
	text := code
	if n, err := strconv.Atoi(code); err == nil && n >= 0 && n < len(names) {
		text += " " + names[n]
	}
	if message == "" {
		return text
	}
	// The protocol asks that a message with a bad escape be shown as it is.
	if decoded, err := url.PathUnescape(message); err == nil {
		message = decoded
	}
	return text + ": " + message
}
