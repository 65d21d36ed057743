// The shards' numbers. A cluster has none, so the browser gives them out and remembers them.

const ITEM = "shard numbers";

// home is where a shard's widest range begins.
const home = ({ slots }) => slots.reduce((a, b) => (b.Last - b.First > a.Last - a.First ? b : a), slots[0])?.First ?? Number.MAX_VALUE;

// known has the number of the shard that each node was last seen in.
let known = {};
try {
  known = JSON.parse(localStorage.getItem(ITEM)) ?? {};
} catch {
  // Without storage, the numbers last as long as the page.
}

// number sorts shards by a number that each keeps through failovers and moves. A new one gets the lowest that is free.
export function number(shards) {
  const taken = new Set();
  // Those without slots choose last: a node that has left a shard must not take its number along.
  shards.sort((a, b) => home(a) - home(b));
  for (const shard of shards) {
    shard.number = shard.nodes.map((node) => known[node.id]).find((n) => Number.isInteger(n) && !taken.has(n));
    taken.add(shard.number);
  }
  let free = 0;
  for (const shard of shards.filter((s) => s.number === undefined)) {
    do free++; while (taken.has(free));
    shard.number = free;
  }
  shards.sort((a, b) => a.number - b.number);
  known = Object.fromEntries(shards.flatMap((shard) => shard.nodes.map((node) => [node.id, shard.number])));
  try {
    localStorage.setItem(ITEM, JSON.stringify(known));
  } catch {
    // As above.
  }
}
