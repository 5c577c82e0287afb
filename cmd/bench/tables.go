//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/loadcheck/loadcheck/internal/text/human"
)

// rounds holds one tool's samples, one from each round.
type rounds []sample

func (r rounds) figures(figure func(sample) float64) (all stats.Float64Data) {
	for _, s := range r {
		all = append(all, figure(s))
	}
	return all
}

func (r rounds) median(figure func(sample) float64) float64 {
	median, _ := r.figures(figure).Median()
	return median
}

// cell gives a figure's median.
func (r rounds) cell(figure func(sample) float64) string { return human.Number(r.median(figure)) }

// ratio gives the median and the range of a figure divided by base's, round by round.
func (r rounds) ratio(base rounds, figure func(sample) float64) string {
	ratios := r.figures(figure)
	for round := range ratios {
		ratios[round] /= figure(base[round])
	}
	median, _ := ratios.Median()
	low, _ := ratios.Min()
	high, _ := ratios.Max()
	return fmt.Sprintf("%.2f (%.2f–%.2f)", median, low, high)
}

func table(title string, columns ...string) {
	fmt.Printf("\n%s\n\n", title)
	row(columns...)
	fmt.Println("|" + strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// compare measures the tools in turns, and prints what each costs against the first.
func (b *bench) compare(title string, tools ...tool) ([]rounds, error) {
	results, err := b.interleave(tools...)
	if err != nil {
		return nil, err
	}
	printCosts(title, tools, results)
	return results, nil
}

func printCosts(title string, tools []tool, results []rounds) {
	table(title, "", "requests a second", "unsent", "CPU µs each", "CPU against "+tools[0].name, "peak MiB")
	for i, own := range results {
		unsent := ""
		if tools[i].ours {
			unsent = own.cell(sample.unsent)
		}
		row(tools[i].name, own.cell(sample.rate), unsent, own.cell(sample.cpuEach),
			own.ratio(results[0], sample.cpuEach), own.cell(sample.peakMiB))
	}
}
