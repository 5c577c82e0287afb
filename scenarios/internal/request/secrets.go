package request

import (
	"strings"

	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/scenarios/internal/template"
)

// markSecretColumns tells the table which of its columns land where a credential goes, such as in Authorization. It
// finds them in a request that has a marker in place of each cell.
func (p *parsed) markSecretColumns() {
	in := template.Inputs{Turn: loadgen.Turn{Captured: noCaptures{}}, Data: p.data.Markers()}
	found := secret.InRequest(p.renderTarget(in), p.renderHeader(in), p.body.Render(in))
	values := strings.Join(secret.Values(found), " ")
	for _, part := range p.parts {
		if part.Column != "" && strings.Contains(values, p.data.Marker(part.Column)) {
			p.data.MarkSecret(part.Column)
		}
	}
}

type noCaptures struct{}

func (noCaptures) Lookup(string) (string, bool) { return "0", true }
