package loadgen

import (
	"net/http"
	"strings"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
	"github.com/loadcheck/loadcheck/loadgen/internal/transport/wire"
	"github.com/loadcheck/loadcheck/loadgen/transcript"
)

// keepTranscript makes the run write every request and response to t, and send
// its mix in the order that it was given.
func (w *workload) keepTranscript(t *transcript.Transcript) {
	w.transcript = t
	t.Secrets = w.secrets
	w.spec.InOrder = true
	for _, entry := range w.mix {
		if entry.play == nil {
			entry.play = entry.script() // only a script gets to see its response
		}
	}
}

// transcribe adds an exchange that has ended to the transcript, if the run keeps
// one. The request is nil if it could not be built.
func (w *workload) transcribe(purpose string, request *wire.Request, response *source.Response) {
	if w.transcript == nil {
		return
	}
	w.secrets.Learn(response.Secrets...)
	x := transcript.Exchange{
		Record:      response.Record,
		Purpose:     purpose,
		Came:        transcript.Message{Header: response.Header, Trailer: response.Trailer, Body: response.Body},
		BodyMissing: response.BodyMissing,
	}
	if request != nil {
		x.Method, x.URL = request.Method, request.Target
		if strings.HasPrefix(request.Target, "/") {
			x.URL = request.Scheme + "://" + request.Origin + request.Target
		}
		x.Sent = transcript.Message{Header: http.Header{"Host": {request.Host}}, Body: request.Body}
		for _, field := range request.Fields {
			x.Sent.Header.Add(field.Name, field.Value)
		}
		if request.IDHeader != "" {
			x.Sent.Header.Add(request.IDHeader, response.ID)
		}
	}
	w.transcript.Add(x)
}
