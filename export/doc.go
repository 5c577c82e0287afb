// Package export writes runs and their summaries in formats for people and
// programs, and reads saved runs back. It computes nothing: every figure comes
// from package verdict.
package export
