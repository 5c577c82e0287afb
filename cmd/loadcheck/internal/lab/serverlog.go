package lab

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck/validate/history"
)

// logEvent is what a line of a server's log says of a request.
type logEvent int

const (
	mentioned logEvent = iota // none of the others
	began
	answered
	abandoned // its client left during the work
)

// logEntry is a line about a request of the load.
type logEntry struct {
	event   logEvent
	id      string // empty for any other line, such as a probe's
	method  string
	replica string
	time    time.Time
}

// serverLog is a file in which servers record their work.
type serverLog struct {
	path      string
	beganText string // what a line holds if it says that a request began
	parse     func(line []byte) (logEntry, error)

	mu      sync.Mutex
	offset  int64 // how far the file has been read
	entries []logEntry
}

func createLog(path, beganText string, parse func([]byte) (logEntry, error)) (*serverLog, error) {
	return &serverLog{path: path, beganText: beganText, parse: parse}, os.WriteFile(path, nil, 0o666)
}

// read returns all the entries so far.
func (l *serverLog) read() ([]logEntry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, l.offset, math.MaxInt64-l.offset))
	if err != nil {
		return nil, err
	}
	wholeLines := text[:bytes.LastIndexByte(text, '\n')+1] // the rest is still being written
	for line := range bytes.Lines(wholeLines) {
		entry, err := l.parse(line)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", l.path, err)
		}
		if entry.id != "" {
			l.entries = append(l.entries, entry)
		}
		l.offset += int64(len(line))
	}
	return l.entries, nil
}

// logFormat says how to read a stack's log. Each field is a text that a line
// holds, beside the request's id, when the server has done that to the request.
type logFormat struct {
	Began    string `yaml:"began"`
	Answered string `yaml:"answered"`
}

var (
	idShape     = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	methodShape = regexp.MustCompile(`\b(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\b`)
)

// parser reads the lines of one replica. Since each server writes times in its
// own way, a line is dated by when it was read.
func (f logFormat) parser(replica string) func([]byte) (logEntry, error) {
	return func(line []byte) (logEntry, error) {
		entry := logEntry{
			id: string(idShape.Find(line)), method: string(methodShape.Find(line)), replica: replica, time: time.Now(),
		}
		if bytes.Contains(line, []byte(f.Began)) {
			entry.event = began
		} else if bytes.Contains(line, []byte(f.Answered)) {
			entry.event = answered
		}
		return entry, nil
	}
}

// audit sets what the client saw of each request beside the servers' own logs.
type audit struct {
	history.Discard
	succeeded map[string]bool // by request id
	// earlier is how many entries each log had before the run. A rollback's run
	// follows another on the same servers.
	earlier map[*serverLog]int
}

func newAudit(logs []*serverLog) (*audit, error) {
	a := &audit{succeeded: map[string]bool{}, earlier: map[*serverLog]int{}}
	for _, log := range logs {
		entries, err := log.read()
		if err != nil {
			return nil, err
		}
		a.earlier[log] = len(entries)
	}
	return a, nil
}

// Records implements history.Sink.
func (a *audit) Records(records []history.Record) error {
	for _, record := range records {
		a.succeeded[record.ID] = record.Outcome == history.OK
	}
	return nil
}

// compare fills in the trial's figures that come from the logs alone. It returns
// how many requests succeeded for the client, and yet are in no log.
func (a *audit) compare(t *Trial) (unlogged int, err error) {
	starts := map[string]int{}
	served := map[string]bool{}
	t.RanTwice = map[string]int64{}
	for log, earlier := range a.earlier {
		entries, err := log.read()
		if err != nil {
			return 0, err
		}
		for _, entry := range entries[earlier:] {
			switch entry.event {
			case began:
				starts[entry.id]++
				if starts[entry.id] == 2 {
					t.RanTwice[entry.method]++
				}
			case answered:
				served[entry.id] = true
			}
		}
	}
	for id, succeeded := range a.succeeded {
		if served[id] {
			t.Served++
		}
		if succeeded && starts[id] == 0 {
			unlogged++
		}
	}
	return unlogged, nil
}
