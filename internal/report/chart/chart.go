// Package chart holds the data of the pictures that a page draws.
package chart

import (
	"math"
	"slices"
)

// Chart is the data of one picture, which charts.js draws. Times along a run
// are in seconds and latencies in milliseconds.
type Chart struct {
	Kind ChartKind `json:"kind"`
	// Title also stands in for the picture where that cannot be seen.
	Title  string   `json:"title"`
	XTitle string   `json:"xTitle,omitempty"`
	Series []Series `json:"series"`
	// Labels are what points refer to: the rows of Ranges, the tips of Requests.
	Labels []string `json:"labels,omitempty"`
	Bands  []Band   `json:"bands,omitempty"`
	Rules  []Rule   `json:"rules,omitempty"`
	// Span is the extent of a time axis, and Focus a part worth a closer look.
	Span   *[2]float64 `json:"span,omitempty"`
	Focus  *[2]float64 `json:"focus,omitempty"`
	Signed bool        `json:"signed,omitempty"` // write x with its sign
	Unit   string      `json:"unit,omitempty"`   // of x in Ranges
}

// Range is a value within bounds. A nil bound is infinite.
type Range struct {
	Value     float64
	Low, High *float64
}

// AddRange adds a row to a chart of Ranges, in the series of that name.
func (c *Chart) AddRange(label, series string, style Style, r Range) {
	i := slices.IndexFunc(c.Series, func(s Series) bool { return s.Name == series })
	if i < 0 {
		i, c.Series = len(c.Series), append(c.Series, Series{Name: series, Style: style})
	}
	point := []float64{r.Value, float64(len(c.Labels)), -math.MaxFloat64, math.MaxFloat64} // JSON has no infinity
	if r.Low != nil {
		point[2] = *r.Low
	}
	if r.High != nil {
		point[3] = *r.High
	}
	c.Series[i].Points, c.Labels = append(c.Series[i].Points, point), append(c.Labels, label)
}

// ChartKind says how a Chart is drawn, and what its points hold.
type ChartKind string

// The kinds of Chart.
const (
	Requests    ChartKind = "requests"    // due, latency, count, label
	Outcomes    ChartKind = "outcomes"    // middle of a bin, requests a second
	Percentiles ChartKind = "percentiles" // nines (2 is p99), latency
	Ranges      ChartKind = "ranges"      // value, label, low, high; see AddRange
)

// Series is a set of points that are drawn alike.
type Series struct {
	Name   string      `json:"name"`
	Style  Style       `json:"style"`
	Points [][]float64 `json:"points"`
}

// Style names a colour together with a shape or pattern, so that either is
// enough to tell series apart. Each outcome's name is one too, and with
// Variant after it, a second shape in the same colour.
type Style string

// The styles other than the outcomes.
const (
	Suspected Style = "suspected"
	Retried   Style = "retried"
	Primary   Style = "primary"
	Secondary Style = "secondary"
	Worse     Style = "worse"
	Better    Style = "better"

	Variant Style = "2"
)

// Band is a stretch of time, drawn as a labelled bar above the chart.
type Band struct {
	Kind BandKind `json:"kind"`
	Lane string   `json:"lane"` // bands that name the same lane share a row
	From float64  `json:"from"`
	To   float64  `json:"to"`
	// Labels are longest first; the first that fits is shown.
	Labels []string `json:"labels"`
}

// BandKind says how a Band looks.
type BandKind string

// The kinds of Band.
const (
	DeployBand  BandKind = "deploy"
	VersionBand BandKind = "version"
	OutageBand  BandKind = "outage"
	StallBand   BandKind = "stall"
	RetryBand   BandKind = "retry"
	RestartBand BandKind = "restart"
)

// Rule is a labelled line across a chart: at a latency, or in Ranges a value.
type Rule struct {
	At    float64 `json:"at"`
	Label string  `json:"label"`
}

// Span is a stretch of a time axis: from, to.
type Span = [2]float64
