// Requests, latency and memory over time, for the whole or for one node.

import { html, svg } from "./dom.js";
import { merge, percentile, WINDOW_MS } from "./model.js";
import { amount, bytes, clock, micros, span } from "./words.js";

const WIDTH = 1000;
const HEIGHT = 100;
const SHORTEST_MS = 30_000;
// A longer time between two points, as while the page was hidden, breaks the line.
const GAP_MS = 30_000;

export function plots({ status, nodes, history, chosen, pointer, failure, late }) {
  const { points } = history;
  const end = points.at(-1).time;
  const length = Math.min(WINDOW_MS, Math.max(SHORTEST_MS, end - points[0].time));
  const x = (point) => WIDTH * (1 - (end - point.time) / length);
  const away = (point) => Math.abs(x(point) - pointer * WIDTH);
  const shown = pointer === null ? points.at(-1) : points.reduce((a, b) => (away(b) < away(a) ? b : a));
  const frame = { points, x, shown, length, pointing: pointer !== null, current: !failure && !late };

  const one = chosen ?? (status.standalone ? status.shards[0].master.id : null);
  const roles = status.shards.some((shard) => shard.replicas.length > 0) ? ["masters", "replicas"] : ["masters"];
  const byRole = (measure) => (one === null
    ? roles.map((name) => ({ name, of: (p) => p[name][measure] }))
    : [{ name: "", of: (p) => p.byNode.get(one)?.[measure] }]);
  const latency = (p) => (one === null ? merge(p.masters.latency, p.replicas.latency) : p.byNode.get(one)?.latency);
  const percentiles = [["p99", 0.99], ["median", 0.5]].map(([name, share]) => ({ name, of: (p) => percentile(latency(p), share) }));

  return html("div", { id: "plots" },
    html("div", "", chosen && html("p", "scope", "The plots show ", html("b", "", nodes.get(chosen).address),
      html("button", { "data-node": "" }, "Show all nodes"))),
    html("div", "three",
      plot(frame, "requests", "Requests a second", byRole("requests"), amount, 1000),
      plot(frame, "latency", status.withheld.includes("LATENCY HISTOGRAM") ? "Latency needs LATENCY HISTOGRAM" : "Latency in the server", percentiles, micros, 1000),
      plot(frame, "memory", "Memory", byRole("memory"), bytes, 1024)));
}

// ceiling is a round number of units above most, whose half is round too.
function ceiling(most, base) {
  const unit = base ** Math.floor(Math.log(Math.max(1, most)) / Math.log(base));
  return unit * ([2, 4, 6, 10, 20, 30, 40, 60, 100, 200, 300, 400, 600].find((n) => n * unit > most) ?? base);
}

// runs splits a series at its gaps.
function runs({ points, x }, of, top) {
  const all = [];
  let last;
  for (const point of points) {
    const value = of(point);
    if (value !== undefined) {
      if (!last || point.time - last.time > GAP_MS) all.push([]);
      all.at(-1).push([x(point).toFixed(1), (HEIGHT * (1 - value / top)).toFixed(1)]);
    }
    last = value === undefined ? null : point;
  }
  return all;
}

function plot(frame, id, title, series, format, base) {
  const { points, x, shown, length, pointing, current } = frame;
  const top = ceiling(Math.max(...series.flatMap(({ of }) => points.map((p) => of(p) ?? 0))), base);
  const lines = series.map(({ of }, i) => {
    const parts = runs(frame, of, top);
    return svg("g", `series${i}`,
      i === 0 && svg("path", { class: "area", d: parts.map((run) => `M${run[0][0]},${HEIGHT}L${run.join("L")}V${HEIGHT}`).join("") }),
      svg("path", { class: "line", d: parts.map((run) => `M${run.join("L")}h0`).join("") }));
  });
  return html("section", { id, class: "panel plot" },
    html("h2", "", title, pointing && html("span", "aside", ` at ${clock(shown.time)}`)),
    html("div", "readings", series.map(({ name, of }, i) =>
      html("span", `series${i}`, html("b", "", of(shown) === undefined ? "–" : format(of(shown))), name && html("i", "key"), name))),
    html("div", "chart",
      html("div", "scale", [top, top / 2, 0].map((n) => html("span", "", n ? format(n) : "0"))),
      svg("svg", { class: "canvas", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": title },
        svg("path", { class: "grid", d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0,${y}H${WIDTH}`).join("") }),
        lines.reverse(),
        pointing && svg("path", { class: "cursor", d: `M${x(shown)},0V${HEIGHT}` })),
      html("div", "times", html("span", "", `${span(Math.round(length / 1000))} ago`), html("span", "", current ? "now" : clock(points.at(-1).time)))));
}
