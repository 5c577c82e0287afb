package gate

// The metrics of what users keep across a deploy.
const (
	SessionsLost     Metric = "sessions_lost"
	LoginsFailed     Metric = "logins_failed"
	WritesLost       Metric = "writes_lost"
	WritesDuplicated Metric = "writes_duplicated"
	AssetsBroken     Metric = "assets_broken"
)

var userRows = []Row{
	{Metric: SessionsLost, WholeRun: true, Noun: "session", Phrase: "got lost"},
	// Whoever allows for an outage allows for the logins that fall in it.
	{Metric: LoginsFailed, WholeRun: true, Noun: "login", Phrase: "failed", CoveredBy: failureGates},
	{Metric: WritesLost, WholeRun: true, Noun: "acknowledged write", Phrase: "got lost"},
	{Metric: WritesDuplicated, WholeRun: true, Noun: "write", Phrase: "got stored more than once"},
	{Metric: AssetsBroken, WholeRun: true, Noun: "asset", Phrase: "broke"},
}
