package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/option"
	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

// Each request is a class, with histograms of its own.
const maxRequests = 100

func (r *Reader) readRequests(list entry) ([]request.Request, error) {
	items, err := list.list(maxRequests, "a request")
	if len(list.items()) > maxRequests {
		err = fmt.Errorf("%w: use a data file or --targets", err)
	}
	if err != nil {
		return nil, err
	}
	var requests []request.Request
	for _, item := range items {
		next, err := r.readRequest(item)
		if err != nil {
			return nil, err
		}
		if next.Name != "" && slices.ContainsFunc(requests, named(next.Name)) {
			return nil, parse.OnLine(item.line, fmt.Errorf("two requests are named %s", next.Name))
		}
		requests = append(requests, next)
	}
	giveNames(requests)
	return requests, nil
}

func named(name string) func(request.Request) bool {
	return func(r request.Request) bool { return r.Name == name }
}

// giveNames names a request that has no name by its method and path, and by its
// Host header if another request has the same method and path.
func giveNames(requests []request.Request) {
	uses := map[string]int{}
	for _, r := range requests {
		if r.Name == "" {
			uses[methodAndPath(r)]++
		}
	}
	for i, r := range requests {
		switch name := methodAndPath(r); {
		case r.Name != "":
		case r.Steps != nil:
			requests[i].Name = fmt.Sprint("journey", i+1)
		case uses[name] > 1:
			requests[i].Name = r.WithHost(name)
		default:
			requests[i].Name = name
		}
	}
}

func methodAndPath(r request.Request) string {
	path, _, _ := strings.Cut(r.Path.Value, "?")
	return cmp.Or(r.Method, http.MethodGet) + " /" + strings.TrimPrefix(path, "/")
}

func (r *Reader) readRequest(item entry) (req request.Request, err error) {
	known := r.stepKeys(&req)
	refused := map[string]string{"after": "only a step of a journey or of the login can pause"}
	if item.has("steps") {
		for key := range known {
			refused[key] = "a journey sends only its steps, so this goes in one of them"
		}
		known = r.journeyKeys(&req)
	}
	known["weight"] = r.plain(option.Count(&req.Weight))
	known["steps"] = func(e entry) (err error) {
		req.Steps, err = r.readSteps(e, r.stepKeys)
		return err
	}
	err = known.readOrExplain(item, refused)
	return req, err
}

// defaultKeys are the keys that may stand in a request or above it.
func (r *Reader) defaultKeys(req *request.Request) keys {
	return keys{
		"headers": func(e entry) error { return readHeaders(e, req) },
		"expect":  func(e entry) error { return r.readExpect(e, &req.Expect) },
		"data":    r.plain(option.Text(&req.Data).AsFile()),
	}
}

// messageKeys are the keys that say what is sent.
func (r *Reader) messageKeys(req *request.Request) keys {
	known := r.defaultKeys(req)
	delete(known, "expect")
	known["method"] = r.plain(option.One(&req.Method, request.ParseMethod))
	known["path"] = func(e entry) error { return readPath(e, req) }
	r.addBodyKeys(known, req)
	return known
}

// loginKeys are the keys of a step of the login.
func (r *Reader) loginKeys(req *request.Request) keys {
	known := r.messageKeys(req)
	known["name"] = r.plain(option.Text(&req.Name))
	known["expect"] = func(e entry) error { return r.readExpect(e, &req.Expect) }
	known["capture"] = func(e entry) error { return r.readCaptures(e, req) }
	return known
}

// stepKeys are the keys of a request of the load, alone or in a journey.
func (r *Reader) stepKeys(req *request.Request) keys {
	known := r.loginKeys(req)
	known["verify"] = func(e entry) error { return r.readVerify(e, req) }
	known["assets"] = func(e entry) error { return r.readAssets(e, req) }
	return known
}

// journeyKeys are the keys of a request that has steps.
func (r *Reader) journeyKeys(req *request.Request) keys {
	known := r.defaultKeys(req)
	known["name"] = r.plain(option.Text(&req.Name))
	known["assets"] = func(e entry) error { return r.readAssets(e, req) }
	return known
}

func (r *Reader) readAssets(e entry, req *request.Request) error {
	req.Assets = new(bool)
	return r.readValue(option.Toggle(req.Assets), e, option.Refused)
}

func readPath(e entry, req *request.Request) (err error) {
	req.Path, err = e.text()
	if request.HasScheme(req.Path.Value) {
		return e.fail(errors.New("want a path, such as /users: the scheme and host go in the scenario's url"))
	}
	req.Path.Value = strings.TrimSpace(req.Path.Value)
	return err
}

func readHeaders(mapping entry, req *request.Request) error {
	entries, err := mapping.entries(strings.ToLower)
	req.Header = request.Headers{}
	for _, e := range entries {
		if err := request.CheckHeader(e.key, ""); err != nil {
			return parse.OnLine(e.line, err)
		}
		name := http.CanonicalHeaderKey(e.key)
		req.Header[name] = nil
		if isNull(e.value) && e.value.Value != "" { // null or ~ removes the header
			continue
		}
		for _, item := range e.items() {
			value, err := item.text()
			if err != nil {
				return err
			}
			value.Value = strings.TrimSpace(value.Value)
			req.Header[name] = append(req.Header[name], value)
		}
	}
	return err
}
