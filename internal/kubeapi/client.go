// Package kubeapi reaches a Kubernetes API server by client-go's rules: the kubeconfig, or else the pod's own account.
// Its callers decode the few fields that they need, which keeps the API's generated types out of the build.
package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

// requestTimeout bounds every request but a watch.
const requestTimeout = 10 * time.Second

// Client talks to one namespace of one cluster.
type Client struct {
	Namespace string
	server    *url.URL
	http      *http.Client
}

// New returns a client for a context and a namespace. Either is the current one if it is empty.
func New(contextName, namespace string) (*Client, error) {
	klog.SetLogger(logr.Discard()) // its errors are returned too
	overrides := &clientcmd.ConfigOverrides{CurrentContext: contextName}
	overrides.Context.Namespace = namespace
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no kubeconfig: set KUBECONFIG, as for kubectl")
	} else if err != nil {
		return nil, err
	}
	c := &Client{}
	if c.Namespace, _, err = loader.Namespace(); err != nil {
		return nil, err
	}
	if c.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	c.http, err = rest.HTTPClientFor(config)
	return c, err
}

// Resource is a kind of object in a namespace.
type Resource struct{ API, Plural string }

// The resources that are read.
var (
	Pods           = Resource{"api/v1", "pods"}
	EndpointSlices = Resource{"apis/discovery.k8s.io/v1", "endpointslices"}
	Deployments    = Resource{"apis/apps/v1", "deployments"}
	StatefulSets   = Resource{"apis/apps/v1", "statefulsets"}
	DaemonSets     = Resource{"apis/apps/v1", "daemonsets"}
)

// Status is the API server's refusal.
type Status struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (s *Status) Error() string { return s.Message }

// get returns the body of a successful answer about all of a resource.
func (c *Client) get(ctx context.Context, r Resource, query url.Values) (io.ReadCloser, error) {
	target := c.url(r)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("the cluster at %s: %w", c.server.Host, failed.Err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, refusal(response)
}
