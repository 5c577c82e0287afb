// Package chart holds the data of the pictures that a page's scripts draw.
// Times along a run are in seconds, and latencies in milliseconds.
package chart

import (
	"math"
	"slices"
)

// Chart is one picture.
type Chart struct {
	Kind Kind `json:"kind"`
	// Title also stands in for the picture where that cannot be seen.
	Title  string   `json:"title"`
	XTitle string   `json:"xTitle,omitempty"`
	Series []Series `json:"series"`
	// Labels and IDs are what points refer to by position.
	Labels []string `json:"labels,omitempty"`
	IDs    []string `json:"ids,omitempty"`
	Rules  []Rule   `json:"rules,omitempty"`
	Signed bool     `json:"signed,omitempty"` // write x with its sign
	Unit   string   `json:"unit,omitempty"`   // of x in Ranges, and of y in Counts

	// The rest is for a chart along a run's time.
	Span   *Span  `json:"span,omitempty"`
	Focus  *Span  `json:"focus,omitempty"`  // a part that is worth a closer look
	Origin int64  `json:"origin,omitempty"` // time zero in microseconds since 1970, if it is known
	Lanes  []Lane `json:"lanes,omitempty"`
}

// Span is a stretch of a time axis: from, to.
type Span [2]float64

// Kind says how a Chart is drawn, and what its points hold.
type Kind string

// The kinds of Chart.
const (
	// Requests has time, latency, count and label. A request worth looking up
	// also has its id, and its due time if it is drawn at another.
	Requests    Kind = "requests"
	Counts      Kind = "counts"      // the middle of a bin, and a count
	Percentiles Kind = "percentiles" // nines (2 is p99), latency
	Ranges      Kind = "ranges"      // value, label, low, high; see AddRange
)

// Series is a set of points that are drawn alike.
type Series struct {
	Name   string      `json:"name"`
	Style  Style       `json:"style"`
	Points [][]float64 `json:"points"`
	Line   bool        `json:"line,omitempty"` // in Counts, a line instead of bars
}

// Style names a colour together with a shape or pattern, so that either is
// enough to tell series apart. Each outcome's name is one too, and with
// Variant after it, a second shape in the same colour.
type Style string

// The styles other than the outcomes.
const (
	Suspected Style = "suspected"
	Retried   Style = "retried"
	Twice     Style = "twice"
	Lost      Style = "lost"
	Primary   Style = "primary"
	Secondary Style = "secondary"
	Worse     Style = "worse"
	Better    Style = "better"

	Variant Style = "2"
)

// Lane is a row of bars above a chart. Bars that lie too close for a label each
// share one, such as "3 outages, 41 failed".
type Lane struct {
	Colour Colour `json:"colour"`
	Behind Behind `json:"behind,omitempty"`
	Plural string `json:"plural,omitempty"` // "outages"; without it, bars share the first one's label
	Unit   string `json:"unit,omitempty"`   // "failed": what a bar's Count counts
	Bars   []Bar  `json:"bars"`
}

// Bar is a stretch of time, or an instant.
type Bar struct {
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Count int64   `json:"count"`
	// Labels are longest first. The first that fits is shown.
	Labels []string `json:"labels"`
	Text   string   `json:"text,omitempty"` // all there is to say, if the labels are cut short
}

// Colour names a colour of the page.
type Colour string

// The colours of lanes.
const (
	DeployColour  Colour = "deploy"
	VersionColour Colour = "version"
	BadColour     Colour = "bad"
	WarnColour    Colour = "warn"
	PlainColour   Colour = "quiet"
)

// Behind says how a lane's bars are carried down through the chart, if at all.
type Behind string

// The kinds of Behind.
const (
	Shade Behind = "shade"
	Edges Behind = "edges"
)

// Rule is a labelled line across a chart: at a latency, or in Ranges at a value.
type Rule struct {
	At    float64 `json:"at"`
	Label string  `json:"label"`
}

// Range is a value within bounds. A nil bound is infinite.
type Range struct {
	Value     float64
	Low, High *float64
}

// AddRange adds a row to a chart of Ranges, in the series of that name.
func (c *Chart) AddRange(label, series string, style Style, r Range) {
	low, high := -math.MaxFloat64, math.MaxFloat64 // JSON has no infinity
	if r.Low != nil {
		low = *r.Low
	}
	if r.High != nil {
		high = *r.High
	}
	c.Add(series, style, r.Value, float64(len(c.Labels)), low, high)
	c.Labels = append(c.Labels, label)
}

// Add adds a point to the series of that name, which it begins if need be.
func (c *Chart) Add(series string, style Style, point ...float64) {
	i := slices.IndexFunc(c.Series, func(s Series) bool { return s.Name == series })
	if i < 0 {
		i = len(c.Series)
		c.Series = append(c.Series, Series{Name: series, Style: style})
	}
	c.Series[i].Points = append(c.Series[i].Points, point)
}
