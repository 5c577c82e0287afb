package terminal

import (
	"fmt"
	"math"
	"time"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
)

// status is the run at one instant.
type status struct {
	at                   time.Duration
	sent, errors, unsent int64
	inFlight             int
	p99                  time.Duration

	streamsOpen, streamsCut int64
	readBack, toReadBack    int64 // writes
	lastFetches             history.LastFetches
}

// count takes in what an event says about streams, assets and read-backs.
func (s *status) count(m history.Mark) {
	for _, c := range m.Describe().Counts {
		switch {
		case c.Metric == history.StreamsOpen:
			s.streamsOpen += c.Delta
		case c.Metric == history.StreamsTotal && (c.Label == "cut" || c.Label == "silent"):
			s.streamsCut += c.Delta
		}
	}
	if progress, ok := m.Event.(*history.ReadBacks); ok {
		s.readBack, s.toReadBack = progress.Done, progress.Total
	}
	if progress, ok := m.Event.(*history.LastFetches); ok {
		s.lastFetches = *progress
	}
}

// line leaves out its last parts rather than wrap, which would defeat the next
// redraw. The rate is taken since an earlier status.
func (s status) line(load history.Load, earlier status, width int) []report.Cell {
	if s.at < 0 {
		return []report.Cell{quiet("starting in " + human.Duration(-s.at.Round(time.Second)))}
	}
	line := []report.Cell{toned(stamp(s.elapsed(load.Duration), gutter), strong)}
	used := widthOf(line[0].Text)
	for i, part := range s.parts(load, earlier) {
		next := []report.Cell{part}
		if i > 0 {
			next = []report.Cell{quiet(dot), part}
			used += widthOf(dot)
		}
		if used += widthOf(part.Text); used > width {
			break
		}
		line = append(line, next...)
	}
	return line
}

// elapsed writes how far the run has come: "5/60 s", "3 min 5 s of 1 h".
func (s status) elapsed(planned time.Duration) string {
	at := s.at.Truncate(time.Second)
	switch {
	case planned == 0:
		return human.Duration(at)
	case planned < 2*time.Minute:
		return fmt.Sprintf("%d/%s", min(at, planned)/time.Second, human.Duration(planned))
	default:
		return human.Duration(min(at, planned)) + " of " + human.Duration(planned)
	}
}

// parts returns the figures, the most important first.
func (s status) parts(load history.Load, earlier status) []report.Cell {
	errors := plain(human.Plural(s.errors, "error"))
	if s.errors > 0 {
		errors.Tone = report.Bad
	}
	if s.toReadBack > 0 {
		progress := "read back " + human.Count(s.readBack) + " of " + human.Plural(s.toReadBack, "write")
		return []report.Cell{plain(progress), errors}
	}
	if last := s.lastFetches; last.Total > 0 {
		progress := "fetching " + human.Count(last.Begun+1) + " of " + human.Plural(last.Total, "asset") + " once more"
		return []report.Cell{plain(progress), errors}
	}
	var streams []report.Cell
	if len(load.Streams) > 0 {
		streams = append(streams, plain(human.Plural(s.streamsOpen, "stream")+" open"))
	}
	if s.streamsCut > 0 {
		streams = append(streams, toned(human.Count(s.streamsCut)+" cut", report.Bad))
	}
	if len(streams) > 0 && load.RPS == 0 {
		return streams
	}
	parts := append([]report.Cell{errors}, streams...)
	if s.unsent > 0 {
		parts = append(parts, toned(human.Count(s.unsent)+" unsent", report.Warn))
	}
	rate := float64(max(s.sent-earlier.sent, 0)) / max(s.at-earlier.at, redrawEvery).Seconds()
	if rate >= 10 {
		rate = math.Round(rate)
	}
	parts = append(parts, plain(human.Number(rate)+" rps"), plain(human.Count(s.inFlight)+" in flight"))
	if s.p99 > 0 {
		parts = append(parts, plain("p99 "+human.Duration(s.p99)))
	}
	return append(parts, quiet(human.Count(s.sent)+" sent"))
}
