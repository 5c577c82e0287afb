package verdict

import (
	"time"

	"github.com/loadcheck/loadcheck/validate/verdict/internal/sample"
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// secondRows delivers a row for each class, for each second in which any
// request was due.
type secondRows struct {
	deliver func(result.Second) error // nil if nobody wants them
	classes *timeline.ClassTable
	err     error

	current int64 // the second that rows holds
	filled  bool
	rows    timeline.ByClass[sample.Sample]
}

func (s *secondRows) add(r *timeline.Request) {
	if s.deliver == nil {
		return
	}
	if second := int64(r.Due / time.Second); second != s.current {
		s.flush()
		s.current = second
	}
	r.AddTo(s.rows.Of(r.Class))
	s.filled = true
}

func (s *secondRows) flush() {
	if !s.filled || s.deliver == nil {
		return
	}
	s.filled = false
	listed := s.classes.Listed()
	for i, class := range listed {
		row := s.rows.Of(class)
		second := result.Second{
			Second: s.current, Class: class.Name, Counts: row.Counts, Latency: &row.Latency, More: i < len(listed)-1,
		}
		if s.err = s.deliver(second); s.err != nil {
			s.deliver = nil
			return
		}
		row.Reset()
	}
}

// takeError returns, once, the error that ended the delivery of rows.
func (s *secondRows) takeError() error {
	err := s.err
	s.err = nil
	return err
}
