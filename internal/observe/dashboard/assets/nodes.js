// Each node's role, zone, lag and health, by shard.

import { html, panel } from "./dom.js";
import { amount, bytes, count, slotCount, slotRanges, span } from "./words.js";

// Past this many nodes, shards are small cards instead of rows of one table.
const MOST_IN_TABLE = 18;
const MOST_DATABASES = 16;
const GRADES = ["critical", "warning", "ok"];

const cell = (kind, ...content) => html("td", kind, content);
const state = (grade, text) => html("span", `state ${grade}`, html("i", "dot"), text);
const lag = ({ lag_bytes: n }) => (n === undefined ? "" : bytes(n));
const role = (node) => (node === node.shard.master ? "master" : "replica");

function rate({ history }, node) {
  const requests = history.points.at(-1).byNode.get(node.id)?.requests;
  return requests === undefined ? "" : amount(requests);
}

function memory({ facts }) {
  if (!facts) return "";
  const share = (used, limit) => limit > 0 && html("small", "", ` ${Math.round((100 * used) / limit)}%`);
  const { tier } = facts;
  const onDisk = (tier.keys > 0 || tier.capacity_bytes > 0) && html("div", "aside", `${bytes(tier.used_bytes)} on disk`, share(tier.used_bytes, tier.capacity_bytes));
  return [bytes(facts.memory_bytes), share(facts.memory_bytes, facts.max_memory_bytes), onDisk];
}

function databases(facts) {
  const used = Object.entries(facts?.keys_by_database ?? {});
  return used.some(([db]) => db !== "0") ? used.slice(0, MOST_DATABASES).map(([db, keys]) => `${count(keys, "key")} in database ${db}`) : [];
}

function details({ id, hostname, facts, error }) {
  const said = facts ? [`Shoal ${facts.release}`, `up for ${span(facts.uptime_seconds)}`, count(facts.clients, "client"), `answered in ${facts.answer_ms} ms`] : [error];
  return [hostname, id, said.join(", "), facts?.tier.keys > 0 && `${count(facts.tier.keys, "value")} on disk`, ...databases(facts)].filter(Boolean).join("\n");
}

// A node that does not work has a health that says so. Any other is marked with its findings.
const findingsOf = (node) => (node.grade === "ok" || node.health === "slow" ? node.findings : []);
const gradeOf = (node) => findingsOf(node)[0]?.grade ?? node.grade;

const findings = (node) => [...Map.groupBy(findingsOf(node), (risk) => risk.kind)].map(([kind, [risk]]) =>
  html("span", { class: `finding ${risk.grade}`, title: risk.problem }, kind.replaceAll("-", " ")));

const row = (view, node, ...cells) =>
  html("tr", { class: `node ${gradeOf(node)} ${node.id === view.chosen ? "chosen" : ""}`, "data-node": node.id, "data-key": node.id, title: details(node) }, cells);

const name = (view, node) => html("button", { class: "address", "aria-pressed": String(node.id === view.chosen) }, node.address);
// So much of an id is enough for the commands of shoal cluster.
const shortID = ({ status }, node) => !status.standalone && html("code", "id", node.id.slice(0, 8));
const vote = ({ status }, node) => node.voter && html("span", "tag", node.id === status.leader ? "leader" : "voter");

const heading = (shard, mostRanges) => html("div", "heading",
  html("b", `chip ${shard.color}`, String(shard.number)),
  html("b", "", count(slotCount(shard.slots), "slot")),
  html("span", "aside", slotRanges(shard.slots, mostRanges)));

const COLUMNS = [["Node", ""], ["Role", ""], ["Zone", "zone"], ["Health", ""], ["Lag", "number lag"], ["Req/s", "number rate"], ["Keys", "number keys"], ["Memory", "number memory"]];

const table = (...bodies) =>
  html("table", "nodes", html("thead", "", html("tr", "", COLUMNS.map(([title, kind]) => html("th", kind, title)))), bodies);

const cells = (...contents) => COLUMNS.map(([, kind], i) => cell(kind, contents[i]));

function fullRow(view, node, itsRole) {
  const always = [[name(view, node), " ", shortID(view, node)], [itsRole, vote(view, node)], node.zone, [state(node.grade, node.health), findings(node)]];
  return row(view, node, node.facts
    ? cells(...always, lag(node), rate(view, node), amount(node.facts.keys), memory(node))
    : [cells(...always).slice(0, always.length), html("td", { class: "error", colspan: COLUMNS.length - always.length }, node.error)]);
}

function card(view, shard) {
  const { master } = shard;
  return html("div", { class: `card ${GRADES[worst(shard)]}`, "data-key": shard.number },
    heading(shard, 1),
    html("p", "aside", master.facts ? [rate(view, master) && `${rate(view, master)} req/s · `, `${amount(master.facts.keys)} keys · `, memory(master)] : master.error),
    html("table", "", shard.nodes.map((node) => row(view, node,
      cell("", html("i", "dot"), name(view, node), node.voter && html("abbr", { title: "voter" }, "★"), findings(node)),
      cell("", role(node)),
      cell("", node.zone),
      cell("number", node.grade === "ok" ? (node === master ? node.health : `lag ${lag(node) || "–"}`) : html("b", "state", node.health))))));
}

// Slowness comes and goes too fast to move cards for.
const worst = (shard) => Math.min(...shard.nodes.map((node) => GRADES.indexOf(node.health === "slow" ? node.findings[0]?.grade ?? "ok" : gradeOf(node))));

// acrossShards is there once the cluster has run a request on several shards.
function acrossShards({ nodes }) {
  const sum = (name) => [...nodes.values()].reduce((total, node) => total + (node.facts?.cross_shard[name] ?? 0), 0);
  const [commits, retries, inDoubt] = ["commits", "retries", "in_doubt"].map(sum);
  return commits + retries + inDoubt > 0 &&
    html("p", { id: "across", class: "aside" }, `Requests across shards: ${amount(commits)} committed, ${amount(retries)} run again, ${amount(inDoubt)} in doubt`);
}

export function shards(view) {
  const { status, nodes } = view;
  if (nodes.size > MOST_IN_TABLE) {
    return panel("nodes", "Nodes", "Shards in trouble come first. ★ is a voter. Choose a node to plot it",
      html("div", "cards", status.shards.toSorted((a, b) => worst(a) - worst(b)).map((shard) => card(view, shard))), acrossShards(view));
  }
  return panel("nodes", "Nodes", "Choose one to plot it", table(status.shards.map((shard) => html("tbody", { "data-key": shard.number },
    !status.sentinel_name && html("tr", "", html("th", { colspan: COLUMNS.length, scope: "rowgroup" }, heading(shard, 3))),
    shard.nodes.map((node) => fullRow(view, node, role(node)))))), acrossShards(view));
}

// standalone shows the node, and what it says of its master and its replicas.
export function standalone(view) {
  const links = view.status.links ?? [];
  const linkRow = (link) => html("tr", "node", cells(html("span", "address", link.address), link.master ? "its master" : "its replica", "",
    link.up ? state("ok", "linked") : state("warning", link.master ? "link down" : "syncing"), lag(link)));
  return panel("nodes", "Nodes", "", table(html("tbody", "",
    fullRow(view, view.status.shards[0].master, links.some((link) => link.master) ? "replica" : "master"),
    links.map(linkRow))));
}
