package rpc

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/loadcheck/loadcheck/internal/grpcstatus"
	"github.com/loadcheck/loadcheck/validate"
	"github.com/loadcheck/loadcheck/validate/history"
)

const contentType = "application/grpc"

// PrefixSize is the size of what stands before each message.
const PrefixSize = 5

// Prefix stands before each message.
type Prefix struct {
	Compressed bool
	Size       int64
}

// ParsePrefix reads the first PrefixSize bytes.
func ParsePrefix(b []byte) (Prefix, error) {
	if b[0] > 1 {
		return Prefix{}, fmt.Errorf("a gRPC message begins with byte 0 or 1, not %d", b[0])
	}
	return Prefix{Compressed: b[0] == 1, Size: int64(binary.BigEndian.Uint32(b[1:]))}, nil
}

// frame puts a prefix before a message.
func frame(message []byte) []byte {
	framed := make([]byte, PrefixSize, PrefixSize+len(message))
	binary.BigEndian.PutUint32(framed[1:], uint32(len(message)))
	return append(framed, message...)
}

// framingError is a body that is not exactly one message.
type framingError struct {
	outcome history.Outcome
	reason  history.Reason
	detail  string
}

func (e *framingError) Error() string { return e.detail }

// onlyMessage returns the message of a body that must hold exactly one.
func onlyMessage(body []byte) (Prefix, []byte, *framingError) {
	prefix, broken := checkFraming(body, int64(len(body)))
	if broken != nil {
		return prefix, nil, broken
	}
	return prefix, body[PrefixSize:], nil
}

// checkFraming takes the start of such a body, and its whole size.
func checkFraming(start []byte, bodySize int64) (Prefix, *framingError) {
	if len(start) < PrefixSize {
		detail := fmt.Sprintf("expected a gRPC message, got %d bytes, which is less than its prefix", bodySize)
		return Prefix{}, &framingError{history.Transport, history.Truncated, detail}
	}
	prefix, err := ParsePrefix(start)
	if err != nil {
		return prefix, &framingError{history.Transport, history.Protocol, err.Error()}
	}
	switch size := bodySize - PrefixSize; {
	case size < prefix.Size:
		detail := fmt.Sprintf("expected a gRPC message of %d bytes, got %d", prefix.Size, size)
		return prefix, &framingError{history.Transport, history.Truncated, detail}
	case size > prefix.Size:
		detail := fmt.Sprintf("expected one gRPC message, got %d more bytes after it", size-prefix.Size)
		return prefix, &framingError{history.Invalid, history.ExcessBytes, detail}
	default:
		return prefix, nil
	}
}

// unpack undoes a message's compression.
func unpack(prefix Prefix, message []byte, header http.Header) ([]byte, error) {
	if !prefix.Compressed {
		return message, nil
	}
	if coding := header.Get("Grpc-Encoding"); coding != "gzip" {
		return nil, fmt.Errorf("a message is compressed with grpc-encoding %q, which was not asked for", coding)
	}
	reader, err := gzip.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	unpacked, err := io.ReadAll(io.LimitReader(reader, validate.MaxBody+1))
	if len(unpacked) > validate.MaxBody {
		return nil, errors.New("a message is compressed, which was not asked for, and unpacks to over 4 MiB")
	}
	return unpacked, err
}

func isGRPC(header http.Header) bool {
	rest, ok := strings.CutPrefix(header.Get("Content-Type"), contentType)
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

// CheckHead returns an error unless the head of a response lets a call go on.
func CheckHead(status int, header http.Header) error {
	switch code := header.Get("Grpc-Status"); {
	case code != "" && code != "0":
		return CheckStatus(header, nil)
	case status != http.StatusOK:
		return fmt.Errorf("expected 200, got %d %s", status, http.StatusText(status))
	case !isGRPC(header):
		return fmt.Errorf("expected Content-Type %s, got %q", contentType, header.Get("Content-Type"))
	default:
		return nil
	}
}

// statusError is the status of a call that did not succeed.
type statusError struct{ Code, Message string }

func (e statusError) Error() string {
	if e.Code == "" {
		return "the call ended without a grpc-status"
	}
	return "grpc-status " + grpcstatus.Describe(e.Code, e.Message)
}

// CheckStatus returns a statusError unless a call ended with status 0.
func CheckStatus(header, trailer http.Header) error {
	fields := trailer
	if len(trailer["Grpc-Status"]) == 0 {
		fields = header // a call without messages may have only a head
	}
	if code := fields.Get("Grpc-Status"); code != "0" {
		return statusError{Code: code, Message: fields.Get("Grpc-Message")}
	}
	return nil
}
