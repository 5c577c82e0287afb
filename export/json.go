package export

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// WriteJSON writes the summary as one JSON object.
func WriteJSON(w io.Writer, s *result.Summary) (err error) {
	document := struct {
		*result.Summary
		Run jsontext.Value `json:"run"` // as in the log's first line; a CSV has none
	}{Summary: s}
	if start := s.Start; !start.Time.IsZero() {
		start.Time = start.Time.UTC()
		if document.Run, err = json.Marshal(start, startOptions); err != nil {
			return err
		}
	}
	return safetext.WriteJSON(w, document)
}
