package answers

import (
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/check"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// mostNamed is how many paths or classes one sentence names.
const mostNamed = 3

var tooFewAnswers = check.Findingf("shape_not_compared", "too few answers could be read to compare their shapes")

// describe returns a sentence such as: items[].price was a number, but is missing in 40 of 300 answers.
func (c *checker) describe(found change) string {
	subject := found.path
	if subject == history.WholeAnswer || found.isWhole {
		subject = "the answer"
	}
	if len(c.Load.Classes) > 1 {
		subject += " of " + found.class
	}
	before, since := "was", "since the deploy"
	if c.Load.Against != "" {
		before, since = "in the live service is", "of the candidate"
	}
	if found.version != "" && found.broke < found.seenSince {
		since += ", all from version " + found.version
	}
	return human.Sprintf("%v %v %v, but is %v in %v of %v %v",
		subject, before, withArticle(found.before), withArticle(found.after),
		found.broke, human.Plural(found.seenSince, "answer"), since)
}

var articles = map[string]string{
	"boolean": "a ", "number": "a ", "string": "a ", "object": "an ", "list": "a ", "empty list": "an ",
}

func withArticle(kind string) string { return articles[kind] + kind }

func (c *checker) failure(proved []change) *result.Finding {
	text := c.describe(proved[0])
	paths := pathsOf(proved)
	if len(paths) > 1 {
		text += "; " + human.Abridge(paths[1:], mostNamed) + " changed too"
	}
	var flags []string
	for _, path := range paths[:min(len(paths), mostNamed)] {
		flags = append(flags, "--allow-change "+shellescape.Quote(path))
	}
	next := "Restore it, since clients may rely on it."
	if proved[0].isWhole {
		next = "Find what answered in place of the app, with a status of success."
	}
	return check.Findingf("shape_changes", "%v", text).
		WithNext(next + " If the change is intended, add " + strings.Join(flags, " ") + ".")
}

func (c *checker) suspicion(found change) *result.Finding {
	remedy := "Raise --rps, or give " + c.LaterDeploy() + "."
	if !c.HasDeploy() {
		remedy = "Raise --rps or --dur."
	}
	return check.Findingf("shape_suspected", "%v, which a baseline of %v cannot tell from chance",
		c.describe(found), human.Plural(found.seenBefore, "answer")).WithNext(remedy)
}

func pathsOf(changes []change) (paths []string) {
	for _, found := range changes {
		if !slices.Contains(paths, found.path) {
			paths = append(paths, found.path)
		}
	}
	return paths
}

// addScope says what was left out of the comparison.
func (c *checker) addScope(j *check.Judgement) {
	var skipped, partial []string
	for _, class := range c.Load.Classes {
		if !c.found.compared[class.Name] {
			skipped = append(skipped, class.Name)
		}
	}
	for _, s := range c.series {
		if s.partial && !slices.Contains(partial, s.class) {
			partial = append(partial, s.class)
		}
	}
	slices.Sort(partial)
	if len(skipped) > 0 && c.Tally.Counts.Errors() < c.Tally.Counts.OK { // or else the failures are why
		j.AddUnchecked("shape_not_compared", human.Sprintf(
			"the shape of answers (%v): that takes %v readable ones in the baseline, and more after it",
			human.Abridge(skipped, mostNamed), history.MinSightings), "--rps")
	}
	if len(partial) > 0 {
		j.AddUnchecked("shape_partial", human.Sprintf("some fields of %v: the answers have too many, or too deep ones",
			human.Abridge(partial, mostNamed)), "--expect-json")
	}
	if allowed := pathsOf(c.found.allowed); len(allowed) > 0 {
		j.AddCaveat(check.Findingf("shape_allowed", "%v changed, as --allow-change permits",
			human.Abridge(allowed, mostNamed)))
	}
}
