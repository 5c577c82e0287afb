package shape_test

import (
	"testing"
	"time"

	"github.com/loadcheck/loadcheck/internal/testkit/payload"
	"github.com/loadcheck/loadcheck/validate/history"
	"github.com/loadcheck/loadcheck/validate/shape"
)

func BenchmarkSampleOf22KB(b *testing.B) {
	sampler := shape.NewSampler(shape.Options{
		Classes: []history.Class{{Name: "page"}},
		Redact:  func(path string) string { return path }, Emit: func(*history.AnswerShape) {},
	})
	answer := shape.Answer{Class: "page", Body: shape.Body{Text: string(payload.JSON(22_000, 1)), JSON: true}}
	b.ReportAllocs()
	for b.Loop() {
		answer.At += time.Second
		sampler.Add(answer)
	}
}
