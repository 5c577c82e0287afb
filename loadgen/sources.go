package loadgen

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/loadcheck/loadcheck/loadgen/internal/source"
)

// addSources adds the sources that the Config uses, in the order that they start.
// Making one does no I/O.
func (w *workload) addSources() error {
	grpcSource, grpcClient, err := w.newGRPC()
	if err := w.addSource(grpcSource, err); err != nil {
		return err
	}
	userSource, users, err := w.newUsers()
	if err := w.addSource(userSource, err); err != nil {
		return err
	}
	if err := w.addSource(w.newStreams(grpcClient, users)); err != nil {
		return err
	}
	return w.addSource(w.newVersionPolls(users))
}

// addSource takes the results of a source's constructor. The source is nil if it is not used.
func (w *workload) addSource(src *source.Source, err error) error {
	if err == nil && src != nil {
		w.sources = append(w.sources, src)
	}
	return err
}

// sourceTarget returns the first Target that a source has, if any has one.
func (w *workload) sourceTarget() string {
	for _, src := range w.sources {
		if src.Target != "" {
			return src.Target
		}
	}
	return ""
}

// encoderFor returns what turns a request to this URL into HTTP, or nil.
func (w *workload) encoderFor(url string) func(*source.Request) error {
	scheme, _, _ := strings.Cut(url, "://")
	for _, src := range w.sources {
		if slices.Contains(src.Schemes, scheme) {
			return src.Encode
		}
	}
	return nil
}

func (s *Session) runSourcesBefore(ctx context.Context) error {
	for _, src := range s.cfg.sources {
		if src.Before == nil {
			continue
		}
		if err := src.Before(ctx, s.engine); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) startSourcesBeside(ctx context.Context, running *sync.WaitGroup) {
	for _, src := range s.cfg.sources {
		if src.Beside != nil {
			running.Go(func() { src.Beside(ctx, s.engine) })
		}
	}
}

func (s *Session) runSourcesAfter(ctx context.Context) {
	for _, src := range s.cfg.sources {
		if src.After != nil {
			src.After(ctx, s.engine)
		}
	}
}

func (s *Session) closeSources() {
	for _, src := range s.cfg.sources {
		if src.Close != nil {
			src.Close()
		}
	}
}
