package http2

import (
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2/hpack"

	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
)

// headerDecoder decodes a connection's header blocks, one after another. The framer can do that too, but allocates a
// list of fields for each.
type headerDecoder struct {
	decoder *hpack.Decoder
	headerBlock
}

// headerBlock is what has been decoded of one block.
type headerBlock struct {
	endsStream    bool
	status        string
	fields        []hpack.HeaderField // all but the status
	encoded, size int
	err           error // it costs only the block's stream
}

func newHeaderDecoder() *headerDecoder {
	d := &headerDecoder{}
	d.decoder = hpack.NewDecoder(defaultTableSize, d.add)
	d.decoder.SetMaxStringLength(wire.MaxHead)
	return d
}

func (d *headerDecoder) begin(endsStream bool) {
	d.headerBlock = headerBlock{endsStream: endsStream, fields: d.fields[:0]}
}

// decode takes the block's next fragment. An error is the whole connection's, whose table of fields is then lost.
func (d *headerDecoder) decode(fragment []byte, isLast bool) error {
	if d.encoded += len(fragment); d.encoded > 2*wire.MaxHead {
		return wire.ErrHeadTooLarge
	}
	_, err := d.decoder.Write(fragment)
	if err == nil && isLast {
		err = d.decoder.Close()
	}
	if err != nil {
		return wire.Malformed("headers that cannot be decompressed: %v", err)
	}
	return nil
}

// add holds a field to RFC 9113, sections 8.2.1 and 8.3.
func (b *headerBlock) add(field hpack.HeaderField) {
	b.size += int(field.Size())
	switch {
	case b.err != nil:
	case b.size > wire.MaxHead:
		b.err = wire.ErrHeadTooLarge
	case !httpguts.ValidHeaderFieldValue(field.Value):
		b.err = wire.Malformed(`a control character in the header "%s"`, field.Name)
	case field.Name == ":status" && b.status == "" && len(b.fields) == 0:
		b.status = field.Value
	case !httpguts.ValidHeaderFieldName(field.Name) || field.Name != strings.ToLower(field.Name):
		b.err = wire.Malformed(`a header named "%s"`, field.Name)
	default:
		b.fields = append(b.fields, field)
	}
}
