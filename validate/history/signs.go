package history

import "cmp"

//nolint:gochecknoinits // so that an event is added in one file
func init() { register(&DeployNoticed{}, &PageAssets{}) }

// Trait is something about a service that a deploy changes.
type Trait string

// The traits.
const (
	TraitVersion  Trait = "version"
	TraitInstance Trait = "instance"
	TraitAssets   Trait = "assets"
)

// Sighting is a trait's value, seen once. A run that awaits a deploy takes a change of value for its sign.
type Sighting struct {
	Trait Trait
	// Where keeps apart values that are unrelated, such as those of two pages.
	Where string
	Value string
	// Sure says that a value never seen before is a deploy at once. Otherwise it must first come too often to have
	// been there all along.
	Sure bool
}

// Sightings returns what the mark's event showed of the service, which is nothing unless it has such a method.
func (m *Mark) Sightings() []Sighting {
	if event, ok := m.Event.(interface{ Sightings() []Sighting }); ok {
		return event.Sightings()
	}
	return nil
}

// Sightings serves Mark.Sightings.
func (e *VersionPoll) Sightings() []Sighting {
	return []Sighting{{Trait: TraitVersion, Value: e.Version, Sure: true}, {Trait: TraitInstance, Value: e.Instance}}
}

// PageAssets says which assets an answer named. Only a run that awaits a deploy has these.
type PageAssets struct {
	// Both are hashes: of the page's origin and path, and of its assets' URLs.
	Page   string `json:"page"`
	Assets string `json:"assets"`
}

// Kind implements Event.
func (*PageAssets) Kind() MarkKind { return "page_assets" }

// Sightings serves Mark.Sightings.
func (e *PageAssets) Sightings() []Sighting {
	return []Sighting{{Trait: TraitAssets, Where: e.Page, Value: e.Assets}}
}

// DeployNoticed dates a deploy that something else started, in place of DeployStart and DeployEnd. Its mark is dated
// by the trouble that led to the sign, or else just before the sign.
type DeployNoticed struct {
	Sign Trait  `json:"sign"`
	Seen Micros `json:"seen_us"` // when the sign first showed
	// FailingFor is how long requests had been failing by then, if the deploy may as well have ended that as begun it.
	FailingFor Micros `json:"failing_for_us,omitempty"`
	// From and To are the versions that answered before and since, if the service names any.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Kind implements Event.
func (*DeployNoticed) Kind() MarkKind { return "deploy_noticed" }

func (e *DeployNoticed) since(origin Micros) Event {
	moved := *e
	moved.Seen = max(0, moved.Seen-origin)
	return &moved
}

// Describe serves Mark.Describe.
func (e *DeployNoticed) Describe() Description {
	return Description{Severity: Info, Text: "a deploy began", Detail: e.Sign.Change()}
}

// Change says in words that the trait has changed.
func (t Trait) Change() string {
	changes := map[Trait]string{TraitInstance: "a new instance answered", TraitAssets: "a page's assets changed"}
	return cmp.Or(changes[t], "the "+string(t)+" changed")
}
