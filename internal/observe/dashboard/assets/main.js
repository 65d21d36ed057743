// Polls status.json while the page is visible, and draws the page from it.

import { html, patch } from "./dom.js";
import { bigKeys, hotKeys, slowCommands, timeline } from "./lists.js";
import { History, index } from "./model.js";
import { shards, standalone } from "./nodes.js";
import { plots } from "./plots.js";
import { slotMap } from "./slots.js";
import { headline, masthead, verdict } from "./verdict.js";

const RETRY_MS = 1000;
// An answer may wait 2 s for a silent node. Past this, what the page shows is not called live.
const LATE_MS = 3000;
const PATIENCE_MS = 20_000;
// Not relative to the document's URL, which may hold a password that fetch refuses.
const SOURCE = new URL("status.json", location.origin + location.pathname);

const view = {
  status: null,
  nodes: new Map(),
  history: new History(),
  failure: "", // why the last poll failed
  late: false, // whether the next status is overdue, as it is in a hidden tab
  chosen: null, // the id of the node that the plots show
  pointer: null, // where the pointer is over a plot, from 0 to 1
};

function draw() {
  const { status } = view;
  const sharded = status && !status.standalone && !status.sentinel_name;
  document.title = `${headline(view)} · Shoal`;
  patch(document.body, html("body", "",
    masthead(view),
    html("main", view.failure || view.late ? "stale" : "",
      verdict(view),
      status && [
        plots(view),
        sharded && slotMap(view),
        status.standalone ? standalone(view) : html("div", "pair", shards(view), timeline(view)),
        html("div", "three", hotKeys(view), bigKeys(view), slowCommands(view)),
      ])));
}

// poll returns how long to wait before the next.
async function poll() {
  try {
    const response = await fetch(SOURCE, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) {
      view.failure = `The server says: ${(await response.text()).trim()}`;
      return RETRY_MS;
    }
    view.status = await response.json();
    view.failure = "";
    return Number(response.headers.get("Shoal-Next-Ms") ?? RETRY_MS);
  } catch {
    view.failure = `${location.host} does not answer. In a cluster, any other node shows the same page.`;
    return RETRY_MS;
  }
}

const event = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));

document.addEventListener("click", ({ target }) => {
  const id = target.closest("[data-node]")?.dataset.node;
  if (id === undefined || !getSelection().isCollapsed) return;
  view.chosen = id && id !== view.chosen ? id : null;
  draw();
  if (view.chosen) document.getElementById("plots").scrollIntoView({ block: "nearest", behavior: "smooth" });
});

// point makes the plots show the moment under the pointer, or the present if that is over no plot.
function point(target, clientX) {
  const box = target?.closest?.(".canvas")?.getBoundingClientRect();
  const pointer = box ? (clientX - box.left) / box.width : null;
  if (pointer === view.pointer) return;
  view.pointer = pointer;
  patch(document.getElementById("plots"), plots(view));
}

document.addEventListener("pointermove", ({ target, clientX }) => point(target, clientX));
// This also comes when a finger lifts or begins to scroll, and when a mouse leaves the window.
document.addEventListener("pointerout", () => point(null));

function fallBehind() {
  view.late = true;
  draw();
}

draw();
for (let overdue; ; ) {
  while (document.hidden) await event(document, "visibilitychange");
  if (view.late) draw();
  const wait = await poll();
  const rested = new Promise((resolve) => setTimeout(resolve, wait));
  clearTimeout(overdue);
  overdue = setTimeout(fallBehind, wait + LATE_MS);
  view.late = false;
  if (!view.failure) {
    view.nodes = index(view.status);
    view.history.add(view.status, view.nodes);
    if (!view.nodes.has(view.chosen)) view.chosen = null;
  }
  draw();
  await rested;
}
