// The top of the page: what this is, and whether anything needs attention.

import { html } from "./dom.js";
import { SLOW_MS } from "./model.js";
import { clock, count, micros, span, whole } from "./words.js";

// urgent adds slow nodes to the risks. One answer is too little for the tool to fail on, but a page is soon corrected.
function urgent({ status, nodes }) {
  const pressing = status.risks.filter((risk) => risk.grade !== "notice");
  const slow = [...nodes.values()].filter((node) => node.health === "slow");
  return slow.length === 0 ? pressing : [...pressing, {
    grade: "warning",
    kind: "slow",
    problem: `${slow.length === 1 ? slow[0].address : count(slow.length, "node")} took over ${SLOW_MS} ms to answer.`,
    advice: "Look at the slow commands below, then at the load on the hosts and on the network.",
  }];
}

export function headline(view) {
  const { status, failure, late } = view;
  if (late && document.hidden) return "Paused";
  if (failure) return "Out of touch";
  if (late) return `Waiting for ${location.host}`;
  if (!status) return "Asking the nodes";
  const n = urgent(view).length;
  return n === 0 ? "Nothing needs attention" : `${count(n, "thing")} ${n === 1 ? "needs" : "need"} attention`;
}

function kind(status) {
  if (status.standalone) return "Standalone node";
  const shape = status.sentinel_name ? `Sentinel group ${status.sentinel_name}` : "Cluster";
  const source = status.followers?.find((follower) => follower.kind === "source");
  return source ? `${shape}, standby of ${source.name}` : shape;
}

export function masthead({ status, failure, late }) {
  const grade = failure ? "critical" : late ? "warning" : "ok";
  return html("header", "masthead",
    html("img", { src: "assets/icon.svg", alt: "", width: 26, height: 26 }),
    html("strong", "", "Shoal"),
    status && html("span", "kind", kind(status)),
    status && html("span", `pulse ${grade}`, html("i", "dot"), `${grade === "ok" ? "Live" : "As of"} ${clock(status.time)}`));
}

// Advice quotes commands between backticks.
const prose = (text) => text.split("`").map((part, i) => (i % 2 ? html("code", { "data-key": part }, part) : part));

const risks = (list) => html("ul", "risks", list.map((risk) =>
  html("li", { class: risk.grade, "data-key": `${risk.kind} ${risk.nodes}` },
    html("span", "grade", risk.grade), html("div", "", html("p", "", risk.problem), html("p", "advice", prose(risk.advice))))));

const LAG_TITLES = { source: "Lag behind source", standby: "Standby lag", backup: "Backup lag", changes: "Changes lag" };

const lagText = ({ copying, lag_ms: ms }) => (copying ? "copying" : ms >= 60_000 ? span(ms / 1000) : micros(Math.max(1, ms) * 1000));

// lags has a figure for each kind of follower: that of the one furthest behind.
function lags({ followers = [] }) {
  return Object.entries(LAG_TITLES).map(([kind, title]) => {
    const all = followers.filter((follower) => follower.kind === kind).sort((a, b) => b.lag_ms - a.lag_ms);
    return all.length > 0 && html("div", { "data-key": kind, title: all.map((one) => `${one.name}: ${lagText(one)}`).join("\n") },
      html("dt", "", title), html("dd", "", lagText(all[0])));
  });
}

function figures({ status, nodes }) {
  const all = [...nodes.values()];
  const up = (list) => `${list.filter((n) => !n.failed && (n.facts || n.refused)).length} of ${list.length}`;
  const sum = (list, name) => whole(list.reduce((total, n) => total + (n.facts?.[name] ?? 0), 0));
  const figure = (name, value) => html("div", "", html("dt", "", name), html("dd", "", value));
  return html("dl", "figures",
    !status.standalone && [figure("Nodes up", up(all)), figure("Voters up", up(all.filter((n) => n.voter)))],
    figure("Keys", sum(status.shards.map((shard) => shard.master), "keys")),
    figure("Clients", sum(all, "clients")),
    lags(status));
}

// While an answer is late, the last findings stay, since the reader may be copying their advice.
export function verdict(view) {
  const { status, failure, late } = view;
  const known = status && !failure;
  const pressing = known ? urgent(view) : [];
  const notices = known ? status.risks.filter((risk) => risk.grade === "notice") : [];
  const grade = failure ? "critical" : pressing[0]?.grade ?? (late ? "warning" : known ? "ok" : "notice");
  return html("section", { id: "verdict", class: `panel ${grade}` },
    html("div", "lead", html("h1", { role: "status" }, html("i", "dot"), headline(view)), known && figures(view)),
    html("div", "", failure && html("p", "failure", failure), pressing.length > 0 && risks(pressing)),
    notices.length > 0 && html("details", "", html("summary", "", `${count(notices.length, "thing")} worth knowing`), risks(notices)));
}
