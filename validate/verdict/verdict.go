package verdict

import (
	"github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// Summary is everything that the analysis of a run found.
type Summary = result.Summary

// The verdicts.
const (
	Pass         = result.Pass
	Fail         = result.Fail
	Inconclusive = result.Inconclusive
)

// SameVersion reports whether two names mean one version, as a commit's hash does at two lengths.
func SameVersion(a, b string) bool { return timeline.SameVersion(a, b) }
