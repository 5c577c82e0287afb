package websocket

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	protocolHeader   = "Sec-WebSocket-Protocol"
	extensionsHeader = "Sec-WebSocket-Extensions"
	deflateExtension = "permessage-deflate"
	// keySuffix is from RFC 6455, section 1.3.
	keySuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
)

// Offer is what a client's handshake asks for.
type Offer struct {
	key          string
	subprotocols []string
	deflate      bool
}

// NewOffer makes a request's header into a handshake. Of the extensions that it names, only compression is offered,
// and without parameters.
func NewOffer(header http.Header) Offer {
	var nonce [16]byte
	rand.Read(nonce[:])
	o := Offer{
		key:          base64.StdEncoding.EncodeToString(nonce[:]),
		subprotocols: split(",", header.Values(protocolHeader)...),
		deflate:      strings.Contains(strings.Join(header.Values(extensionsHeader), ","), deflateExtension),
	}
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", "websocket")
	header.Set("Sec-WebSocket-Version", "13")
	header.Set("Sec-WebSocket-Key", o.key)
	if len(o.subprotocols) > 0 {
		header.Set(protocolHeader, strings.Join(o.subprotocols, ","))
	}
	header.Del(extensionsHeader)
	if o.deflate {
		header.Set(extensionsHeader, deflateExtension)
	}
	return o
}

// check takes the header of a response with status 101.
func (o Offer) check(header http.Header) error {
	sum := sha1.Sum([]byte(o.key + keySuffix))
	accept, chosen := header.Get("Sec-WebSocket-Accept"), header.Get(protocolHeader)
	isChosen := func(offered string) bool { return strings.EqualFold(offered, chosen) }
	switch {
	case !httpguts.HeaderValuesContainsToken(header.Values("Connection"), "Upgrade"):
		return fmt.Errorf("expected Connection: Upgrade, got %q", header.Get("Connection"))
	case !httpguts.HeaderValuesContainsToken(header.Values("Upgrade"), "websocket"):
		return fmt.Errorf("expected Upgrade: websocket, got %q", header.Get("Upgrade"))
	case accept != base64.StdEncoding.EncodeToString(sum[:]):
		return fmt.Errorf("the Sec-WebSocket-Accept %q does not answer our key", accept)
	case chosen == "" && len(o.subprotocols) > 0:
		return errors.New("the server chose none of the offered subprotocols, for which a browser fails it")
	case chosen != "" && !slices.ContainsFunc(o.subprotocols, isChosen):
		return fmt.Errorf("the server chose the subprotocol %q, which was not offered", chosen)
	default:
		return nil
	}
}

// compression returns what a response's header agrees to, which is nil for none.
func (o Offer) compression(header http.Header) (*inflater, error) {
	extensions := split(",", header.Values(extensionsHeader)...)
	if len(extensions) == 0 {
		return nil, nil
	}
	name, parameters, _ := strings.Cut(extensions[0], ";")
	if !o.deflate || len(extensions) > 1 || strings.TrimSpace(name) != deflateExtension {
		return nil, fmt.Errorf("the server chose the extensions %q, which were not offered", extensions)
	}
	agreed := &inflater{takesOver: true}
	for _, parameter := range split(";", parameters) {
		switch {
		case parameter == "server_no_context_takeover":
			agreed.takesOver = false
		case parameter == "client_no_context_takeover": // we compress nothing
		case strings.HasPrefix(parameter, "server_max_window_bits="): // the largest window reads them all
		default:
			return nil, fmt.Errorf("the server chose %s with %q, which was not offered", deflateExtension, parameter)
		}
	}
	return agreed, nil
}

// split returns the items of some lists, without blanks.
func split(separator string, lists ...string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(lists, separator), separator) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
