package watch

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/loadcheck/loadcheck"
	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/terminal"
	"github.com/loadcheck/loadcheck/internal/text/human"
	"github.com/loadcheck/loadcheck/internal/text/safetext"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Config says what to do with the verdicts.
type Config struct {
	Dir       string
	Keep      int
	OnVerdict string // a command for the shell; empty for none
	Demo      bool

	// Verdicts gets each verdict and incident, and Progress all else.
	Verdicts, Progress io.Writer
	Verbose, Quiet     bool
}

// Journal is the loadcheck.Journal of the command. It is safe for concurrent use.
type Journal struct {
	config  Config
	hook    *hook
	metrics *watchMetrics
	console *console

	mu     sync.Mutex
	store  *store
	status loadcheck.Status
	// unsaved is the error of the latest write to the folder, if that failed.
	unsaved error
}

// Open takes the folder, and reads what it holds. Close must follow.
func Open(ctx context.Context, config Config) (*Journal, error) {
	s, err := openStore(ctx, config.Dir, config.Keep)
	if err != nil {
		return nil, fmt.Errorf("--dir: %w", err)
	}
	j := &Journal{config: config, store: s, metrics: newMetrics(), console: newConsole()}
	j.hook = newHook(config.OnVerdict, config.Progress, func(err error) {
		j.metrics.hookFailures.Inc()
		j.say(config.Progress, "--on-verdict failed: %v", err)
	})
	return j, nil
}

// Close waits a while for the commands that have yet to run, unless abort closes.
func (j *Journal) Close(abort <-chan struct{}) error {
	j.hook.close(abort)
	j.console.close()
	return j.store.close()
}

func (j *Journal) say(w io.Writer, format string, args ...any) {
	line := time.Now().UTC().Format(timeFormat) + "  " + report.Inert(safetext.Line(human.Sprintf(format, args...)))
	j.console.print(func() { fmt.Fprintln(w, line) })
}

func (j *Journal) progress(format string, args ...any) {
	if !j.config.Quiet {
		j.say(j.config.Progress, format, args...)
	}
}

// noteSaved takes the result of a write to the folder.
func (j *Journal) noteSaved(err error) {
	if j.unsaved = err; err != nil {
		j.say(j.config.Progress, "could not save: %v", err)
	}
}

// Noticed implements loadcheck.Journal.
func (j *Journal) Noticed(r loadcheck.Rollout) (loadcheck.Outputs, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	outputs, err := j.store.begin(r)
	j.metrics.judging.Set(1)
	j.progress("%v began: %v", j.store.newest().ID, j.store.newest().change())
	return outputs, err
}

// Judged implements loadcheck.Journal.
func (j *Journal) Judged(r loadcheck.Rollout, summary *result.Summary, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.store.newest().setRollout(r)
	j.store.newest().setResult(summary, err)
	d := *j.store.newest()
	if failed := j.store.finish(); err == nil {
		err = failed
	}
	j.noteSaved(err)
	j.metrics.judging.Set(0)
	j.metrics.deploys.WithLabelValues(string(d.Verdict)).Inc()

	j.say(j.config.Verdicts, "%v %v  %v: %v", d.ID, report.Verdict(d.Verdict).Text, d.change(), d.Headline)
	if summary != nil && j.config.Verbose {
		j.console.print(func() { _ = terminal.Summary(j.config.Verdicts, summary, true) })
	}
	j.hook.run(d, filepath.Join(j.store.dir, d.ID))
}

// Incident implements loadcheck.Journal.
func (j *Journal) Incident(i loadcheck.Incident) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.noteSaved(j.store.addIncident(incident{i.Began.UTC(), i.Ended.UTC(), i.What}))
	j.metrics.incidents.Inc()
	j.say(j.config.Verdicts, "incident with no sign of a deploy, from %v for %v: %v",
		i.Began.UTC().Format(time.TimeOnly), i.Ended.Sub(i.Began), i.What)
}

// Status implements loadcheck.Journal. It says what has changed.
func (j *Journal) Status(now loadcheck.Status) {
	j.mu.Lock()
	defer j.mu.Unlock()
	was := j.status
	j.status = now
	if now.Deploying != "" && j.store.newest().Verdict == running {
		j.store.newest().To = now.Deploying
	}
	if now.Blind && !was.Blind {
		j.say(j.config.Progress, "warning: %v", loadcheck.BlindAdvice)
	}
	switch {
	case now.Paused != was.Paused && now.Paused != "":
		j.say(j.config.Progress, "the load is paused: %v", now.Paused)
	case now.Trouble != nil && was.Trouble == nil:
		j.progress("trouble: %v", now.Trouble.What)
	case now.Answers && !was.Answers:
		j.progress("%v", answering(now))
	case now.Paused != was.Paused:
		j.progress("the load goes on")
	}
	if j.metrics.trouble.Set(0); now.Trouble != nil {
		j.metrics.trouble.Set(1)
	}
}

// console prints in the background, and drops what a blocked terminal leaves no room for, so that the load goes on.
type console struct {
	queue chan func()
	done  chan struct{}
}

func newConsole() *console {
	c := &console{queue: make(chan func(), 64), done: make(chan struct{})}
	go func() {
		defer close(c.done)
		for write := range c.queue {
			write()
		}
	}()
	return c
}

func (c *console) print(write func()) {
	select {
	case c.queue <- write:
	default:
	}
}

func (c *console) close() {
	close(c.queue)
	select {
	case <-c.done:
	case <-time.After(time.Second): // it is blocked
	}
}
