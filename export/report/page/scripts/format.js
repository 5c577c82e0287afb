// Numbers, times and colours as the charts show them.
"use strict";

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim();
const faded = (colour, alpha) => Chart.helpers.color(colour).alpha(alpha).rgbString();
const font = (weight) => `${weight} 12px ${Chart.defaults.font.family}`;
const digits = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });
const number = (v) => digits.format(Math.abs(v) >= 999.5 ? Math.round(v) : +v.toPrecision(3));
const signed = (v, text) => (v > 0 ? "+" : v < 0 ? "−" : "") + text;
const sum = (values) => values.reduce((a, b) => a + b, 0);

function latency(ms) {
  if (ms === 0) return "0";
  if (ms < 0.9995) return number(ms * 1000) + " µs";
  return ms < 999.5 ? number(ms) + " ms" : number(ms / 1000) + " s";
}

// offset writes a place on a time axis: in seconds, and from two minutes up in hours and minutes too.
function offset(spec, seconds) {
  const ms = Math.round(Math.abs(seconds) * 1000);
  let text = ms / 1000 + " s";
  if (ms >= 120e3) {
    const parts = [[Math.floor(ms / 3600e3), "h"], [Math.floor(ms / 60e3) % 60, "min"], [(ms % 60e3) / 1000, "s"]];
    text = parts.filter(([count]) => count > 0).flat().join(" ");
  }
  return ms > 0 && (spec.signed || seconds < 0) ? signed(seconds, text) : text;
}

// instant adds the wall-clock time, if the run has one.
function instant(spec, seconds) {
  if (!spec.origin) return offset(spec, seconds);
  const microseconds = spec.origin + Math.round(seconds * 1e6);
  return `${offset(spec, seconds)} (${new Date(Math.floor(microseconds / 1000)).toISOString()})`;
}

// The looks of chart.Style. Each differs in shape as well as in colour.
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
  twice: { colour: "bad", shape: "circle", radius: 7, hollow: true },
  lost: { colour: "bad", shape: "star", radius: 6, hollow: true },
  primary: { colour: "ok", shape: "circle", radius: 5 },
  secondary: { colour: "unsent", shape: "rectRot", radius: 6, hollow: true, dash: [6, 4] },
  worse: { colour: "http", shape: "triangle", radius: 7 },
  better: { colour: "good", shape: "rect", radius: 6 },
};
