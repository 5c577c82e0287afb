package page_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/loadcheck/loadcheck/export/report"
	"github.com/loadcheck/loadcheck/export/report/page"
	"github.com/loadcheck/loadcheck/internal/testkit/browser"
	"github.com/loadcheck/loadcheck/internal/testkit/reporttest"
	"github.com/loadcheck/loadcheck/validate/verdict/result"
)

// hands is what a reader has.
const hands = `
	const { chart, spec } = figures[0];
	const seen = [];
	const frames = async () => {
		for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
	};
	const note = (step) => {
		const axes = figures.slice(0, 2).map((figure) => figure.chart.scales.x);
		const views = axes.map((x) => x.min.toFixed(1) + ".." + x.max.toFixed(1));
		seen.push([step, ...views, chart.legend.legendItems[1].text].join(" "));
	};
	// mouse returns whether the browser may go on to do what it does by default.
	const mouse = (type, x, y, more) => {
		const box = chart.canvas.getBoundingClientRect();
		const at = { clientX: box.left + x, clientY: box.top + y, bubbles: true, cancelable: true, ...more };
		const Kind = type === "wheel" ? WheelEvent : type.startsWith("pointer") ? PointerEvent : MouseEvent;
		return chart.canvas.dispatchEvent(new Kind(type, at));
	};
	const finger = (type, x, y) => mouse(type, x, y, { pointerType: "touch", pointerId: 7 });
	const tap = async ({ x, y }) => {
		["pointerdown", "pointerup", "click"].forEach((type) => finger(type, x, y));
		await frames();
	};
	const pixel = (seconds) => chart.scales.x.getPixelForValue(seconds);
	const middle = chart.chartArea.top + 50;
`

// explore uses the page as a reader would, and notes what it shows after each step.
const explore = hands + `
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
	seen.push("the wheel scrolls " + mouse("wheel", pixel(1), middle, { deltaY: -100 }));
	mouse("wheel", pixel(1), middle, { deltaY: -100, ctrlKey: true });
	seen.push("with Ctrl it zooms " + (figures[1].chart.scales.x.max < 2.8));
	document.querySelector("td button.zoom").click();
	note("finding");
	document.querySelector(".tools button:last-child").click();
	note("whole");

	// The middle of no bar is in view.
	views[0].show([0.1, 0.4]);
	const counts = figures[1].chart;
	const bars = [0, 1].map((series) => counts.getDatasetMeta(series).data[20]);
	seen.push("bars " + bars.map((bar) => Math.round(20 * bar.height / counts.chartArea.height)));
	return seen;
`

const findRetries = hands + `
	document.querySelector(".story button.zoom").click();
	seen.push(chart.legend.legendItems.find(({ text }) => text.startsWith("suspected")).text);
	pick(figures[0], chart.getDatasetMeta(chart.data.datasets.length - 1).data[0]);
	const ids = [...document.querySelectorAll(".picked .id")].map((id) => id.textContent);
	seen.push("listed once " + (ids.length > 0 && new Set(ids).size === ids.length));
	return seen;
`

const byPhone = hands + `
	views[0].show([-1, 3]);
	finger("pointerdown", 200, middle);
	[180, 160].forEach((x) => finger("pointermove", x, middle));
	finger("pointerup", 160, middle);
	await frames();
	seen.push("slid " + (chart.scales.x.min > -1));

	let tooltips = 0;
	chart.tooltip.drawBackground = () => tooltips++;
	await tap(chart.getDatasetMeta(1).data[0]);
	seen.push(document.querySelector(".picked .id")?.textContent, "tooltips " + tooltips);
	await tap(chart.getDatasetMeta(0).data[430]);
	seen.push(document.querySelector(".picked").textContent.split(" · ")[0]);

	for (const details of document.querySelectorAll("details")) details.open = true;
	const heights = [...document.querySelectorAll("button")].map((button) => button.offsetHeight);
	seen.push("buttons " + Math.min(...heights), "too wide " + (document.body.scrollWidth > innerWidth));

	// At no width does a flag's name break.
	const broken = new Set();
	const texts = document.createTreeWalker(document.querySelector("header"), NodeFilter.SHOW_TEXT);
	const flags = [];
	for (let text; (text = texts.nextNode());) {
		for (const { 0: name, index } of text.data.matchAll(/--[a-z-]+/g)) {
			flags.push(new Range());
			flags.at(-1).setStart(text, index);
			flags.at(-1).setEnd(text, index + name.length);
		}
	}
	for (let width = 280; width < 375; width += 5) {
		document.querySelector("header").style.width = width + "px";
		flags.filter((flag) => flag.getClientRects().length > 1).forEach((flag) => broken.add(flag));
	}
	seen.push("flags " + (flags.length > 0) + ", broken " + broken.size);
	return seen;
`

func write(t *testing.T, s *result.Summary, plot *report.Plot) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := page.Write(&out, report.Run(s, plot)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestTheChartZoomsCountsAndNames(t *testing.T) {
	t.Parallel()
	run := reporttest.EightOutages()
	s, plot := run.Analyze(t)
	s.Next = strings.Repeat("Give --expect-version, or --backend-log. ", 5)
	outages := write(t, s, plot)
	s, plot = reporttest.HiddenRetry().Analyze(t)
	s.Retries.ExecutedTwice, s.Retries.ExecutedTwiceIDs = s.Retries.Suspected, s.Retries.SuspectedIDs
	retries := write(t, s, plot)

	want := [][]string{{
		run.Records[400].ID,
		"drag -1..3",
		"the wheel scrolls true",
		"with Ctrl it zooms true",
		"finding -1.0..1.3 -1.0..1.3 http 502 (4)",
		"whole -20.0..40.0 -20.0..40.0 http 502 (32)",
		"bars 16,4",
	}, {
		fmt.Sprintf("suspected retry (%d)", *s.Retries.Suspected),
		"listed once true",
	}, {
		"slid true",
		run.Records[400].ID,
		"tooltips 0",
		"fast: ok",
		"buttons 36",
		"too wide false",
		"flags true, broken 0",
	}}
	browser.Each(t, func(t *testing.T, b browser.Browser) {
		assert.DeepEqual(t, want, reporttest.Act(t, b,
			reporttest.Visit{Page: outages, Width: reporttest.Laptop, Script: explore},
			reporttest.Visit{Page: retries, Width: reporttest.Laptop, Script: findRetries},
			reporttest.Visit{Page: outages, Width: reporttest.Phone, Script: byPhone},
		))
	})
}
