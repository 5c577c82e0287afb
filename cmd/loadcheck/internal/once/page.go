package once

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/secret"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/loadgen"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// How much of a body is shown.
const (
	maxBodyLines = 12
	maxBodyBytes = 800
	maxLineBytes = 1000
)

// page is the text that --once prints.
type page struct {
	strings.Builder
	redact redactor
}

// line adds a line, whose credentials must have been redacted.
func (p *page) line(format string, args ...any) {
	text := safetext.Clip(fmt.Sprintf(format, args...), maxLineBytes)
	p.WriteString(report.Inert(strings.TrimRight(safetext.Line(text), " ")) + "\n")
}

func (p *page) exchange(x loadgen.Exchange) {
	r := x.Record
	title := cmp.Or(r.Class, string(x.Purpose), "beside the load")
	if x.Purpose == loadgen.ForComparison {
		title += ", at --against"
	}
	p.line("%s", title)
	if x.Method != "" {
		p.line("  > %s %s", x.Method, p.redact.text(x.URL))
		p.message(">", x.Request)
	}
	if r.Status != 0 {
		status := strings.TrimSpace(fmt.Sprint(r.Status, " ", http.StatusText(r.Status)))
		if took := r.Latency - max(r.Lag, 0); took > 0 {
			status += ", in " + human.Duration(took)
		}
		p.line("  < %s", status)
		p.message("<", x.Response)
	}
	if x.BodyMissing {
		p.line("  < (the body is too large to keep, or in a coding that cannot be undone)")
	}
	p.line("  %s", p.redact.text(outcome(x)))
	p.line("")
}

// outcome says how an answer was judged.
func outcome(x loadgen.Exchange) string {
	r := x.Record
	isAbsent := r.Status == http.StatusNotFound || r.Status == http.StatusGone
	switch {
	case isAbsent && (x.Purpose == loadgen.ForReadBack || x.Purpose == loadgen.ForControl):
		return "no such write"
	case x.Followed:
		return "followed"
	case r.Outcome == history.Unsent:
		return "NOT SENT: " + r.Detail
	case r.Outcome.Failed():
		return fmt.Sprintf("FAILED: %s: %s", r.Reason, r.Detail)
	}
	parts := []string{"ok: checked " + strings.Join(append([]string{"status"}, checkNames(r.Checked)...), ", ")}
	if r.TooLarge != 0 {
		parts = append(parts, "could not check "+strings.Join(checkNames(r.TooLarge), ", "))
	}
	if r.Version != "" {
		parts = append(parts, "version "+r.Version)
	}
	if r.Instance != "" {
		parts = append(parts, "instance "+r.Instance)
	}
	return strings.Join(parts, "; ")
}

func checkNames(checks history.Checks) []string {
	var names []string
	for check := range checks.All() {
		names = append(names, check.String())
	}
	return names
}

func (p *page) message(arrow string, m loadgen.Message) {
	p.header(arrow, m.Header)
	if len(m.Body) > 0 {
		p.line("  %s", arrow)
		p.body(arrow, m.Body)
	}
	p.header(arrow, m.Trailer)
}

func (p *page) header(arrow string, header http.Header) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			p.line("  %s %s: %s", arrow, name, p.redact.header(name, value))
		}
	}
}

func (p *page) body(arrow string, body []byte) {
	whole := strings.TrimRight(p.redact.text(string(startOf(body))), "\r\n")
	if start := whole[:min(len(whole), maxBodyBytes)]; isBinary(start) {
		p.line("  %s (%s, not text)", arrow, human.Plural(len(body), "byte"))
		return
	}
	lines := strings.Split(safetext.Clip(whole, maxBodyBytes), "\n")
	for _, line := range lines[:min(len(lines), maxBodyLines)] {
		p.line("  %s %s", arrow, report.Inert(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "  ")))
	}
	if len(lines) > maxBodyLines || len(whole) > maxBodyBytes {
		p.line("  %s (cut short: it has %s)", arrow, human.Plural(len(body), "byte"))
	}
}

// isBinary allows for a character that was cut at the end.
func isBinary(start string) bool {
	return strings.Contains(start, "\x00") || len(start)-len(strings.ToValidUTF8(start, "")) >= utf8.UTFMax
}

// verdict ends the transcript, and returns the result.
func (p *page) verdict(s *result.Summary, exchanges []loadgen.Exchange) result.Verdict {
	outcome, why := s.Verdict, s.Why
	// No gate of this run needs the version, but the whole run's will.
	if outcome == result.Pass && slices.ContainsFunc(exchanges, isFailedPoll) {
		outcome, why = result.Inconclusive, []string{"--version-url gave no version"}
	}
	if outcome == result.Pass && slices.ContainsFunc(exchanges, isFailedComparison) {
		outcome, why = result.Inconclusive, []string{"a request failed at --against, so it would be no baseline"}
	}
	for _, warning := range s.Warnings {
		p.line("Warning: %s", p.redact.text(warning))
	}
	p.line("%s: %s", strings.ToUpper(string(outcome)), tally(s))
	for _, reason := range why {
		p.line("  %s", p.redact.text(reason))
	}
	return outcome
}

func isFailedPoll(x loadgen.Exchange) bool {
	return x.Purpose == loadgen.ForVersion && x.Record.Outcome.Failed()
}

func isFailedComparison(x loadgen.Exchange) bool {
	return x.Purpose == loadgen.ForComparison && x.Record.Outcome != history.OK
}

// tally says what was tried, and how much of it went well.
func tally(s *result.Summary) string {
	var parts []string
	add := func(good, all int64, noun, state string) {
		if all > 0 {
			parts = append(parts, fmt.Sprintf("%d of %s %s", good, human.Plural(all, noun), state))
		}
	}
	add(s.Counts.OK, s.Counts.Scheduled, "request", "ok")
	if s.Writes != nil {
		add(s.Writes.Kept, s.Writes.Acknowledged, "write", "kept")
	}
	if s.Assets != nil {
		add(s.Assets.Checked-s.Assets.Broken, s.Assets.Checked, "asset", "whole")
	}
	if s.Streams != nil {
		add(s.Streams.Opened, s.Streams.Opened+s.Streams.Failed, "stream", "opened")
		parts = append(parts, human.Plural(s.Streams.Messages, "message")+" came")
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing was sent")
}

func (p *page) suggestions(all []suggestion) {
	if len(all) > 0 {
		p.line("")
		p.line("To prove more:")
	}
	for _, s := range all {
		p.line("  %s", s.noticed)
		p.line("    %s", s.flags)
	}
}

// Only this much of a body is searched, which is far more than is shown.
const maxSearched = 64 << 10

func startOf(body []byte) []byte { return body[:min(len(body), maxSearched)] }

// redactor hides the run's secrets, and whatever has a sensitive name: whole responses are shown here, with tokens
// that nothing captured.
type redactor struct{ *secret.Redactor }

func newRedactor(known *secret.Redactor, exchanges []loadgen.Exchange) redactor {
	for _, x := range exchanges {
		for _, m := range []loadgen.Message{x.Request, x.Response, {Header: x.Response.Trailer}} {
			known.Add(secret.Values(secret.InRequest(x.URL, m.Header, startOf(m.Body)))...)
		}
	}
	return redactor{known}
}

func (r redactor) text(text string) string { return secret.RedactFields(r.Redact(text)) }

func (r redactor) header(name, value string) string {
	return r.Redact(secret.RedactHeader(name, value))
}
