package finding

import "fmt"

// JourneysBroke is the journeys of one name that a failed step ended.
type JourneysBroke struct {
	Name       string
	Broken, Of int64
	// Step is the class at which most of them broke, and AtStep how many did.
	Step   string
	AtStep int64
	// From and To are set if every one of them spanned two versions, while others
	// were completed.
	From, To string
}

func (f JourneysBroke) String() string {
	text := fmt.Sprintf("%s of %s broke", count(f.Broken), plural(f.Of, f.Name+" journey"))
	if f.AtStep < f.Broken {
		text += ", " + count(f.AtStep) + " of them"
	}
	text += " at " + f.Step
	if f.To != "" {
		text += fmt.Sprintf(", and only where they spanned two versions (%s, then %s)", f.From, f.To)
	}
	return text
}

// NoJourneyCompleted is a journey that never got through all its steps.
type NoJourneyCompleted struct{ Name string }

func (f NoJourneyCompleted) String() string { return "no " + f.Name + " journey was completed" }
