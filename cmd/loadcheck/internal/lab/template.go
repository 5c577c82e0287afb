package lab

import (
	"fmt"
	"net"
	"strings"
	"text/template"
)

// templateData is what a config, a stack's file or a command can refer to.
type templateData struct {
	Addr  string // where the server that reads the text listens
	Admin string // the proxy's address for its own API
	Dir   string // the server's working folder

	Replica map[string]string // every replica's address, by name
	Routed  map[string]string // the addresses of those that the proxy routes to
	// Generation counts the proxy's configs from 1. It is 0 in a config that is
	// only shown, which leaves out the lines that the lab alone needs.
	Generation int

	Version string // of the application
	Log     string // the path of the log that the lab reads
}

// Port returns the port of Addr.
func (d templateData) Port() string {
	_, port, _ := net.SplitHostPort(d.Addr) // the lab made the address
	return port
}

// renderer fills in templates. Besides templateData, they have three functions:
//
//	{{part "NAME" "INDENT"}}  the text that the experiment gives under config
//	{{program "NAME"}}        the command that runs a required program
//	{{image "NAME"}}          a Docker image that holds a required program
type renderer struct {
	data    templateData
	parts   map[string]string
	program func(name string) (string, error)
	image   func(name string) (string, error)
	// usedParts, if not nil, collects the name of each part that is asked for.
	usedParts map[string]bool
}

// forServer returns a renderer for the texts of one replica or Compose project.
func (r renderer) forServer(addr, dir, log, version string) renderer {
	r.data.Addr = addr
	r.data.Dir = dir
	r.data.Log = log
	r.data.Version = version
	return r
}

// routingTo returns a renderer for a proxy config that routes to these replicas.
func (r renderer) routingTo(replicas []string) renderer {
	r.data.Routed = map[string]string{}
	for _, name := range replicas {
		r.data.Routed[name] = r.data.Replica[name]
	}
	return r
}

func (r renderer) render(name, text string) (string, error) {
	funcs := template.FuncMap{"part": r.part, "program": r.program, "image": r.image}
	parsed, err := template.New(name).Option("missingkey=error").Funcs(funcs).Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = parsed.Execute(&out, r.data)
	return out.String(), err
}

// renderFile also drops the lines that hold only the indent of an empty part.
func (r renderer) renderFile(name, text string) (string, error) {
	rendered, err := r.render(name, text)
	var file strings.Builder
	for line := range strings.Lines(rendered) {
		if line == "\n" || strings.TrimSpace(line) != "" {
			file.WriteString(line)
		}
	}
	return file.String(), err
}

func (r renderer) part(name, indent string) (string, error) {
	if r.usedParts != nil {
		r.usedParts[name] = true
	}
	text := r.parts[name]
	r.parts = nil // so that a part cannot include itself
	rendered, err := r.render(fmt.Sprint("config.", name), text)
	return strings.ReplaceAll(strings.TrimSpace(rendered), "\n", "\n"+indent), err
}
