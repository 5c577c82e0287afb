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

// A wheel that is scrolling the page goes on doing so when a chart passes under the pointer.
let lastScroll = -Infinity;
addEventListener("scroll", () => { lastScroll = performance.now(); });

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
    tools.append(element("span", byTouch ? "Pinch to zoom" : "Drag or scroll to zoom; shift-drag to move", "note"));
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
    const mayStart = ({ event }) => {
      if (event.type !== "wheel") return true;
      const nothingToUndo = event.deltaY > 0 && this.toWhole.disabled;
      return !nothingToUndo && performance.now() - lastScroll > 400;
    };
    return {
      limits: { x: { min: this.whole[0], max: this.whole[1], minRange: narrowestView } },
      pan: { enabled: true, mode: "x", modifierKey: "shift", onPan: follow },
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
  return marks.filter(({ distance }) => distance <= Math.max(fingerReach, marks[0].distance))
    .map(({ request }) => describeRequest(spec, request))
    .filter(({ id }) => id);
}

const describeBars = ({ chart, spec }, point) => barsAt(chart, spec, point, fingerReach)
  .map((bar) => ({ lines: [`${instant(spec, bar.from)}: ${bar.text ?? bar.labels[0]}`] }));

// pick writes what was clicked below its chart, where it can be selected and copied.
function pick(figure, point) {
  const onRequests = figure.spec.kind === "requests" && figure.chart.isPointInArea(point);
  const found = onRequests ? requestsAt(figure, point) : describeBars(figure, point);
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
function pickPlugin(figure) {
  return {
    id: "pick",
    afterEvent(chart, { event, replay }) {
      if (replay) return;
      if (event.type === "click") pick(figure, event);
      if (event.type === "mousemove") {
        chart.canvas.title = describeBars(figure, event).slice(0, maxPicked).map(({ lines }) => lines).join("\n");
      }
    },
  };
}
