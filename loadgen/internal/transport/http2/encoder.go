package http2

import (
	"bytes"
	"strings"

	"golang.org/x/net/http2/hpack"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

// headerEncoder encodes a connection's request headers, one block after another.
type headerEncoder struct {
	encoder *hpack.Encoder
	block   bytes.Buffer

	// repeatable is the last request, if its fields were all in the table. They then left the table as it was, so the
	// bytes that stood for them, which are indexes, do so again.
	repeatable *wire.Request
	indexes    []byte
}

func newHeaderEncoder() *headerEncoder {
	e := &headerEncoder{}
	e.encoder = hpack.NewEncoder(&e.block)
	return e
}

func (e *headerEncoder) setTableSize(size uint32) {
	e.encoder.SetMaxDynamicTableSize(size)
	e.repeatable = nil
}

// encode returns a request's header block, which lasts until the next call.
func (e *headerEncoder) encode(r *wire.Request, id string) *bytes.Buffer {
	e.block.Reset()
	if r == e.repeatable {
		e.block.Write(e.indexes)
	} else if count := e.encodeFields(r); e.block.Len() == count { // only an index fits in one byte
		e.repeatable, e.indexes = r, append(e.indexes[:0], e.block.Bytes()...)
	} else {
		e.repeatable = nil
	}
	if r.IDHeader != "" {
		// Unindexed, or ids would push the fields that do repeat out of the table.
		_ = e.encoder.WriteField(hpack.HeaderField{Name: strings.ToLower(r.IDHeader), Value: id, Sensitive: true})
	}
	return &e.block
}

func (e *headerEncoder) encodeFields(r *wire.Request) (count int) {
	put := func(name, value string) {
		_ = e.encoder.WriteField(hpack.HeaderField{Name: name, Value: value})
		count++
	}
	put(":method", r.Method)
	put(":scheme", r.Scheme)
	put(":authority", r.Host)
	put(":path", r.Target)
	for _, field := range r.Fields {
		switch name := strings.ToLower(field.Name); name {
		case "connection", "keep-alive", "proxy-connection", "upgrade": // RFC 9113, section 8.2.2
		default:
			put(name, field.Value)
		}
	}
	return count
}
