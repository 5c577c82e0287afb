package suspect

import (
	"math"
	"slices"
	"sort"

	"github.com/montanaflynn/stats"
)

const (
	minSamples = 12
	minMode    = 6 // samples that make a mode
	maxModes   = 4
	fitSamples = 160
	// Below this many seconds, scheduling delays are as long as a service time.
	minService = 0.095
	// Above this spread, twice the usual latency is within three deviations.
	maxSigma = 0.23
	// A sample this many deviations from a mode's centre is not part of it.
	modeWidth = 3
	// madToSigma turns a normal distribution's median absolute deviation into its standard deviation.
	madToSigma = 1.4826
	// If more than this share of pairs make up their gap, requests are waiting for one instant.
	mostPairs = 0.5
)

// mode is a lognormal peak in a class's latency.
type mode struct {
	centre float64 // seconds
	sigma  float64 // of the logarithm
	share  float64 // of the class's requests
	// The samples between these belong to it.
	low, high float64
}

func (m mode) density(took, sigma float64) float64 {
	z := math.Log(took/m.centre) / sigma
	return m.share * math.Exp(-z*z/2) / (took * sigma * math.Sqrt(2*math.Pi))
}

// baseline is how a class behaves when nothing is restarted. It has several
// modes if, say, a cache is sometimes hit or a new version is slower.
type baseline struct {
	obstacle obstacle
	modes    []mode   // the largest first
	late     []sample // slower than the usual, and in no mode
	// lateByChance is the chance of a request being one particular late one, by accident.
	lateByChance float64
	excesses     []float64 // of the late samples, sorted
}

func (b *baseline) usual() mode { return b.modes[0] }

// learn fits the samples, which are all but the quick ones of total requests.
func learn(samples []sample, total int64) baseline {
	const (
		lateGap   = 0.25 // of the usual latency, between the late samples that are paired
		accidents = 0.2  // the share of late samples that are accidents, if most end together
	)
	b := baseline{lateByChance: 1 / float64(total)}
	mostlyQuick := int64(2*len(samples)) < total
	rest := samples
	for round := 0; round < maxModes && len(rest) >= minMode; round++ {
		m := densest(rest)
		outside := filter(rest, func(s *sample) bool { return s.took < m.low || s.took > m.high })
		inside := len(rest) - len(outside)
		// The slow tail of a quick class is jitter, unless it is far off and sharp.
		jitter := mostlyQuick && (m.centre < briefService || m.sigma > maxSigma/2)
		if !jitter && b.plausible(m, inside, len(samples)) && !endTogether(rest, m) {
			m.share = float64(inside) / float64(total)
			b.modes = append(b.modes, m)
		}
		rest = outside
	}
	sort.SliceStable(b.modes, func(i, j int) bool { return b.modes[i].share > b.modes[j].share })
	b.obstacle = b.judge(total, mostlyQuick)
	b.late = filter(samples, b.isLate)
	if b.obstacle == none {
		for _, s := range b.late {
			b.excesses = append(b.excesses, b.excess(s.took))
		}
		slices.Sort(b.excesses)
		if len(b.late) >= minMode && falling(b.late, 0, math.Inf(1), b.usual().centre*lateGap) > mostPairs {
			b.lateByChance *= accidents
		}
	}
	return b
}

// plausible reports whether a mode with this many of all the samples is more
// than a few bursts or stragglers, which also lie close together.
func (b *baseline) plausible(m mode, inside, all int) bool {
	const (
		widerBy, noise = 1.5, 0.002 // a mode is as sharp as the first within this factor, plus this much
		large          = 3          // a mode with one in so many of the samples need not be sharp
	)
	if len(b.modes) == 0 || m.centre < b.modes[0].centre {
		return inside >= minMode
	}
	asSharp := m.sigma < widerBy*b.modes[0].sigma+noise
	return asSharp && inside >= 2*minMode || large*inside >= all && inside >= minMode
}

func (b *baseline) isLate(s *sample) bool {
	for _, m := range b.modes {
		if s.took >= m.low && s.took <= m.high {
			return false
		}
	}
	return b.excess(s.took) > 0
}

func (b *baseline) judge(total int64, mostlyQuick bool) obstacle {
	switch {
	case total < minSamples:
		return tooFew
	case len(b.modes) == 0 && mostlyQuick:
		return tooFast
	case len(b.modes) == 0:
		return tooNoisy
	}
	if _, longest := b.serviceTimes(); longest.centre < minService {
		return tooFast
	} else if longest.sigma > maxSigma || b.usual().sigma > maxSigma {
		return tooNoisy
	}
	return none
}

// common reports whether enough requests are in m for it to be a service time.
func (b *baseline) common(m mode) bool {
	const leastShare = 0.1 // of the largest mode's
	return m.share >= b.usual().share*leastShare
}

func (b *baseline) serviceTimes() (shortest, longest mode) {
	shortest, longest = b.usual(), b.usual()
	for _, m := range b.modes {
		if b.common(m) && m.centre < shortest.centre {
			shortest = m
		}
		if b.common(m) && m.centre > longest.centre {
			longest = m
		}
	}
	return shortest, longest
}

// excess returns by how much took exceeds the nearest service time below it.
func (b *baseline) excess(took float64) float64 {
	if len(b.modes) == 0 {
		return took
	}
	below := 0.0
	for _, m := range b.modes {
		if b.common(m) && m.centre < took {
			below = max(below, m.centre)
		}
	}
	if below == 0 {
		return 0
	}
	return took - below
}

// density is how likely a latency is with no restart. Outside the modes it is
// read off the late samples, so a class with a long tail needs more evidence.
func (b *baseline) density(took float64) float64 {
	sum := b.lateByChance / 2 / b.usual().centre
	if x := b.excess(took); x > 0 {
		low, high := x/2, 2*x // the kernel of the estimate
		alike := sort.SearchFloat64s(b.excesses, high) - sort.SearchFloat64s(b.excesses, low)
		sum += b.lateByChance * float64(max(alike-1, 0)) / (high - low) // the sample itself does not count
	}
	for _, m := range b.modes {
		sum += m.density(took, m.sigma)
	}
	return sum
}

// survival is the share of requests that take longer than age.
func (b *baseline) survival(age float64) float64 {
	sum := 0.0
	for _, m := range b.modes {
		sum += m.share * math.Erfc(math.Log(age/m.centre)/m.sigma/math.Sqrt2) / 2
	}
	return sum
}

// densest fits a mode where the samples lie closest together. Unlike the plain
// median, that holds when half of a short run was retried.
func densest(samples []sample) mode {
	const (
		rounds     = 8
		clockNoise = 0.001 // both as a share and in seconds: no mode is sharper
		maxShrink  = 0.7   // the quicker half may narrow a mode to this much of its width
	)
	logs := make([]float64, min(len(samples), fitSamples))
	for i := range logs {
		pick := i
		if len(samples) > len(logs) {
			// An even stride could fall in step with a round robin.
			_, fraction := math.Modf(float64(i) * math.Phi)
			pick = int(fraction * float64(len(samples)))
		}
		logs[i] = math.Log(samples[pick].took)
	}
	slices.Sort(logs)
	width, first := max(len(logs)/3, minMode-1), 0
	for i := range len(logs) - width {
		if logs[i+width]-logs[i] < logs[first+width]-logs[first] {
			first = i
		}
	}
	// Start from that third of the samples, and take in more until the fit holds.
	var centre, sigma float64
	low, high := first, first+width+1
	for range rounds {
		// Both fail only on an empty input.
		centre, _ = stats.Median(logs[low:high])
		mad, _ := stats.MedianAbsoluteDeviation(logs[low:high])
		sigma = max(madToSigma*mad, clockNoise+clockNoise/math.Exp(centre))
		newLow := sort.SearchFloat64s(logs, centre-modeWidth*sigma)
		newHigh := sort.SearchFloat64s(logs, centre+modeWidth*sigma)
		if newLow >= low && newHigh <= high {
			break
		}
		low, high = min(low, newLow), max(high, newHigh)
	}
	// Retries only add latency, so the quicker half shows the spread without them.
	quicker := logs[sort.SearchFloat64s(logs, centre-modeWidth*sigma):sort.SearchFloat64s(logs, centre)]
	if len(quicker) >= 4*minMode {
		sigma = min(sigma, max(madToSigma*(centre-quicker[len(quicker)/2]), maxShrink*sigma))
	}
	reach := modeWidth * sigma
	return mode{centre: math.Exp(centre), sigma: sigma, low: math.Exp(centre - reach), high: math.Exp(centre + reach)}
}

// endTogether reports whether the samples in a mode are waiting for one instant,
// and so must not be learnt as usual.
func endTogether(samples []sample, m mode) bool {
	const (
		farApart       = 0.15 // of the mode's centre
		core           = 1.2  // deviations from the centre
		mostClosePairs = 0.8  // close pairs often fall by chance, so more of them must
	)
	// A short wait shows only in pairs that are close, and away from the mode's edges.
	width := m.sigma * m.centre
	return falling(samples, m.low, m.high, farApart*m.centre) > mostPairs ||
		falling(samples, m.centre-core*width, m.centre+core*width, width) > mostClosePairs
}

// falling looks at pairs of samples that took between low and high and started
// about this far apart. It returns the share in which the later one made up
// most of the gap.
func falling(samples []sample, low, high, apart float64) float64 {
	const maxGaps = 3 // a pair may be up to this many times as far apart
	inside := func(i int) bool { return samples[i].took >= low && samples[i].took <= high }
	pairs, fell := 0.0, 0.0
	for i, j := 0, 0; i < len(samples); i += 1 + len(samples)/fitSamples {
		if !inside(i) {
			continue
		}
		for j < len(samples) && (samples[j].start < samples[i].start+apart || !inside(j)) {
			j++
		}
		if j == len(samples) {
			break
		}
		if gap := samples[j].start - samples[i].start; gap < maxGaps*apart {
			pairs++
			if samples[i].took-samples[j].took > gap/2 {
				fell++
			}
		}
	}
	if pairs < 2 {
		return 0
	}
	return fell / pairs
}

func count(samples []sample, holds func(*sample) bool) (n int) {
	for i := range samples {
		if holds(&samples[i]) {
			n++
		}
	}
	return n
}

// filter counts first, because growing a large result would triple its cost in memory.
func filter(samples []sample, keep func(*sample) bool) []sample {
	kept := make([]sample, 0, count(samples, keep))
	for i := 0; len(kept) < cap(kept); i++ {
		if keep(&samples[i]) {
			kept = append(kept, samples[i])
		}
	}
	return kept
}
