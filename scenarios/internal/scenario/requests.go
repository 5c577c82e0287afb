package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/parse"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
)

const (
	// MaxRequests is a limit because each request is a class, with histograms of its own.
	MaxRequests = 100
	maxSteps    = 50
)

func (r *Reader) readRequests(list entry) ([]request.Request, error) {
	items, err := list.list(MaxRequests, "a request")
	if len(list.items()) > MaxRequests {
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
	known := r.keysFor(inRequest, &req)
	refused := map[string]string{"after": "only a step of a journey or of the login can pause"}
	if item.has("steps") {
		for key := range known {
			refused[key] = "a journey sends only its steps, so this goes in one of them"
		}
		known = r.keysFor(inJourney, &req)
	}
	err = known.readOrExplain(item, refused)
	return req, err
}

func readJourney(r *Reader, e entry, req *request.Request) (err error) {
	req.Steps, err = r.readSteps(e, inStep)
	return err
}

// readSteps reads the steps of a journey or a login.
func (r *Reader) readSteps(list entry, where place) ([]request.Request, error) {
	items, err := list.list(maxSteps, "a step")
	if err != nil {
		return nil, err
	}
	var steps []request.Request
	for _, item := range items {
		var step request.Request
		if err := r.keysFor(where, &step).read(item); err != nil {
			return nil, err
		}
		if step.After > 0 && len(steps) == 0 {
			return nil, item.fail(errors.New("after is a pause since the previous step, and this is the first"))
		}
		if step.Name != "" && slices.ContainsFunc(steps, named(step.Name)) {
			return nil, parse.OnLine(item.line, fmt.Errorf("two steps are named %s", step.Name))
		}
		steps = append(steps, step)
	}
	return steps, nil
}
