package report

import (
	"strings"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// fixSection has the lines of manifest that mend what the cluster showed.
func fixSection(s *result.Summary) Section {
	section := Section{Title: "The fix", Note: "Put it in the manifest, or give it to kubectl patch --patch-file."}
	for _, f := range s.Findings {
		if f.Fix != "" {
			section.Blocks = append(section.Blocks, Listing{Title: f.Next, Lines: fixLines(f), Open: true})
		}
	}
	return section
}

func fixLines(f result.Finding) []string {
	return strings.FieldsFunc(f.Fix, func(r rune) bool { return r == '\n' })
}
