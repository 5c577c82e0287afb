// Zooming the time charts, and copying what they show.
"use strict";

const narrowestView = 0.05; // seconds
const fingerReach = 8; // pixels
const maxPicked = 5;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function button(text, onClick) {
  const made = element("button", text);
  made.addEventListener("click", onClick);
  return made;
}

// copyButton uses the selection, since the clipboard's own API is missing on pages served over plain HTTP.
function copyButton(source) {
  const made = button("copy", () => {
    getSelection().selectAllChildren(source);
    if (!document.execCommand("copy")) return;
    made.textContent = "copied";
    setTimeout(() => { made.textContent = "copy"; }, 1500);
  });
  made.className = "copy";
  return made;
}

// A selection lacks the last line's end, without which haproxy refuses a config.
addEventListener("copy", (event) => {
  const selection = getSelection();
  const whole = [...document.querySelectorAll("pre")].find((listing) =>
    selection.containsNode(listing, true) && listing.textContent.trim() === selection.toString().trim());
  if (!whole) return;
  event.clipboardData.setData("text/plain", whole.textContent);
  event.preventDefault();
});

let byFinger = false; // whether the pointer that was last used is one
for (const type of ["pointerdown", "pointermove"]) {
  addEventListener(type, (event) => { byFinger = event.pointerType === "touch"; }, { capture: true });
}

// TimeView is the stretch of time that some figures show together.
class TimeView {
  constructor(figures) {
    this.figures = figures;
    const { node, spec } = figures[0];
    this.whole = this.span = spec.span;
    this.toWhole = button("Whole run", () => this.show(this.whole));
    this.toWhole.disabled = true;
    const tools = element("span", "", "tools");
    const byTouch = matchMedia("(pointer: coarse)").matches;
    const hint = byTouch ? "Pinch to zoom" : "Drag or Ctrl-scroll to zoom; shift-drag to move";
    tools.append(element("span", hint, "note"));
    if (spec.focus) tools.append(button("The change", () => this.show(spec.focus)));
    tools.append(this.toWhole);
    node.querySelector("figcaption").append(tools);
  }

  // show moves every chart to a span, but for the one that is there already.
  show([min, max], moved) {
    this.span = [min, max];
    this.toWhole.disabled = min <= this.whole[0] && max >= this.whole[1];
    for (const { chart } of this.figures) {
      if (chart !== moved) chart.zoomScale("x", { min, max }, "none");
    }
  }

  // options returns those of chartjs-plugin-zoom.
  options() {
    const follow = ({ chart, trigger }) => {
      const movedByShow = trigger === "api";
      if (!movedByShow) this.show([chart.scales.x.min, chart.scales.x.max], chart);
    };
    // A plain wheel scrolls the page. A pinch on a trackpad comes as a wheel with Ctrl.
    const mayStart = ({ event }) => event.type !== "wheel" || event.ctrlKey || event.metaKey;
    // The plugin swallows the click that ends a pan. A finger makes none, so its next tap would be taken for it.
    const endPan = ({ chart }) => byFinger && chart.canvas.click();
    return {
      limits: { x: { min: this.whole[0], max: this.whole[1], minRange: narrowestView } },
      pan: { enabled: true, mode: "x", modifierKey: "shift", onPan: follow, onPanComplete: endPan },
      zoom: {
        mode: "x", onZoom: follow, onZoomStart: mayStart,
        wheel: { enabled: true, speed: 0.2 },
        pinch: { enabled: true },
        drag: { enabled: true, threshold: 4, backgroundColor: faded(theme("ok"), 0.2) },
      },
    };
  }
}

// requestsAt describes the requests that have an id and lie near a point of the canvas, the nearest first.
function requestsAt({ chart, spec }, point) {
  const marks = chart.getSortedVisibleDatasetMetas().flatMap((meta) => meta.data.map((mark, i) => ({
    distance: Math.hypot(mark.x - point.x, mark.y - point.y),
    request: chart.data.datasets[meta.index].data[i],
  })));
  // The tooltip names the nearest mark however far it is, so a click does too.
  marks.sort((a, b) => a.distance - b.distance);
  const near = marks.filter(({ distance }) => distance <= Math.max(fingerReach, marks[0].distance))
    .map(({ request }) => describeRequest(spec, request))
    .filter(({ id }) => id);
  // A request has a mark in each series that it belongs to.
  return [...Map.groupBy(near, ({ id }) => id)].map(([id, same]) => {
    const kinds = new Set(same.map(({ lines }) => lines[0]));
    return { id, lines: [...kinds, ...same[0].lines.slice(1)] };
  });
}

const describeBars = ({ chart, spec }, point) => barsAt(chart, spec, point, fingerReach)
  .map((bar) => ({ lines: [`${instant(spec, bar.from)}: ${bar.text ?? bar.labels[0]}`] }));

// tipsOf returns what the tooltip says of the marks that are pointed at.
const tipsOf = (chart, tip) => chart.getActiveElements().slice(0, 2).map(({ datasetIndex, index }) => {
  const dataset = chart.data.datasets[datasetIndex];
  return { lines: [tip({ dataset, raw: dataset.data[index] })].flat() };
});

// pick writes what was clicked below its chart, where it can be selected and copied.
function pick(figure, point, tip) {
  const onChart = figure.chart.isPointInArea(point);
  let found = onChart && figure.spec.kind === "requests" ? requestsAt(figure, point) : describeBars(figure, point);
  if (!found.length && onChart && byFinger) found = tipsOf(figure.chart, tip);
  const list = figure.node.querySelector(".picked");
  list.replaceChildren(...found.slice(0, maxPicked).map(({ lines, id }) => {
    const item = element("li", lines.join(" · "));
    if (id) {
      const code = element("code", id, "id");
      item.prepend(code, copyButton(code), " ");
    }
    return item;
  }));
  if (found.length > maxPicked) {
    list.append(element("li", `and ${number(found.length - maxPicked)} more here: zoom in to tell them apart`, "note"));
  }
}

// pickPlugin also gives the lanes, which Chart.js knows nothing of, the browser's own tooltip.
// On a small chart a tooltip would cover the marks, so a finger gets its text below instead.
function pickPlugin(figure, tip) {
  return {
    id: "pick",
    beforeTooltipDraw: () => !byFinger,
    afterEvent(chart, { event, replay }) {
      if (replay) return;
      if (event.type === "click") pick(figure, event, tip);
      if (event.type === "mousemove") {
        chart.canvas.title = describeBars(figure, event).slice(0, maxPicked).map(({ lines }) => lines).join("\n");
      }
    },
  };
}
