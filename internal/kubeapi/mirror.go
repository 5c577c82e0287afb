package kubeapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"
)

const (
	// retryAfter is the pause before a broken watch is opened again.
	retryAfter = 250 * time.Millisecond
	// A watch that is back within this long has lost nothing, and has dated nothing much later.
	shortBreak = 2 * time.Second
)

// Meta is the part of an object's metadata that is read.
type Meta struct {
	Name, UID, ResourceVersion string
	Generation                 int64
	DeletionTimestamp          string
	OwnerReferences            []struct{ Kind, Name string }
}

// Object is what embeds Metadata.
type Object interface{ meta() Meta }

// Metadata is to be embedded in each kind of object.
type Metadata struct {
	Meta `json:"metadata"`
}

func (m Metadata) meta() Meta { return m.Meta }

// Mirror keeps a copy of some objects, by a list and then a watch.
type Mirror[T Object] struct {
	client   *Client
	resource Resource
	selector url.Values
	objects  map[string]T // by UID
	version  string       // up to which the copy is whole
	stream   io.ReadCloser
}

// NewMirror lists the objects that a selector matches, and begins to watch them until ctx ends. So a right that is
// missing shows at once.
func NewMirror[T Object](ctx context.Context, c *Client, r Resource, selector url.Values) (*Mirror[T], error) {
	m := &Mirror[T]{client: c, resource: r, selector: selector}
	if err := m.list(ctx); err != nil {
		return nil, err
	}
	return m, m.watch(ctx)
}

// Objects returns the objects by their UID. It must not be called during Follow.
func (m *Mirror[T]) Objects() map[string]T { return maps.Clone(m.objects) }

// Ping reports whether the cluster still answers.
func (m *Mirror[T]) Ping(ctx context.Context) error {
	return (&Mirror[T]{client: m.client, resource: m.resource, selector: m.selector}).list(ctx)
}

func (m *Mirror[T]) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := m.client.get(ctx, m.resource, m.selector)
	if err != nil {
		return err
	}
	defer body.Close()
	var list struct {
		Metadata
		Items []T
	}
	if err := json.NewDecoder(body).Decode(&list); err != nil {
		return err
	}
	m.objects, m.version = map[string]T{}, list.ResourceVersion
	for _, object := range list.Items {
		m.objects[object.meta().UID] = object
	}
	return nil
}

func (m *Mirror[T]) watch(ctx context.Context) (err error) {
	query := url.Values{"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {m.version}}
	maps.Copy(query, m.selector)
	m.stream, err = m.client.get(ctx, m.resource, query)
	return err
}

// Follow calls changed with all the objects after each change, until the context of NewMirror ends, which ctx must be.
// A watch that breaks is resumed, and down is told of both. If changes were lost or came late, or the end came first, it
// calls gap.
func (m *Mirror[T]) Follow(ctx context.Context, changed func(map[string]T), down func(bool),
	gap func(time.Duration, error),
) {
	for ctx.Err() == nil {
		cause := m.read(changed)
		if ctx.Err() != nil {
			return
		}
		down(true)
		brokeAt, isLost := time.Now(), isExpired(cause)
		for err := cause; err != nil && ctx.Err() == nil; {
			select {
			case <-time.After(retryAfter):
			case <-ctx.Done():
				continue
			}
			if err = m.resume(ctx, isLost, changed); err != nil && ctx.Err() == nil {
				cause, isLost = err, isLost || isExpired(err)
			}
		}
		if length := time.Since(brokeAt); isLost || length > shortBreak {
			gap(length, cause)
		}
		if ctx.Err() == nil {
			down(false)
		}
	}
}

// isExpired reports whether the cluster no longer has the changes since the copy's version.
func isExpired(err error) bool {
	status, ok := errors.AsType[*Status](err)
	return ok && status.Code == http.StatusGone
}

func (m *Mirror[T]) resume(ctx context.Context, isLost bool, changed func(map[string]T)) error {
	if isLost {
		if err := m.list(ctx); err != nil {
			return err
		}
		changed(m.Objects())
	}
	return m.watch(ctx)
}

// read follows the watch until it ends, which the server makes it do now and then. It returns why.
func (m *Mirror[T]) read(changed func(map[string]T)) error {
	defer m.stream.Close()
	for events := json.NewDecoder(m.stream); ; {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		if err := events.Decode(&event); err != nil {
			return err
		}
		if event.Type == "ERROR" {
			status := &Status{}
			return errors.Join(json.Unmarshal(event.Object, status), status)
		}
		var object T
		if err := json.Unmarshal(event.Object, &object); err != nil {
			return err
		}
		m.version = object.meta().ResourceVersion
		switch event.Type {
		case "BOOKMARK":
			continue
		case "DELETED":
			// The last state may come only with this event.
			m.objects[object.meta().UID] = object
			changed(m.Objects())
			delete(m.objects, object.meta().UID)
		default:
			m.objects[object.meta().UID] = object
		}
		changed(m.Objects())
	}
}
