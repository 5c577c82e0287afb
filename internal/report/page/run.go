package page

import (
	"cmp"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/internal/report/present"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/verdict"
)

const (
	maxStory       = 60
	maxOutputLines = 100
)

// Run returns the page of one run. The plot may be nil.
func Run(s *verdict.Summary, plot *verdict.Plot) *Page {
	p := &Page{
		Verdict:  present.Verdict(s.Verdict),
		Subject:  present.Subject(s),
		Reasons:  present.Why(s),
		Warnings: present.Warnings(s),
		Tiles:    runTiles(s),
		Footer:   strings.TrimSpace("Made by loadcheck " + s.Start.Tool),
	}
	if s.Start.Load.Demo {
		p.Warnings = slices.Insert(p.Warnings, 0, present.DemoNotice)
	}
	p.Add(true, storySection(s, plot))
	p.Add(len(s.Failures) > 0, Section{Title: "Failures", Failures: present.Failures(s)})
	p.Add(s.Latency.Max != nil, Section{
		Title:  "Latency",
		Note:   "From when a request was due to its last byte or its failure. Own lag is the part of that before loadcheck started it.",
		Charts: classCharts(s), Tables: []present.Table{present.Latency(s), present.Phases(s)},
	})
	p.Add(true, retrySection(s))
	p.Add(s.Connections.Opened+s.Connections.Reused > 0, Section{
		Title:  "Reused against fresh connections",
		Charts: connectionCharts(s), Tables: []present.Table{present.Carriers(s)},
	})
	p.Add(true, Section{Title: "Gates and checks", Facts: present.Facts(s), Tables: []present.Table{present.Gates(s), present.Shards(s)}})
	p.Add(len(s.Caveats) > 0, Section{Title: "What this run could not have seen", List: s.Caveats})
	settings := present.Settings(s.Start)
	p.Add(len(settings) > 0, Section{Title: "Settings", Facts: settings})
	return p
}

func runTiles(s *verdict.Summary) []Tile {
	c := s.Counts
	failed := Tile{Label: "Failed requests", Value: present.Tally(c.Errors(), "", present.Bad), Note: "of " + human.Count(c.Started())}
	if c.Errors() > 0 {
		failed.Note += " (" + human.Percent(float64(c.Errors())/float64(c.Started())) + ")"
	} else if c.OK > 0 {
		failed.Value.Tone = present.Good
	}
	tiles := []Tile{failed}
	if c.Unsent > 0 {
		tiles = append(tiles, Tile{Label: "Unsent", Value: present.Tally(c.Unsent, "", present.Warn), Note: "of " + human.Count(c.Scheduled) + " scheduled"})
	}
	outage := Tile{Label: "Longest outage", Value: present.Cell{Text: "none"}}
	if len(s.Outages) > 0 {
		longest := slices.MaxFunc(s.Outages, func(a, b verdict.Outage) int { return cmp.Compare(a.End-a.Start, b.End-b.Start) })
		outage.Value = present.Cell{Text: (longest.End - longest.Start).String(), Tone: present.Bad}
		outage.Note = "from " + present.Clock(s, longest.Start)
	}
	tiles = append(tiles, outage)
	if longest, ok := present.LongestStall(s); ok {
		tiles = append(tiles, Tile{
			Label: "Longest stall", Value: present.Cell{Text: (longest.End - longest.Start).String(), Tone: present.Warn},
			Note: human.Count(longest.Held) + " took up to " + longest.Longest.String(),
		})
	}
	tiles = append(tiles, retryTile(s.Retries),
		Tile{Label: "Latency p99", Value: present.Figure(s.Latency.P99), Note: "p50 " + present.Figure(s.Latency.P50).Text})
	if len(s.Versions) > 0 {
		tiles = append(tiles, versionTile(s))
	}
	if s.Stability != nil {
		tone := map[verdict.Stability]present.Tone{verdict.Unstable: present.Bad, verdict.Unverified: present.Warn}[*s.Stability]
		tiles = append(tiles, Tile{
			Label: "Stability", Value: present.Cell{Text: string(*s.Stability), Tone: tone},
			Note: "in the last " + human.Duration(s.Start.Criteria.StableFor),
		})
	}
	return tiles
}

func retryTile(r verdict.Retries) Tile {
	grade := present.Gravest(r)
	if !grade.Known {
		return Tile{Label: "Hidden retries", Value: present.Cell{Text: "not checked", Tone: present.Quiet}, Note: "and latency cannot tell"}
	}
	if grade.Found == 0 {
		grade.Count.Tone = present.Plain
	}
	return Tile{Label: "Hidden retries", Value: grade.Count, Note: grade.Name}
}

func versionTile(s *verdict.Summary) Tile {
	tile := Tile{Label: "Version", Value: present.Cell{Text: shortName(s.Versions[0].Version)}}
	last := slices.MaxFunc(s.Versions, func(a, b verdict.Version) int { return cmp.Compare(a.Last, b.Last) })
	if last != s.Versions[0] {
		tile.Value.Text += " → " + shortName(last.Version)
	} else if len(s.Versions) > 1 {
		tile.Value.Text += " and " + human.Plural(len(s.Versions)-1, "other")
	}
	return tile
}

func storySection(s *verdict.Summary, plot *verdict.Plot) Section {
	section := Section{Title: "What happened", Story: present.Story(s, maxStory), Charts: timeCharts(s, plot)}
	if s.Deploy != nil && len(s.Story) > 0 && s.Story[0].At < s.Deploy.Start {
		section.Note = "Requests are dated by when they were due, so those that the deploy caught in flight stand before its start."
	}
	if s.Deploy != nil && s.Deploy.Output != "" {
		section.Folds = []Fold{{
			Title: "The deploy command's last output", Lines: present.Tail(s.Deploy.Output, maxOutputLines),
			Open: len(present.DeployOutput(s, 1)) > 0,
		}}
	}
	return section
}

func retrySection(s *verdict.Summary) Section {
	section := Section{Title: "Hidden retries", Note: "A proxy that reruns a request on another replica shows no error, but the work may be done twice."}
	table := present.Table{Columns: []present.Column{{Name: "Grade", Words: true}, {Name: "requests"}, {Name: "evidence", Words: true}}}
	for _, grade := range present.Grades(s.Retries) {
		table.Rows = append(table.Rows, []present.Cell{{Text: grade.Name}, grade.Count, {Text: grade.Basis, Tone: present.Quiet}})
		if len(grade.IDs) > 0 {
			section.Folds = append(section.Folds, Fold{Title: human.Plural(len(grade.IDs), "request id") + ", " + grade.Name, Lines: grade.IDs})
		}
	}
	section.Tables = []present.Table{table}
	return section
}
