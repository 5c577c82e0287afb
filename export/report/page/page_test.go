package page_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
)

// explore uses the page as a reader would, and notes what it shows after each step.
const explore = `
	const { chart, spec } = figures[0];
	const seen = [];
	const note = (step) => {
		const axes = figures.slice(0, 2).map((figure) => figure.chart.scales.x);
		const views = axes.map((x) => x.min.toFixed(1) + ".." + x.max.toFixed(1));
		seen.push([step, ...views, chart.legend.legendItems[1].text].join(" "));
	};
	const mouse = (type, x, y, more) => {
		const box = chart.canvas.getBoundingClientRect();
		const at = { clientX: box.left + x, clientY: box.top + y, bubbles: true, ...more };
		chart.canvas.dispatchEvent(new (type === "wheel" ? WheelEvent : MouseEvent)(type, at));
	};
	const pixel = (seconds) => chart.scales.x.getPixelForValue(seconds);
	const middle = chart.chartArea.top + 50;

	// However narrow the chart is, the labels add up to every failure and do not overlap.
	const outages = spec.lanes.find((lane) => lane.plural === "outages");
	const widthOf = (text) => 7 * text.length;
	for (let width = 200; width < 4000; width += 37) {
		const bars = outages.bars.map((bar) => ({ ...bar, left: (bar.from + 20) / 60 * width }));
		const labels = placeLabels(outages, bars, { left: 0, right: width }, widthOf);
		const failed = sum(labels.map(({ text }) => +text.match(/(\d+) failed/)[1]));
		const clash = labels.some(({ left, text }, i) => left + widthOf(text) > (labels[i + 1]?.left ?? width));
		if (failed !== 32 || clash) seen.push("at " + width + ": " + labels.map(({ text }) => text));
	}

	const mark = chart.getDatasetMeta(1).data[0];
	pick(figures[0], mark);
	seen.push(document.querySelector(".picked .id").textContent);

	mouse("mousedown", pixel(-1), middle);
	mouse("mouseup", pixel(3), middle);
	const below = figures[1].chart.scales.x;
	seen.push("drag " + Math.round(below.min) + ".." + Math.round(below.max));
	mouse("wheel", pixel(1), middle, { deltaY: -100 });
	seen.push("wheel " + (figures[1].chart.scales.x.max < 2.8));
	document.querySelector("td button.zoom").click();
	note("finding");
	document.querySelector(".tools button:last-child").click();
	note("whole");
	return seen.join("\n");
`

func TestTheChartZoomsCountsAndNames(t *testing.T) {
	t.Parallel()
	run := reporttest.EightOutages()
	var out bytes.Buffer
	if err := page.Write(&out, report.Run(run.Analyze(t))); err != nil {
		t.Fatal(err)
	}
	want := strings.Join([]string{
		run.Records[400].ID,
		"drag -1..3",
		"wheel true",
		"finding -1.0..1.3 -1.0..1.3 http 502 (4)",
		"whole -20.0..40.0 -20.0..40.0 http 502 (32)",
	}, "\n")
	if got := reporttest.Act(t, out.Bytes(), explore); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
