package kubeapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// The resources of a sharded run.
var (
	Jobs        = Resource{"apis/batch/v1", "jobs"}
	ConfigMaps  = Resource{"api/v1", "configmaps"}
	Events      = Resource{"api/v1", "events"}
	PortForward = Resource{"api/v1", "pods/portforward"}
)

// Create makes an object from its YAML. With dryRun, it only finds out whether the cluster would.
func (c *Client) Create(ctx context.Context, r Resource, manifest []byte, dryRun bool) (Meta, error) {
	target := c.url(r)
	if dryRun {
		target.RawQuery = "dryRun=All"
	}
	var created Metadata
	err := c.call(ctx, http.MethodPost, target, manifest, &created)
	return created.Meta, err
}

// Delete removes an object and then what it owns. It leaves alone another that has taken its name.
func (c *Client) Delete(ctx context.Context, r Resource, object Meta) error {
	options := fmt.Appendf(nil, `{"propagationPolicy": "Background", "preconditions": {"uid": %q}}`, object.UID)
	err := c.call(ctx, http.MethodDelete, c.url(r, object.Name), options, &struct{}{})
	if status, ok := errors.AsType[*Status](err); ok &&
		(status.Code == http.StatusNotFound || status.Code == http.StatusConflict) {
		return nil
	}
	return err
}

// List returns the objects that a selector matches.
func List[T any](ctx context.Context, c *Client, r Resource, selector url.Values) ([]T, error) {
	target := c.url(r)
	target.RawQuery = selector.Encode()
	var list struct{ Items []T }
	err := c.call(ctx, http.MethodGet, target, nil, &list)
	return list.Items, err
}

// Allows reports whether the user has a right in the namespace. Every user may ask that.
func (c *Client) Allows(ctx context.Context, verb string, r Resource) (bool, error) {
	resource, subresource, _ := strings.Cut(r.Plural, "/")
	group := ""
	if versioned, isGroup := strings.CutPrefix(r.API, "apis/"); isGroup {
		group, _, _ = strings.Cut(versioned, "/")
	}
	review := fmt.Appendf(nil, `{"spec": {"resourceAttributes":
		{"namespace": %q, "verb": %q, "group": %q, "resource": %q, "subresource": %q}}}`,
		c.Namespace, verb, group, resource, subresource)
	var answer struct{ Status struct{ Allowed bool } }
	target := c.server.JoinPath("apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
	err := c.call(ctx, http.MethodPost, target, review, &answer)
	return answer.Status.Allowed, err
}

func (c *Client) url(r Resource, more ...string) *url.URL {
	return c.server.JoinPath(r.API, "namespaces", url.PathEscape(c.Namespace), r.Plural).JoinPath(more...)
}

// call sends a body of YAML or JSON, and decodes the answer.
func (c *Client) call(ctx context.Context, method string, target *url.URL, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/yaml")
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the cluster at %s: %w", c.server.Host, failed.Err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return refusal(response)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

func refusal(response *http.Response) *Status {
	status := &Status{Code: response.StatusCode, Message: "the cluster answered " + response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(status) // a proxy's page has no message
	return status
}
