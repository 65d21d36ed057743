// The 16,384 slots in one bar, by shard, with the moves that are open.

import { html, panel, svg } from "./dom.js";
import { count, slotCount, slotRanges, whole } from "./words.js";

const SLOTS = 16384;
// A move of one slot would be too thin to see.
const THINNEST_MOVE = 96;
// The fewest slots that have room for a label, on a wide page and on a phone.
const NARROWEST_LABEL = 280;
const NARROWEST_ON_PHONE = 700;
// Outlines around more ranges than this would hide them.
const MOST_OUTLINED = 100;
const MOST_MOVES = 6;

const percent = (slot) => `${(100 * slot) / SLOTS}%`;
const size = (range) => range.Last - range.First + 1;

const band = (kind, ranges, title, thinnest = 0) =>
  svg("path", { class: kind, d: ranges.map((r) => `M${Math.min(r.First, SLOTS - thinnest)},0h${Math.max(size(r), thinnest)}v1h${-Math.max(size(r), thinnest)}z`).join("") },
    svg("title", "", title));

const stretched = (kind, ...bands) => svg("svg", { class: kind, viewBox: `0 0 ${SLOTS} 1`, preserveAspectRatio: "none" }, bands);

export function slotMap({ status, nodes }) {
  const { shards, moves, unowned_slots: unowned } = status;
  const serves = (shard) => shard.master.grade !== "critical";
  const labels = shards.flatMap((shard) => shard.slots.filter((r) => size(r) >= NARROWEST_LABEL).map((r) =>
    svg("text", { x: percent(r.First + size(r) / 2), y: "50%", class: size(r) < NARROWEST_ON_PHONE && "tight" }, size(r) > SLOTS / 5 ? shard.name : String(shard.number))));
  const owned = SLOTS - slotCount(unowned);
  return panel("slots", "Slots", `${owned === SLOTS ? "All" : `${whole(owned)} of`} ${whole(SLOTS)} owned by ${count(shards.filter((s) => s.slots.length > 0).length, "shard")}`,
    html("div", "", moves.length > 0 && stretched("moving",
      moves.map((move) => band(nodes.get(move.to)?.shard.color, move.slots, `Moving: ${slotRanges(move.slots, 8)}`, THINNEST_MOVE)))),
    svg("svg", { class: "bar", role: "img", "aria-label": "The owner of each slot" },
      stretched(shards.reduce((n, shard) => n + shard.slots.length, 0) <= MOST_OUTLINED ? "outlined" : "",
        band("unowned", unowned, `No owner: ${slotRanges(unowned, 8)}`),
        shards.map((shard) => band(`${shard.color} ${serves(shard) ? "" : "lost"}`, shard.slots,
          `${shard.name}, ${shard.master.address} (${shard.master.health}): ${slotRanges(shard.slots, 8)}`))),
      labels),
    html("div", "ruler", [0, 4096, 8192, 12288, SLOTS - 1].map((n) => html("span", "", String(n)))),
    moves.length > 0 && html("ul", "moves",
      moves.slice(0, MOST_MOVES).map((move) => describe(move, nodes)),
      moves.length > MOST_MOVES && html("li", "aside", `and ${moves.length - MOST_MOVES} more`)));
}

function describe(move, nodes) {
  const side = (id) => {
    const node = nodes.get(id);
    return html("span", "side", node ? [html("b", `chip ${node.shard.color}`, String(node.shard.number)), node.address] : id.slice(0, 8));
  };
  return html("li", "",
    html("b", "", `Moving ${count(slotCount(move.slots), "slot")}`),
    html("span", "aside", slotRanges(move.slots, 3)),
    side(move.from), "→", side(move.to),
    html("span", "tag", move.kind === "key-by-key" ? "key by key" : move.state));
}
