// What the page derives from status.json: an index of the nodes, and rates over time.

import { number } from "./numbers.js";

export const WINDOW_MS = 5 * 60_000;
export const SLOW_MS = 500;
const COLORS = 8;

// index orders and numbers the shards, and returns each node by its id, with its shard, its
// health and its findings: the risks above a notice that name it, the most urgent first.
export function index(status) {
  const nodes = new Map();
  for (const shard of status.shards) shard.nodes = [shard.master, ...shard.replicas];
  number(status.shards);
  for (const shard of status.shards) {
    shard.name = `Shard ${shard.number}`;
    shard.color = `c${(shard.number - 1) % COLORS}`;
    for (const node of shard.nodes) {
      node.shard = shard;
      node.findings = [];
      [node.grade, node.health] = health(node);
      nodes.set(node.id, node);
    }
  }
  for (const risk of status.risks.filter(({ grade }) => grade !== "notice")) {
    for (const id of risk.nodes ?? []) nodes.get(id)?.findings.push(risk);
  }
  return nodes;
}

function health(node) {
  const { facts, shard } = node;
  const master = node === shard.master;
  const lost = master && shard.slots.length > 0 ? "critical" : "warning";
  if (node.refused && !node.failed) return ["warning", "refused"];
  if (!facts) return ["critical", node.failed ? "down" : "no answer"];
  if (node.failed) return ["critical", "cut off"];
  if (facts.syncing) return ["warning", "syncing"];
  if (facts.loading) return [lost, "loading"];
  if (facts.down) return ["critical", "not serving"];
  if (!master && !node.in_sync) return ["warning", "out of sync"];
  if (facts.answer_ms >= SLOW_MS) return ["warning", "slow"];
  if (master) return ["ok", "up"];
  return ["ok", shard.async ? "async" : "in sync"];
}

// History keeps a point for each status of the last WINDOW_MS.
export class History {
  points = [];
  #last = {};

  add(status, nodes) {
    const time = Date.parse(status.time);
    if (time === this.points.at(-1)?.time) return;
    const byNode = new Map();
    for (const [id, node] of nodes) {
      if (!node.facts) continue;
      const master = node === node.shard.master;
      byNode.set(id, { master, memory: node.facts.memory_bytes, ...rates(this.#last[id], status.activity[id]) });
    }
    this.#last = status.activity;
    this.points = this.points.filter((p) => p.time > time - WINDOW_MS && p.time < time);
    this.points.push({ time, byNode, masters: total(byNode, true), replicas: total(byNode, false) });
  }
}

// Counters that went down were reset, and give no rate.
function rates(before, now) {
  if (!before || !now || now.requests < before.requests) return {};
  const seconds = (Date.parse(now.time) - Date.parse(before.time)) / 1000;
  if (seconds <= 0) return {};
  return {
    requests: (now.requests - before.requests) / seconds,
    latency: (now.latency ?? []).map((n, i) => Math.max(0, n - (before.latency?.[i] ?? 0))),
  };
}

function total(byNode, master) {
  const sum = {};
  for (const point of byNode.values()) {
    if (point.master !== master) continue;
    sum.memory = (sum.memory ?? 0) + point.memory;
    if (point.requests === undefined) continue;
    sum.requests = (sum.requests ?? 0) + point.requests;
    sum.latency = merge(sum.latency, point.latency);
  }
  return sum;
}

export const merge = (a = [], b = []) => Array.from({ length: Math.max(a.length, b.length) }, (_, i) => (a[i] ?? 0) + (b[i] ?? 0));

// percentile interpolates within a bucket. Bucket i ends at 2^i microseconds.
export function percentile(buckets = [], share) {
  let rank = share * buckets.reduce((sum, n) => sum + n, 0);
  for (const [i, n] of buckets.entries()) {
    if (n > 0 && rank <= n) {
      const low = i === 0 ? 0 : 2 ** (i - 1);
      return low + (2 ** i - low) * (rank / n);
    }
    rank -= n;
  }
}
