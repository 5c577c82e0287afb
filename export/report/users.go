package report

import (
	"slices"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// userSection counts what users kept: their sessions, journeys, writes and page assets.
func userSection(s *result.Summary) Section {
	section := Section{
		Title:   "What users kept",
		Note:    "Logins, read-backs and fetches of assets are not among the run's requests.",
		Figures: true,
	}
	if s.Sessions != nil {
		section.Blocks = append(section.Blocks, Facts{{"Sessions", sessionCounts(s.Sessions)}})
	}
	if j := s.Journeys; j != nil {
		counts := Cells(Plain, human.Count(j.Started)+" started", human.Count(j.Completed)+" completed")
		section.Blocks = append(section.Blocks, Facts{{"Journeys", counts}})
	}
	if w := s.Writes; w != nil {
		counts := writeCounts(w, s.Start.Load.Users)
		section.Blocks = append(section.Blocks, Facts{{"Writes", counts}}, lostWrites(w), duplicatedWrites(w))
	}
	if a := s.Assets; a != nil {
		counts := []Cell{plain(human.Count(a.Checked) + " checked"), tally(a.Broken, " broken", Bad)}
		broken := IDs{Title: "broken assets", IDs: a.BrokenURLs, Total: a.Broken}
		section.Blocks = append(section.Blocks, Facts{{"Assets", counts}}, broken)
	}
	return section
}

func sessionCounts(s *result.Sessions) []Cell {
	counts := []Cell{plain(human.Plural(s.Users, "user")), tally(s.Lost, " lost", Bad)}
	if s.Logins > 0 {
		counts = append(counts, plain(human.Plural(s.Logins, "later login")))
	}
	if s.LoginsFailed > 0 {
		counts = append(counts, tally(s.LoginsFailed, " of them failed", Warn))
	}
	return counts
}

func writeCounts(w *result.Writes, load *history.UserLoad) []Cell {
	counts := []Cell{
		plain(human.Count(w.Acknowledged) + " acknowledged"),
		tally(w.Kept, " kept", Good),
		tally(w.Lost, " lost", Bad),
	}
	countsCopies := func(class history.WriteClass) bool { return class.Counted }
	if w.Duplicated > 0 || load != nil && slices.ContainsFunc(load.Writes, countsCopies) {
		counts = append(counts, tally(w.Duplicated, " duplicated", Bad))
	} else {
		counts = append(counts, quiet("duplicates not checked"))
	}
	if w.Recovered > 0 {
		counts = append(counts, tally(w.Recovered, " failed, yet stored", Warn))
	}
	if w.Unknown > 0 {
		counts = append(counts, tally(w.Unknown, " could not be read back", Warn))
	}
	return counts
}

func lostWrites(w *result.Writes) IDs {
	return IDs{Title: "lost writes", IDs: w.LostIDs, Total: w.Lost}
}

func duplicatedWrites(w *result.Writes) IDs {
	return IDs{Title: "duplicated writes", IDs: w.DuplicatedIDs, Total: w.Duplicated}
}

func userTiles(s *result.Summary) []Tile {
	var tiles []Tile
	add := func(label string, harmed int64, note string) {
		tiles = append(tiles, Tile{Label: label, Value: tally(harmed, "", Bad), Note: note})
	}
	if s.Sessions != nil {
		add("Sessions lost", s.Sessions.Lost, "among "+human.Plural(s.Sessions.Users, "user"))
	}
	if j := s.Journeys; j != nil {
		add("Journeys broken", j.Broken, "of "+human.Count(j.Started))
	}
	if w := s.Writes; w != nil {
		unknown := ifTrue("; "+human.Count(w.Unknown)+" unknown", w.Unknown > 0)
		add("Writes lost", w.Lost, "of "+human.Count(w.Acknowledged)+unknown)
		if w.Duplicated > 0 {
			add("Writes duplicated", w.Duplicated, "stored more than once")
		}
	}
	if s.Assets != nil {
		add("Assets broken", s.Assets.Broken, "of "+human.Count(s.Assets.Checked))
	}
	return tiles
}
