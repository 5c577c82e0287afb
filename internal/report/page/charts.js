// Draws each <figure> from the JSON in it, which is a Chart of chart.go. Text
// from that JSON only ever reaches a canvas.
"use strict";

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim();
const faded = (colour, alpha) => Chart.helpers.color(colour).alpha(alpha).rgbString();
const font = (weight) => `${weight} 12px ${Chart.defaults.font.family}`;
const digits = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });
const number = (v) => digits.format(Math.abs(v) >= 999.5 ? Math.round(v) : +v.toPrecision(3));
const signed = (v, text) => (v > 0 ? "+" : v < 0 ? "−" : "") + text;

function latency(ms) {
  if (ms === 0) return "0";
  if (ms < 0.9995) return number(ms * 1000) + " µs";
  return ms < 999.5 ? number(ms) + " ms" : number(ms / 1000) + " s";
}

function seconds(spec, s) {
  const text = +Math.abs(s).toFixed(2) + " s";
  return spec.signed || s < 0 ? signed(s, text) : text;
}

const styles = {
  ok: { colour: "ok", shape: "circle", radius: 2.2 },
  http: { colour: "http", shape: "triangle", radius: 4.5, hatch: [[0, 8, 8, 0]] },
  http2: { colour: "http", shape: "triangle", radius: 4.5, rotation: 180, hollow: true },
  transport: { colour: "transport", shape: "crossRot", radius: 5.5, hollow: true, hatch: [[0, 8, 8, 0], [0, 0, 8, 8]] },
  transport2: { colour: "transport", shape: "cross", radius: 5.5, hollow: true },
  invalid: { colour: "invalid", shape: "rect", radius: 4.5, hatch: [[0, 4, 8, 4]] },
  invalid2: { colour: "invalid", shape: "rect", radius: 4.5, hollow: true },
  unsent: { colour: "unsent", shape: "line", radius: 5, rotation: 90, hollow: true, hatch: [[4, 0, 4, 8]] },
  unsent2: { colour: "unsent", shape: "star", radius: 5, hollow: true },
  suspected: { colour: "retry", shape: "rectRot", radius: 5.5, hollow: true },
  retried: { colour: "deploy", shape: "circle", radius: 3.5, hollow: true },
  primary: { colour: "ok", shape: "circle", radius: 5 },
  secondary: { colour: "unsent", shape: "rectRot", radius: 6, hollow: true, dash: [6, 4] },
  worse: { colour: "http", shape: "triangle", radius: 7 },
  better: { colour: "good", shape: "rect", radius: 6 },
};

// dataset gives a series its look. Later series are drawn over earlier ones.
function dataset(series, index) {
  const style = styles[series.style], colour = theme(style.colour);
  return {
    label: series.name, order: -index, clip: 7,
    data: (series.points ?? []).map(([x, y, ...more]) => ({ x, y, more })),
    pointStyle: style.shape, pointRadius: style.radius, pointHoverRadius: style.radius + 2, pointRotation: style.rotation ?? 0,
    borderColor: colour, borderWidth: style.hollow ? 1.5 : 0, backgroundColor: style.hollow ? "transparent" : colour,
  };
}

function axis(title, more) {
  return {
    type: "linear", grid: { tickLength: 4 }, border: { display: false },
    title: { display: !!title, text: title }, ...more, ticks: { maxRotation: 0, padding: 4, ...more.ticks },
  };
}

// Charts of one run share a left edge, so that their time axes line up.
const sharedEdge = (scale) => { scale.width = 56; };

function timeAxis(spec) {
  return axis(spec.xTitle, {
    min: spec.span[0], max: spec.span[1], offset: false, grid: { offset: false, tickLength: 4 },
    ticks: { includeBounds: false, maxTicksLimit: 13, autoSkipPadding: 16, callback: (s) => seconds(spec, s) },
  });
}

// latencyAxis is linear, where a doubling is plainest, unless the latencies
// lie too far apart for that.
function latencyAxis(values) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity), high = values.reduce((a, b) => Math.max(a, b), 0);
  if (!(high > low * 20)) return axis("", { beginAtZero: true, grace: "5%", ticks: { maxTicksLimit: 8, callback: latency } });
  const ticks = [];
  for (let power = Math.ceil(Math.log10(low / 1.6)); 10 ** power <= high * 2.5; power++) ticks.push({ value: 10 ** power });
  return axis("", {
    type: "logarithmic", min: low / 1.6, max: high * 2.5, ticks: { callback: latency },
    afterBuildTicks: (scale) => { scale.ticks = ticks.slice(); },
  });
}

const laneHeight = 21;
const bandColours = { deploy: "deploy", version: "version", outage: "bad", stall: "warn", retry: "warn", restart: "ink" };

// bands marks the deploy's edges. If labelled, it also shades trouble and draws
// every band in lanes above the chart.
function bands(spec, labelled) {
  const all = spec.bands ?? [], lanes = labelled ? [...new Set(all.map((band) => band.lane))] : [];
  const place = ({ scales: { x }, chartArea: area }) => all.filter((band) => band.to >= x.min && band.from <= x.max).map((band) => {
    const left = Math.max(x.getPixelForValue(band.from), area.left);
    const right = Math.max(Math.min(x.getPixelForValue(band.to), area.right), left + 2);
    return { ...band, left, right, colour: theme(bandColours[band.kind]) };
  }).sort((a, b) => a.left - b.left);
  return {
    id: "bands", height: lanes.length * laneHeight + 8,
    beforeDatasetsDraw(chart) {
      const { ctx, chartArea: area } = chart, placed = place(chart);
      ctx.save();
      for (const band of placed) {
        if (band.kind === "deploy") {
          ctx.fillStyle = faded(band.colour, 0.7);
          for (const edge of [band.left, band.right - 1]) ctx.fillRect(edge, area.top, 1, area.height);
        } else if (labelled && (band.kind === "outage" || band.kind === "stall")) {
          ctx.fillStyle = faded(band.colour, 0.1);
          ctx.fillRect(band.left, area.top, band.right - band.left, area.height);
        }
      }
      lanes.forEach((lane, i) => drawLane(chart, placed.filter((band) => band.lane === lane), area.top - (lanes.length - i) * laneHeight));
      ctx.restore();
    },
  };
}

// drawLane writes the longest label that fits in each bar, or else beside it.
function drawLane({ ctx, chartArea: area }, lane, top) {
  ctx.font = font(600);
  ctx.textBaseline = "middle";
  let free = area.left;
  lane.forEach((band, i) => {
    const solid = band.kind !== "version";
    ctx.fillStyle = solid ? band.colour : faded(band.colour, 0.18);
    ctx.fillRect(band.left, top, band.right - band.left, laneHeight - 3);
    const places = band.labels.flatMap((label) => {
      const width = ctx.measureText(label).width + 10;
      return [
        { label, width, left: band.left, room: band.right - band.left, inside: true },
        { label, width, left: band.right, room: (lane[i + 1]?.left ?? area.right) - band.right },
        { label, width, left: band.left - width, room: band.left - free },
      ];
    });
    const place = places.find(({ width, room }) => width <= room);
    if (place) {
      ctx.fillStyle = place.inside && solid ? theme("card") : band.colour;
      ctx.fillText(place.label, place.left + 5, top + laneHeight / 2 - 1);
    }
    free = Math.max(free, band.right, place ? place.left + place.width : 0);
  });
}

// drawRules draws labelled lines across the chart, at values of one axis.
function drawRules({ ctx, scales, chartArea: area }, spec, along) {
  const level = along === "y";
  ctx.save();
  Object.assign(ctx, { strokeStyle: theme("quiet"), lineWidth: 1, font: font(400), textAlign: "left", textBaseline: "alphabetic" });
  for (const rule of spec.rules ?? []) {
    const at = scales[along].getPixelForValue(rule.at), { width } = ctx.measureText(rule.label);
    const [x, y] = level ? [area.left + 4, at - 7] : [at - width / 2, area.top - 6];
    ctx.setLineDash(rule.at === 0 ? [] : [3, 3]);
    ctx.stroke(new Path2D(level ? `M${area.left} ${at}H${area.right}` : `M${at} ${area.top}V${area.bottom}`));
    ctx.fillStyle = faded(theme("card"), 0.85);
    if (width) ctx.fillRect(x - 3, y - 12, width + 6, 16);
    ctx.fillStyle = theme("ink");
    ctx.fillText(rule.label, x, y);
  }
  ctx.restore();
}

const rules = (spec, along) => ({ id: "rules", beforeDatasetsDraw: (chart) => drawRules(chart, spec, along) });

function requests(spec) {
  const datasets = spec.series.map(dataset), lanes = bands(spec, true);
  const points = datasets.flatMap((set) => set.data);
  // The bulk of a long run recedes, so that what is rare stands out.
  const ok = datasets.find((_, i) => spec.series[i].style === "ok"), pale = faded(theme("ok"), 0.16);
  if (ok) ok.pointBackgroundColor = ok.data.map(({ more: [count] }) => (count > 1 ? pale : ok.backgroundColor));
  const y = { ...latencyAxis(points.map((p) => p.y).filter((ms) => ms > 0)), afterFit: sharedEdge };
  for (const point of points) {
    point.timed = point.y > 0;
    point.y ||= y.min ?? 0; // unsent requests lie on the floor
  }
  const tip = ({ raw: { x, y, timed, more: [count, label] } }) => [
    spec.labels[label], `due at ${seconds(spec, x)}` + (timed ? `, took ${latency(y)}` : ""),
    ...(count > 1 ? [`and ${number(count - 1)} more like it`] : []),
  ];
  // Over the ok requests, where they can be read, but never over a failure.
  const levels = { id: "levels", afterDatasetDraw(chart, { index }) { if (datasets[index] === ok) drawRules(chart, spec, "y"); } };
  const height = (spec.xTitle ? 280 : 330) + lanes.height + (innerWidth < 640 ? 16 * datasets.length : 0);
  return { datasets, scales: { x: timeAxis(spec), y }, top: lanes.height, plugins: [lanes, levels], tip, height };
}

function barFill(style, thin) {
  const colour = theme(style.colour);
  if (!style.hatch) return faded(colour, 0.45);
  if (thin) return colour;
  const tile = Object.assign(document.createElement("canvas"), { width: 8, height: 8 }), ctx = tile.getContext("2d");
  ctx.fillStyle = colour;
  ctx.fillRect(0, 0, 8, 8);
  ctx.strokeStyle = theme("card");
  for (const [x1, y1, x2, y2] of style.hatch) ctx.stroke(new Path2D(`M${x1} ${y1}L${x2} ${y2}`));
  return ctx.createPattern(tile, "repeat");
}

// outcomes stacks bars, failures lowest. A bar that is not empty is never too
// short to see.
function outcomes(spec) {
  const thin = spec.series[0]?.points.length > 150;
  const datasets = spec.series.map((series, index) => ({
    type: "bar", label: series.name, order: -index, backgroundColor: barFill(styles[series.style], thin),
    data: series.points.map(([x, rate]) => ({ x, y: rate || null })),
    barPercentage: thin ? 1 : 0.9, categoryPercentage: 1, minBarLength: series.style === "ok" ? 0 : 6,
  }));
  const y = axis("", { stacked: true, afterFit: sharedEdge, ticks: { maxTicksLimit: 4, callback: number } });
  const tip = ({ dataset, raw }) => `${dataset.label}: ${number(raw.y)} a second around ${seconds(spec, raw.x)}`;
  return { datasets, scales: { x: { ...timeAxis(spec), stacked: true }, y }, plugins: [bands(spec, false)], tip, boxes: true };
}

function percentiles(spec) {
  const name = (nines) => "p" + +(100 - 100 / 10 ** nines).toFixed(Math.max(0, Math.ceil(nines) - 1));
  const datasets = spec.series.map((series, index) => ({
    ...dataset(series, index), showLine: true, pointRadius: 0, borderWidth: 2, borderDash: styles[series.style].dash ?? [], pointStyle: "line",
  }));
  const points = datasets.flatMap((set) => set.data), last = Math.max(1, ...points.map((p) => p.x));
  const ticks = [0, Math.log10(2), 1, 2, 3, 4, 5, 6, 7, 8].filter((nines) => nines <= last && (nines > 0 || last < 2.5));
  const x = axis("", {
    min: 0, max: last, ticks: { autoSkipPadding: 6, callback: name },
    afterBuildTicks: (scale) => { scale.ticks = ticks.map((value) => ({ value })); },
  });
  // A rule here marks a doubling, which a log scale would flatten.
  const y = spec.rules ? { ...latencyAxis([]), suggestedMax: spec.rules[0].at * 1.1 } : latencyAxis(points.map((p) => p.y).filter((ms) => ms > 0));
  const tip = ({ dataset, raw }) => `${dataset.label}: ${name(raw.x)} is ${latency(raw.y)}`;
  return { datasets, scales: { x, y }, plugins: [rules(spec, "y")], tip, legend: datasets.length > 1 };
}

// ranges gives each label a row, with a mark for a value and a line for its range.
function ranges(spec) {
  const value = (v) => (spec.signed ? signed(v, number(Math.abs(v))) : number(v)) + (spec.unit ?? "");
  const datasets = spec.series.map(dataset), bounded = (v) => Math.abs(v) < Number.MAX_VALUE;
  const ends = [0, ...(spec.rules ?? []).map((rule) => rule.at), ...datasets.flatMap((set) => set.data.flatMap((p) => [p.x, ...p.more]))].filter(bounded);
  const low = Math.min(...ends), high = Math.max(...ends), slack = (high - low || 10) * 0.08;
  const x = axis(spec.xTitle, {
    min: low < 0 || spec.signed ? low - slack : 0, max: high + slack, ticks: { maxTicksLimit: 7, includeBounds: false, callback: value },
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
        const left = scales.x.getPixelForValue(Math.max(from, x.min)), right = scales.x.getPixelForValue(Math.min(to, x.max));
        ctx.fillRect(left, scales.y.getPixelForValue(row) - 2, right - left, 4);
      }
      ctx.restore();
    },
  };
  const tip = ({ dataset, raw }) => `${dataset.label}: ${value(raw.x)} (${raw.more.map((v) => (bounded(v) ? value(v) : "any")).join(" to ")})`;
  const rowHeight = spec.labels.some((label) => label.includes("\n")) ? 36 : 28;
  return { datasets, scales: { x, y }, top: 20, plugins: [rules(spec, "x"), whiskers], tip, height: 110 + rowHeight * spec.labels.length };
}

function draw(figure, spec) {
  spec.series ??= [];
  spec.labels ??= [];
  const parts = { requests, outcomes, percentiles, ranges }[spec.kind](spec);
  if (parts.height) figure.querySelector(".frame").style.height = parts.height + "px";
  const labels = { usePointStyle: !parts.boxes, boxWidth: 14, boxHeight: parts.boxes ? 12 : 8, padding: 12, sort: (a, b) => a.datasetIndex - b.datasetIndex };
  labels.generateLabels = (chart) => Chart.defaults.plugins.legend.labels.generateLabels(chart)
    .map((item) => ({ ...item, fillStyle: parts.datasets[item.datasetIndex].backgroundColor }));
  const chart = new Chart(figure.querySelector("canvas"), {
    type: "scatter", data: { datasets: parts.datasets }, plugins: parts.plugins,
    options: {
      animation: false, maintainAspectRatio: false, scales: parts.scales,
      layout: { autoPadding: false, padding: { top: parts.top ?? 10, right: 8 } },
      interaction: { mode: "nearest", intersect: false },
      plugins: {
        legend: { display: parts.legend ?? true, position: "bottom", align: "start", labels },
        tooltip: { displayColors: false, filter: (_, i) => i < 3, callbacks: { title: () => "", label: parts.tip } },
      },
    },
  });
  figure.dataset.drawn = chart.data.datasets.reduce((sum, _, i) => sum + chart.getDatasetMeta(i).data.length, 0);
  return chart;
}

const figures = [...document.querySelectorAll("figure")].map((figure) => ({ figure, spec: JSON.parse(figure.querySelector("script").textContent) }));

function drawAll() {
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.defaults.color = theme("quiet");
  Chart.defaults.borderColor = theme("line");
  for (const { figure } of figures) figure.hidden = false; // first, so that each is drawn at its final width
  for (const entry of figures) {
    entry.chart?.destroy();
    entry.chart = draw(entry.figure, entry.spec);
  }
}

// offerZoom adds a button that swaps every time axis between the whole run and its focus.
function offerZoom({ figure, spec }) {
  const button = figure.querySelector("figcaption").appendChild(document.createElement("button"));
  const views = [{ span: spec.span, offer: "Zoom in on the change" }, { span: spec.focus, offer: "Show the whole run" }];
  button.textContent = views[0].offer;
  button.addEventListener("click", () => {
    views.reverse();
    button.textContent = views[0].offer;
    for (const entry of figures.filter((entry) => entry.spec.span)) entry.spec.span = views[0].span;
    drawAll();
  });
}

figures.filter((entry) => entry.spec.focus).forEach(offerZoom);
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
document.getElementById("no-charts").remove();
