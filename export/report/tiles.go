package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// tiles returns the run's headline figures. A tile without a label has nothing to show.
func tiles(s *result.Summary) []Tile {
	all := slices.Concat(
		[]Tile{failedTile(s.Counts), unsentTile(s.Counts), outageTile(s), stallTile(s), streamTile(s.Streams)},
		userTiles(s),
		[]Tile{retryTile(s), latencyTile(s), versionTile(s), stabilityTile(s)},
	)
	return slices.DeleteFunc(all, func(tile Tile) bool { return tile.Label == "" })
}

func failedTile(c result.Counts) Tile {
	if c.Scheduled == 0 {
		return Tile{}
	}
	tile := Tile{Label: "Failed requests", Value: tally(c.Errors(), "", Bad), Note: "of " + human.Count(c.Started())}
	if c.Errors() > 0 {
		tile.Note += " (" + share(c.Errors(), c.Started()).Text + ")"
	} else if c.OK > 0 {
		tile.Value.Tone = Good
	}
	return tile
}

func unsentTile(c result.Counts) Tile {
	if c.Unsent == 0 {
		return Tile{}
	}
	note := "of " + human.Count(c.Scheduled) + " scheduled"
	return Tile{Label: "Unsent", Value: tally(c.Unsent, "", Warn), Note: note}
}

func outageTile(s *result.Summary) Tile {
	if len(s.Outages) == 0 {
		return Tile{} // the tile of failed requests says as much
	}
	longest := slices.MaxFunc(s.Outages, func(a, b result.Outage) int {
		return cmp.Compare(a.End-a.Start, b.End-b.Start)
	})
	tile := Tile{
		Label: "Outage",
		Value: Cell{Text: (longest.End - longest.Start).String(), Tone: Bad},
		Note:  "from " + clock{s}.brief(longest.Start),
	}
	if s.OutageCount > 1 {
		tile.Label = "Longest of " + human.Plural(s.OutageCount, "outage")
	}
	return tile
}

func stallTile(s *result.Summary) Tile {
	longest, ok := longestStall(s)
	if !ok {
		return Tile{}
	}
	return Tile{
		Label: "Longest stall",
		Value: Cell{Text: (longest.End - longest.Start).String(), Tone: Warn},
		Note:  human.Count(longest.Held) + " took up to " + longest.Longest.String(),
	}
}

func retryTile(s *result.Summary) Tile {
	if s.Counts.Scheduled == 0 {
		return Tile{}
	}
	gravest := gravestGrade(s.Retries)
	tile := Tile{Label: "Hidden retries", Value: gravest.cell(), Note: gravest.name}
	if gravest.count == nil {
		tile.Value, tile.Note = quiet("not checked"), "and latency cannot tell"
	}
	return tile
}

func latencyTile(s *result.Summary) Tile {
	if s.Latency.P99 == nil {
		return Tile{}
	}
	return Tile{Label: "Latency p99", Value: duration(s.Latency.P99), Note: "p50 " + s.Latency.P50.String()}
}

// versionTile names the first version, those that came and went, and those that
// answered in the last second.
func versionTile(s *result.Summary) Tile {
	if len(s.Versions) == 0 {
		return Tile{}
	}
	final := slices.MaxFunc(s.Versions, func(a, b result.Version) int { return cmp.Compare(a.Last, b.Last) })
	var gone, stayed []string
	for i, v := range s.Versions {
		if final.Last-v.Last <= result.Millis(time.Second) {
			stayed = append(stayed, shortVersion(s, v.Version))
		} else if i > 0 {
			gone = append(gone, shortVersion(s, v.Version))
		}
	}
	stages := []string{shortVersion(s, s.Versions[0].Version), human.Abridge(gone, 2), human.Abridge(stayed, 2)}
	stages = slices.DeleteFunc(stages, func(stage string) bool { return stage == "" })
	return Tile{Label: "Version", Value: plain(strings.Join(slices.Compact(stages), " → "))}
}

func stabilityTile(s *result.Summary) Tile {
	if s.Stability == nil {
		return Tile{}
	}
	tones := map[result.Stability]Tone{result.Unstable: Bad, result.Unverified: Warn}
	return Tile{
		Label: "Stability",
		Value: Cell{Text: string(*s.Stability), Tone: tones[*s.Stability]},
		Note:  "in the last " + human.Duration(s.Start.Criteria.StableFor),
	}
}
