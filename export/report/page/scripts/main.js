// Draws each <figure> from the JSON in it, which is a chart.Chart. Text from that JSON only ever reaches a canvas or
// a text node.
"use strict";

function legendOptions(parts) {
  const generateLabels = (chart) => Chart.defaults.plugins.legend.labels.generateLabels(chart).map((item) => {
    const set = parts.datasets[item.datasetIndex];
    const text = parts.legendText?.(set, chart.options.scales.x) ?? item.text;
    return { ...item, text, fillStyle: set.backgroundColor };
  });
  const labels = {
    usePointStyle: !parts.boxes, boxWidth: 14, boxHeight: parts.boxes ? 12 : 8, padding: 12,
    generateLabels, sort: (a, b) => a.datasetIndex - b.datasetIndex,
  };
  return { display: parts.legend ?? true, position: "bottom", align: "start", labels };
}

function draw(figure) {
  const { node, spec, view } = figure;
  const parts = chartKinds[spec.kind](spec);
  if (parts.height) node.querySelector(".frame").style.height = parts.height + "px";
  figure.chart?.destroy();
  figure.chart = new Chart(node.querySelector("canvas"), {
    type: "scatter",
    data: { datasets: parts.datasets },
    plugins: [...parts.plugins, pickPlugin(figure, parts.tip)],
    options: {
      animation: false, maintainAspectRatio: false, scales: parts.scales,
      layout: { autoPadding: false, padding: { top: parts.top ?? 10, right: 8 } },
      interaction: { mode: "nearest", intersect: false },
      plugins: {
        legend: legendOptions(parts),
        tooltip: { displayColors: false, filter: (_, i) => i < 2, callbacks: { title: () => "", label: parts.tip } },
        zoom: view?.options() ?? false,
      },
    },
  });
  node.dataset.drawn = sum(parts.datasets.map((_, i) => figure.chart.getDatasetMeta(i).data.length));
}

const figures = [...document.querySelectorAll("figure")].map((node) => {
  const spec = JSON.parse(node.querySelector("script").textContent);
  spec.series ??= [];
  spec.labels ??= [];
  spec.lanes ??= [];
  return { node, spec };
});

// The time charts of one run zoom together. Each picture of a gallery is of a run of its own.
const timeCharts = Map.groupBy(figures.filter(({ spec }) => spec.span), ({ node }) => node.closest(".charts") ?? node);
const views = [...timeCharts.values()].map((together) => {
  const view = new TimeView(together);
  for (const figure of together) figure.view = view;
  return view;
});

function drawAll() {
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.defaults.color = theme("quiet");
  Chart.defaults.borderColor = theme("line");
  for (const { node } of figures) node.hidden = false; // first, so that each is drawn at its final width
  figures.forEach(draw);
  for (const view of views.filter(({ span, whole }) => span !== whole)) view.show(view.span);
}

for (const zoom of views.length ? document.querySelectorAll("button.zoom") : []) {
  zoom.hidden = false;
  zoom.addEventListener("click", () => {
    views[0].show([+zoom.dataset.from, +zoom.dataset.to]);
    views[0].figures[0].node.scrollIntoView({ block: "nearest" });
  });
}
for (const id of document.querySelectorAll("code.id")) id.after(copyButton(id));
for (const listing of document.querySelectorAll("details > pre")) listing.before(copyButton(listing));
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
document.getElementById("no-charts").remove();
