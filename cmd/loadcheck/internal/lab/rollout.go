package lab

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/internal/text/human"
)

// rollout is one way to deploy. It has a row for each client that it was tried with.
type rollout struct {
	res  *Result
	rows []Row
}

// rolloutsOf gathers the cases that differ only in their client.
func rolloutsOf(res *Result) []rollout {
	var all []rollout
	for _, row := range res.Rows {
		i := slices.IndexFunc(all, func(r rollout) bool {
			return r.rows[0].Client != row.Client && reflect.DeepEqual(r.rows[0].Recipe, row.Recipe)
		})
		if i < 0 {
			i, all = len(all), append(all, rollout{res: res})
		}
		all[i].rows = append(all[i].rows, row)
	}
	listed := map[string]bool{}
	for _, row := range res.Rows {
		listed[row.Case] = true
	}
	for _, trial := range res.Trials {
		if !listed[trial.Label()] {
			listed[trial.Label()] = true
			row := Row{Case: trial.Label(), Title: res.Title, Outcome: NotKnown, Why: "every run had an error"}
			all = append(all, rollout{res, []Row{row}})
		}
	}
	return all
}

// outcome is the worst that any client met, since whoever deploys does not choose the clients.
func (r rollout) outcome() Outcome {
	for _, outcome := range []Outcome{LostSomething, NotKnown} {
		if slices.ContainsFunc(r.rows, func(row Row) bool { return row.Outcome == outcome }) {
			return outcome
		}
	}
	return LostNothing
}

func (r rollout) name() string {
	var cases []string
	for _, row := range r.rows {
		cases = append(cases, row.Case)
	}
	if len(cases) > 1 && len(cases) == len(r.res.Rows) {
		return r.res.Name
	}
	return caseName(r.res, ", ", human.List(cases))
}

func caseName(res *Result, separator, name string) string {
	if len(res.Rows) <= 1 && name == onlyCase {
		return res.Name
	}
	return res.Name + separator + name
}

// title is the experiment's, unless all of the rollout's cases have one of their own.
func (r rollout) title() string {
	if slices.ContainsFunc(r.rows, func(row Row) bool { return row.Title != r.rows[0].Title }) {
		return r.res.Title
	}
	return r.rows[0].Title
}

// evidence says what the clients that decide the outcome met, and which others were spared.
func (r rollout) evidence() string {
	if len(r.rows) == 1 {
		return r.rows[0].Why
	}
	var met, spared []string
	var trials []*Trial
	for _, row := range r.rows {
		trials = append(trials, row.Trials...)
		if row.Outcome == LostNothing {
			spared = append(spared, row.Case)
		} else {
			met = append(met, fmt.Sprintf("For a client that %s (%s): %s.", row.Client, row.Case, row.Why))
		}
	}
	if len(met) == 0 {
		return describeKept(trials) + ", with " + human.Plural(len(r.rows), "kind") + " of client"
	}
	if len(spared) > 0 {
		met = append(met, "Other clients lost nothing ("+strings.Join(spared, ", ")+").")
	}
	return strings.Join(met, " ")
}

// clientList explains the cases that differ in the client, and not in the rollout.
func clientList(res *Result) (list report.List) {
	for _, r := range rolloutsOf(res) {
		for _, row := range r.rows {
			if len(r.rows) > 1 {
				text := row.Case + " is a client that " + row.Client
				list.Items = append(list.Items, report.Cell{Text: text, Tone: report.Quiet})
			}
		}
	}
	return list
}
