package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/coder/websocket"
)

// In the kubelet's WebSocket protocol, each message begins with the number of its channel. A port has one for data and
// one for an error, and the first message on each only names the port.
const (
	forwardProtocol           = "v4.channel.k8s.io"
	dataChannel, errorChannel = 0, 1
	maxForwardMessage         = 1 << 20
)

// Dial connects to a port on a pod's own loopback, through the API server. ctx bounds only the connecting.
func (c *Client) Dial(ctx context.Context, pod string, port int) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	target := c.url(Pods, pod, "portforward")
	target.RawQuery = "ports=" + strconv.Itoa(port)
	options := &websocket.DialOptions{HTTPClient: c.http, Subprotocols: []string{forwardProtocol}}
	socket, response, err := websocket.Dial(ctx, target.String(), options) //nolint:bodyclose // Dial owns the body
	if err != nil && response != nil && response.StatusCode >= http.StatusBadRequest {
		return nil, refusal(response)
	} else if err != nil {
		return nil, err
	}
	t := &tunnel{Conn: websocket.NetConn(context.Background(), socket, websocket.MessageBinary), socket: socket}
	socket.SetReadLimit(maxForwardMessage)
	return t, nil
}

// tunnel is a port's data channel. It has no deadline for reading.
type tunnel struct {
	net.Conn
	socket *websocket.Conn
	opened [2]bool // by channel
	unread []byte
}

func (t *tunnel) Read(p []byte) (int, error) {
	for len(t.unread) == 0 {
		_, message, err := t.socket.Read(context.Background())
		switch {
		case websocket.CloseStatus(err) == websocket.StatusNormalClosure:
			return 0, io.EOF
		case err != nil:
			return 0, err
		case len(message) == 0:
		case message[0] > errorChannel:
			return 0, fmt.Errorf("the port-forward has no channel %d", message[0])
		case !t.opened[message[0]]:
			t.opened[message[0]] = true
		case message[0] == errorChannel:
			return 0, errors.New(string(message[1:]))
		default:
			t.unread = message[1:]
		}
	}
	n := copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(append([]byte{dataChannel}, p...))
	return max(0, n-1), err
}

// Close does not wait for the other end, which may be why it is called.
func (t *tunnel) Close() error { return t.socket.CloseNow() }
