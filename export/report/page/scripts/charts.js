// One function for each chart.Kind. It turns a chart.Chart, called spec here, into the parts of a Chart.js chart.
"use strict";

// dataset gives a series its look. Later series are drawn over earlier ones.
function dataset(series, index) {
  const style = styles[series.style];
  const colour = theme(style.colour);
  return {
    label: series.name, order: -index, clip: 8,
    data: (series.points ?? []).map(([x, y, ...more]) => ({ x, y, more })),
    pointStyle: style.shape, pointRotation: style.rotation ?? 0,
    pointRadius: style.radius, pointHoverRadius: style.radius + 2,
    borderColor: colour, borderWidth: style.hollow ? 1.5 : 0, backgroundColor: style.hollow ? "transparent" : colour,
  };
}

function axis(title, more) {
  return {
    type: "linear", grid: { tickLength: 4 }, border: { display: false },
    title: { display: !!title, text: title }, ...more, ticks: { maxRotation: 0, padding: 4, ...more.ticks },
  };
}

// Charts of one run share their edges, so that their time axes line up.
const sharedLeftEdge = (scale) => { scale.width = 56; };
const sharedRightEdge = (scale) => { scale.paddingLeft = scale.paddingRight = 0; };

// Round numbers of seconds, minutes, hours and days.
const timeSteps = [
  0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30,
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60),
  ...[1, 2, 6, 12, 24].map((hours) => hours * 3600),
];

function setTimeTicks(scale) {
  const widestLabel = Math.max(-scale.min, scale.max) < 120 ? 64 : 110;
  const least = (scale.max - scale.min) / Math.max((scale.chart.width - 56) / widestLabel, 2);
  const step = timeSteps.find((seconds) => seconds >= least) ?? Math.ceil(least / 86400) * 86400;
  scale.ticks = [];
  const last = scale.max - least / 4; // a label any further right would be cut off
  for (let i = Math.ceil(scale.min / step); i * step <= last; i++) scale.ticks.push({ value: i * step });
}

function timeAxis(spec) {
  return axis(spec.xTitle, {
    min: spec.span[0], max: spec.span[1], offset: false, grid: { offset: false, tickLength: 4 },
    afterBuildTicks: setTimeTicks, afterFit: sharedRightEdge,
    ticks: { autoSkipPadding: 8, callback: (seconds) => offset(spec, seconds) },
  });
}

// latencyAxis is linear, where a doubling is plainest, unless the latencies lie too far apart for that.
function latencyAxis(points) {
  const values = points.map((point) => point.y).filter((ms) => ms > 0);
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), 0);
  if (!(high > low * 20)) {
    return axis("", { beginAtZero: true, grace: "5%", ticks: { maxTicksLimit: 8, callback: latency } });
  }
  const [min, max] = [low / 1.6, high * 2.5];
  const ticks = [];
  for (let power = Math.ceil(Math.log10(min)); 10 ** power <= max; power++) ticks.push({ value: 10 ** power });
  return axis("", {
    type: "logarithmic", min, max, ticks: { callback: latency },
    afterBuildTicks: (scale) => { scale.ticks = ticks.slice(); },
  });
}

// drawRules draws labelled lines across the chart, at values of the axis "x" or "y".
function drawRules({ ctx, scales, chartArea: area }, spec, along) {
  const horizontal = along === "y";
  ctx.save();
  Object.assign(ctx, { strokeStyle: theme("quiet"), font: font(400), textAlign: "left", textBaseline: "alphabetic" });
  for (const rule of spec.rules ?? []) {
    const at = scales[along].getPixelForValue(rule.at);
    const { width } = ctx.measureText(rule.label);
    const [x, y] = horizontal ? [area.left + 4, at - 7] : [at - width / 2, area.top - 6];
    ctx.lineWidth = 1;
    ctx.setLineDash(rule.at === 0 ? [] : [3, 3]);
    ctx.stroke(new Path2D(horizontal ? `M${area.left} ${at}H${area.right}` : `M${at} ${area.top}V${area.bottom}`));
    ctx.fillStyle = faded(theme("card"), 0.85);
    if (width) ctx.fillRect(x - 3, y - 12, width + 6, 16);
    ctx.fillStyle = theme("ink");
    ctx.fillText(rule.label, x, y);
  }
  ctx.restore();
}

const rules = (spec, along) => ({ id: "rules", beforeDatasetsDraw: (chart) => drawRules(chart, spec, along) });

// describeRequest returns a few lines about a point of a chart of requests, and its id if it has one.
function describeRequest(spec, { x, ms, more: [count, label, id, due = x] }) {
  const lines = [spec.labels[label], `due at ${instant(spec, due)}`];
  if (ms > 0) lines.push(`took ${latency(ms)}`);
  if (due !== x) lines.push(`failed at ${instant(spec, x)}`);
  if (count > 1) lines.push(`stands for ${number(count - 1)} more like it`);
  return { lines, id: spec.ids?.[id] };
}

function requests(spec) {
  const datasets = spec.series.map(dataset);
  const points = datasets.flatMap((set) => set.data);
  const y = { ...latencyAxis(points), afterFit: sharedLeftEdge };
  for (const point of points) {
    point.ms = point.y;
    point.y ||= y.min ?? 0; // unsent requests lie on the floor
  }
  // The bulk of a long run recedes, so that what is rare stands out.
  const ok = datasets.find((_, i) => spec.series[i].style === "ok");
  const pale = faded(theme("ok"), 0.16);
  if (ok) ok.pointBackgroundColor = ok.data.map(({ more: [count] }) => (count > 1 ? pale : ok.backgroundColor));
  // Rules go over the ok requests, where they can be read, but never over a failure.
  const levels = {
    id: "levels",
    afterDatasetDraw(chart, { index }) {
      if (datasets[index] === ok) drawRules(chart, spec, "y");
    },
  };
  const tip = ({ raw }) => {
    const { lines, id } = describeRequest(spec, raw);
    return id ? [...lines, "id " + id, "(click, and copy it below)"] : lines;
  };
  const legendText = (set, { min, max }) => {
    const counts = set.data.filter(({ x }) => min <= x && x <= max).map(({ more: [count] }) => count);
    return `${set.label} (${number(sum(counts))})`;
  };
  const legendHeight = innerWidth < 640 ? 16 * datasets.length : 0;
  return {
    datasets, scales: { x: timeAxis(spec), y }, plugins: [lanesPlugin(spec), levels], tip, legendText,
    top: lanesHeight(spec), height: 280 + lanesHeight(spec) + legendHeight,
  };
}

function barFill(style, thin) {
  const colour = theme(style.colour);
  if (!style.hatch) return faded(colour, 0.45);
  if (thin) return colour;
  const tile = Object.assign(document.createElement("canvas"), { width: 8, height: 8 });
  const ctx = tile.getContext("2d");
  ctx.fillStyle = colour;
  ctx.fillRect(0, 0, 8, 8);
  ctx.strokeStyle = theme("card");
  for (const [x1, y1, x2, y2] of style.hatch) ctx.stroke(new Path2D(`M${x1} ${y1}L${x2} ${y2}`));
  return ctx.createPattern(tile, "repeat");
}

// counts stacks bars, the last series lowest. A bar of failures is never too short to see.
function counts(spec) {
  const thin = spec.series[0]?.points.length > 150;
  const bars = (series) => ({
    type: "bar", backgroundColor: barFill(styles[series.style], thin), clip: 0,
    data: series.points.map(([x, count]) => ({ x, y: count || null })),
    barThickness: "flex", barPercentage: thin ? 1 : 0.9, categoryPercentage: 1,
    minBarLength: series.style === "ok" ? 0 : 6,
  });
  const line = (series, index) => ({
    ...dataset(series, index), type: "line", stepped: "middle", pointRadius: 0, borderWidth: 2, stack: "line", clip: 2,
  });
  const datasets = spec.series.map((series, index) => ({
    ...(series.line ? line : bars)(series, index), label: series.name, order: -index,
  }));
  // The scale is the whole run's. Chart.js would fit it to the bars whose middle is in view, which may be none.
  const stacks = Map.groupBy(datasets.flatMap((set) => set.data.map((at) => ({ ...at, type: set.type }))),
    ({ x, type }) => type + x);
  const suggestedMax = Math.max(...[...stacks.values()].map((stack) => sum(stack.map(({ y }) => y))));
  const y = axis("", {
    stacked: true, beginAtZero: true, suggestedMax, afterFit: sharedLeftEdge,
    ticks: { maxTicksLimit: 4, callback: number },
  });
  const tip = ({ dataset, raw }) =>
    `${dataset.label}: ${number(raw.y)}${spec.unit ?? ""} around ${offset(spec, raw.x)}`;
  return {
    datasets, scales: { x: { ...timeAxis(spec), stacked: true }, y }, plugins: [lanesPlugin(spec)], tip, boxes: true,
    top: lanesHeight(spec), height: 170 + lanesHeight(spec),
  };
}

function percentiles(spec) {
  const name = (nines) => "p" + +(100 - 100 / 10 ** nines).toFixed(Math.max(0, Math.ceil(nines) - 1));
  const datasets = spec.series.map((series, index) => ({
    ...dataset(series, index), showLine: true, pointRadius: 0, pointStyle: "line",
    borderWidth: 2, borderDash: styles[series.style].dash ?? [],
  }));
  const points = datasets.flatMap((set) => set.data);
  const last = Math.max(1, ...points.map((point) => point.x));
  const median = Math.log10(2);
  const ticks = [0, median, 1, 2, 3, 4, 5, 6, 7, 8].filter((nines) => nines <= last && (nines > 0 || last < 2.5));
  const x = axis("", {
    min: 0, max: last, ticks: { autoSkipPadding: 6, callback: name },
    afterBuildTicks: (scale) => { scale.ticks = ticks.map((value) => ({ value })); },
  });
  // A rule here marks a doubling, which a log scale would flatten.
  const y = spec.rules ? { ...latencyAxis([]), suggestedMax: spec.rules[0].at * 1.1 } : latencyAxis(points);
  const tip = ({ dataset, raw }) => `${dataset.label}: ${name(raw.x)} is ${latency(raw.y)}`;
  return { datasets, scales: { x, y }, plugins: [rules(spec, "y")], tip, legend: datasets.length > 1 };
}

// ranges gives each label a row, with a mark for a value and a line for its range.
function ranges(spec) {
  const value = (v) => (spec.signed ? signed(v, number(Math.abs(v))) : number(v)) + (spec.unit ?? "");
  const bounded = (v) => Math.abs(v) < Number.MAX_VALUE;
  const datasets = spec.series.map(dataset);
  const marks = datasets.flatMap((set) => set.data.flatMap((point) => [point.x, ...point.more]));
  const ends = [0, ...(spec.rules ?? []).map((rule) => rule.at), ...marks].filter(bounded);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const slack = (high - low || 10) * 0.08;
  const x = axis(spec.xTitle, {
    min: low < 0 || spec.signed ? low - slack : 0, max: high + slack,
    ticks: { maxTicksLimit: 7, includeBounds: false, callback: value },
  });
  const y = axis("", {
    min: -0.5, max: spec.labels.length - 0.5, reverse: true, grid: { tickLength: 0 },
    afterBuildTicks: (scale) => { scale.ticks = spec.labels.map((_, value) => ({ value })); },
    ticks: { autoSkip: false, padding: 10, color: theme("ink"), callback: (row) => spec.labels[row].split("\n") },
  });
  const whiskers = {
    id: "whiskers",
    beforeDatasetDraw({ ctx, scales }, { index }) {
      ctx.save();
      ctx.fillStyle = faded(datasets[index].borderColor, 0.45);
      for (const { y: row, more: [from, to] } of datasets[index].data) {
        const left = scales.x.getPixelForValue(Math.max(from, x.min));
        const right = scales.x.getPixelForValue(Math.min(to, x.max));
        ctx.fillRect(left, scales.y.getPixelForValue(row) - 2, right - left, 4);
      }
      ctx.restore();
    },
  };
  const bound = (v) => (bounded(v) ? value(v) : "any");
  const tip = ({ dataset, raw }) => `${dataset.label}: ${value(raw.x)} (${raw.more.map(bound).join(" to ")})`;
  const rowHeight = spec.labels.some((label) => label.includes("\n")) ? 36 : 28;
  return {
    datasets, scales: { x, y }, plugins: [rules(spec, "x"), whiskers], tip,
    top: 20, height: 110 + rowHeight * spec.labels.length,
  };
}

const chartKinds = { requests, counts, percentiles, ranges };
