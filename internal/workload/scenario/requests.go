package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/workload/parse"
	"github.com/loadcheck/loadcheck/internal/workload/request"
)

// Each request is a class, with histograms of its own.
const maxRequests = 100

func (r *Reader) readRequests(list entry) ([]request.Request, error) {
	items := list.items()
	if isNull(list.value) || len(items) == 0 {
		return nil, list.fail(errors.New("the list is empty"))
	}
	if len(items) > maxRequests {
		const tooMany = "there are %s, and the limit is %d: use a data file or --targets"
		return nil, list.fail(fmt.Errorf(tooMany, human.Count(len(items)), maxRequests))
	}
	var requests []request.Request
	for _, item := range items {
		item.key = "a request"
		next, err := r.readRequest(item)
		if err != nil {
			return nil, err
		}
		if next.Name == "" {
			path, _, _ := strings.Cut(next.Path.Value, "?")
			next.Name = cmp.Or(next.Method, http.MethodGet) + " /" + strings.TrimPrefix(path, "/")
		} else if slices.ContainsFunc(requests, func(other request.Request) bool { return other.Name == next.Name }) {
			return nil, parse.OnLine(item.line, fmt.Errorf("two requests are named %s", next.Name))
		}
		requests = append(requests, next)
	}
	return requests, nil
}

func (r *Reader) readRequest(item entry) (req request.Request, err error) {
	if isNull(item.value) {
		return req, item.fail(errors.New("it is empty"))
	}
	known := r.defaultKeys(&req)
	known["name"] = r.plain(parse.One(&req.Name, parse.Text))
	known["weight"] = r.plain(parse.One(&req.Weight, parse.Positive(parse.Whole[int])))
	known["method"] = r.plain(parse.One(&req.Method, request.ParseMethod))
	known["path"] = func(e entry) error { return readPath(e, &req) }
	r.addBodyKeys(known, &req)
	err = known.read(item)
	return req, err
}

// defaultKeys returns the keys that may stand in a request or above them all.
func (r *Reader) defaultKeys(req *request.Request) keys {
	return keys{
		"headers": func(e entry) error { return readHeaders(e, req) },
		"expect":  func(e entry) error { return r.readExpect(e, &req.Expect) },
		"data":    r.plain(parse.One(&req.Data, parse.Text).AsFile()),
	}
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
