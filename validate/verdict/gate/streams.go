package gate

// The metrics of held streams.
const (
	StreamsCut       Metric = "streams_cut"
	StreamsClosed    Metric = "streams_closed"
	MessagesMissed   Metric = "messages_missed"
	MessagesRepeated Metric = "messages_repeated"
	Reconnect        Metric = "reconnect"
)

var streamRows = []Row{
	{Metric: StreamsCut, WholeRun: true, Noun: "stream", Phrase: "got cut or went silent"},
	{Metric: StreamsClosed, WholeRun: true, Noun: "stream", Phrase: "got closed in good order"},
	// A message that was skipped may yet come.
	{Metric: MessagesMissed, WholeRun: true, CanFall: true, Noun: "message", Phrase: "never came"},
	{Metric: MessagesRepeated, WholeRun: true, Noun: "message", Phrase: "came more than once"},
	{Metric: Reconnect, WholeRun: true, IsTime: true, Phrase: "the longest wait for a stream was"},
}
