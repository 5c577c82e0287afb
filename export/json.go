package export

import (
	"io"

	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// WriteJSON writes the summary as one JSON object.
func WriteJSON(w io.Writer, s *result.Summary) error {
	document := struct {
		*result.Summary
		Run *runSettings `json:"run"` // a CSV has none
	}{Summary: s}
	if !s.Start.Time.IsZero() {
		document.Run = new(settingsOf(s.Start))
	}
	encoder := plainJSON(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
