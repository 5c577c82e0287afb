package verdict

import "github.com/loadcheck/loadcheck/validate/verdict/result"

// Summary is everything that the analysis of a run found.
type Summary = result.Summary

// The verdicts.
const (
	Pass         = result.Pass
	Fail         = result.Fail
	Inconclusive = result.Inconclusive
)
