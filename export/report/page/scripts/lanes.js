// The lanes above a time chart: bars for stretches of time, each under its label.
"use strict";

const laneHeight = 24;
const barHeight = 7;
const labelGap = 10;
// With more steps than this in view, lines down through the chart would hide the requests.
const maxStepLines = 30;

// barsInView returns the bars of a lane that can be seen, with their edges in pixels.
function barsInView({ scales: { x }, chartArea: area }, lane) {
  return lane.bars.filter((bar) => bar.to >= x.min && bar.from <= x.max).map((bar) => {
    const left = Math.max(x.getPixelForValue(bar.from), area.left);
    const right = Math.max(Math.min(x.getPixelForValue(bar.to), area.right), left + 2);
    return { ...bar, left, right };
  }).sort((a, b) => a.left - b.left);
}

// labelsOf returns what may be written over one bar or several, the longest first.
function labelsOf(lane, bars) {
  if (bars.length === 1 || !lane.plural) return bars[0].labels;
  const many = `${number(bars.length)} ${lane.plural}`;
  if (lane.unit) return [`${many}, ${number(sum(bars.map((bar) => bar.count)))} ${lane.unit}`];
  const quotes = bars[0].text ? bars[0].labels : [];
  return [...quotes.map((quote) => `${quote} (and ${number(bars.length - 1)} more)`), many];
}

// placeLabels gives each bar a label. Bars that lie too close for that share one, which adds up their counts.
function placeLabels(lane, bars, area, widthOf) {
  const placed = [];
  let group = [];
  const fitting = (from, to) => labelsOf(lane, group).find((text) => widthOf(text) <= to - from);
  for (const [i, bar] of bars.slice(0, -1).entries()) {
    group.push(bar);
    const text = fitting(group[0].left, bars[i + 1].left - labelGap);
    if (text) {
      placed.push({ text, left: group[0].left, bars: group });
      group = [];
    }
  }
  // The last label moves left until it fits, and takes in those that are in its way.
  group.push(bars.at(-1));
  const free = () => (placed.length ? placed.at(-1).left + widthOf(placed.at(-1).text) + labelGap : area.left);
  while (placed.length && !fitting(free(), area.right)) group.unshift(...placed.pop().bars);
  const text = fitting(free(), area.right) ?? labelsOf(lane, group).at(-1);
  return [...placed, { text, left: Math.min(group[0].left, area.right - widthOf(text)), bars: group }];
}

function drawLane(chart, lane, top) {
  const { ctx, chartArea: area } = chart;
  const bars = barsInView(chart, lane);
  if (!bars.length) return;
  const colour = theme(lane.colour);
  const barTop = top + laneHeight - barHeight - 2;
  Object.assign(ctx, { font: font(600), textAlign: "left", textBaseline: "alphabetic", fillStyle: colour });
  for (const bar of bars) ctx.fillRect(bar.left, barTop, bar.right - bar.left, barHeight);
  for (const label of placeLabels(lane, bars, area, (text) => ctx.measureText(text).width)) {
    ctx.fillText(label.text, label.left, barTop - 4);
    if (lane.plural) { // a thin line joins the bars that the label counts
      const left = label.bars[0].left;
      ctx.fillRect(left, barTop, label.bars.at(-1).left - left, 1);
    }
  }
}

// drawBehind carries a lane's bars down through the chart.
function drawBehind(chart, lane) {
  const { ctx, chartArea: area, scales: { x } } = chart;
  const bars = barsInView(chart, lane);
  if (lane.behind === "shade") {
    const shape = new Path2D(); // one shape, so that overlaps are no darker
    for (const bar of bars) shape.rect(bar.left, area.top, bar.right - bar.left, area.height);
    ctx.fillStyle = faded(theme(lane.colour), 0.1);
    ctx.fill(shape);
  } else if (lane.behind === "edges" && bars.length <= maxStepLines) {
    for (const bar of bars) {
      ctx.fillStyle = faded(theme(lane.colour), bar.from === bar.to ? 0.15 : 0.7);
      for (const edge of [bar.from, bar.to].filter((at) => x.min <= at && at <= x.max)) {
        ctx.fillRect(x.getPixelForValue(edge), area.top, 1, area.height);
      }
    }
  }
}

const lanesHeight = (spec) => spec.lanes.length * laneHeight + 8;
const laneTop = (chart, spec, i) => chart.chartArea.top - (spec.lanes.length - i) * laneHeight;

function lanesPlugin(spec) {
  return {
    id: "lanes",
    beforeDatasetsDraw(chart) {
      chart.ctx.save();
      spec.lanes.forEach((lane, i) => {
        drawBehind(chart, lane);
        drawLane(chart, lane, laneTop(chart, spec, i));
      });
      chart.ctx.restore();
    },
  };
}

// barsAt returns the bars at a point of the canvas, or within a finger's reach of it.
function barsAt(chart, spec, { x, y }, reach) {
  const lane = spec.lanes[Math.floor((y - laneTop(chart, spec, 0)) / laneHeight)];
  return lane ? barsInView(chart, lane).filter((bar) => bar.left - reach <= x && x <= bar.right + reach) : [];
}
