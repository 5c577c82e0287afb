package importer

import (
	"bufio"
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/scenarios/internal/openapi"
	"github.com/loadcheck/loadcheck/scenarios/internal/request"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

func readOpenAPI(d *draft, source *bufio.Reader) error {
	count := 0
	var reasons []string
	unusable := map[string][]string{}
	err := openapi.Read(source, d.options.Path, d.variables.describedAs, func(o openapi.Operation) {
		count++
		if o.Unusable == nil {
			d.addOperation(o)
			return
		}
		reason, name := safetext.Clip(o.Unusable.Error(), 200), strings.TrimSpace(o.Method+" "+o.Route)
		if errors.Is(o.Unusable, openapi.ErrNoValue) {
			name += " (" + o.Lacks + ")"
		}
		if unusable[reason] == nil && len(reasons) >= maxNotes {
			reason = "other faults of the description"
		}
		if unusable[reason] == nil {
			reasons = append(reasons, reason)
		}
		unusable[reason] = append(unusable[reason], safetext.Clip(name, 120))
	})
	if err != nil {
		return err
	}
	for _, reason := range reasons {
		const named = 10
		d.skip(int64(len(unusable[reason])), reason+". That is "+human.Abridge(unusable[reason], named))
	}
	d.source = "an OpenAPI description of " + human.Plural(count, "operation")

	// --origin may name a service that the description does not, which then stands for its main server.
	origin := d.origin
	if !slices.ContainsFunc(d.calls, func(c *call) bool { return c.origin == origin }) {
		d.origin = ""
	}
	d.keepOrigin()
	if d.origin = cmp.Or(origin, d.origin); d.origin != origin {
		d.note("The url is the description's own, %s, which may be live; --origin gives another.",
			safetext.Clip(d.origin, 100))
	}
	if !d.options.Writes {
		d.commentOutWrites()
	}
	d.dropRepeatedNames()
	if slices.ContainsFunc(d.calls, (*call).isSent) {
		d.note("Each request has only its required values, from the description's examples and defaults. " +
			"Try them with --once, since an example may name what does not exist.")
	}
	return nil
}

func (d *draft) addOperation(o openapi.Operation) {
	c := d.atServer(o)
	c.Path.Value = strings.TrimSuffix(c.Path.Value, "/") + o.Target
	if o.Pattern() != o.Route {
		c.Name = o.Method + " " + className(o.Pattern())
	}
	c.Header = request.LiteralHeaders(o.Header)
	if o.Body != nil {
		c.BodyText = &template.Text{Value: *o.Body}
	}
	if o.BasicAuth {
		c.user = url.UserPassword(d.variables.describedAs("AUTH_USER", "the user of basic authentication"),
			d.variables.describedAs("PASSWORD", "the password of basic authentication"))
	}
	if len(o.Redirects) > 0 {
		c.alsoAccept(strings.Join(o.Redirects, ","))
	}
	d.add(c)
}

// atServer returns a call to the URL of an operation's first server, or of the one at --origin.
func (d *draft) atServer(o openapi.Operation) *call {
	chosen := newCall(o.Method, 1)
	for i, server := range o.Servers {
		c := newCall(o.Method, 1)
		if strings.HasPrefix(server, "//") {
			server = "https:" + server
		}
		if !strings.Contains(server, "://") || c.setURL(server) != nil {
			c.Path.Value = strings.TrimPrefix(server, ".")
		}
		if d.origin != "" && c.origin == d.origin {
			return c
		} else if i == 0 {
			chosen = c
		}
	}
	return chosen
}

func (d *draft) commentOutWrites() {
	for _, c := range d.calls {
		if c.commented = !isRead(c.Method); c.commented {
			d.note("Operations other than GET and HEAD are written as comments; --writes sends them.")
		}
	}
}
