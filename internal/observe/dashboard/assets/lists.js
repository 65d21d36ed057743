// The timeline, hot keys, big keys and slow commands.

import { empty, html, panel, svg } from "./dom.js";
import { amount, bytes, clock, micros, whole } from "./words.js";

const EVENT_GRADES = {
  failover: "warning", takeover: "critical", silent: "critical", "move-failed": "warning",
  returned: "ok", moved: "move", moving: "move", reassigned: "move",
};

// list is a panel of the items that one request gives.
function list({ status }, { id, title, aside, request, none }, items, draw) {
  const withheld = status.withheld.includes(request);
  return panel(id, title, aside,
    withheld && empty(`This needs a user who may run ${request}${items.length > 0 ? " on every node" : ""}.`),
    items.length === 0 && !withheld && empty(none),
    html("ol", { class: "list", tabindex: items.length > 0 && 0 }, items.map(draw)));
}

export const timeline = (view) => list(view,
  { id: "timeline", title: "Timeline", aside: "Latest first", request: "CLUSTER TOPOLOGY", none: "Nothing has happened yet." },
  view.status.timeline,
  (event) => html("li", { class: EVENT_GRADES[event.kind] ?? "notice", "data-key": event.time + event.what },
    html("time", { datetime: event.time }, clock(event.time)), html("i", "dot"),
    html("div", "", html("p", "", event.what), event.why && html("p", "aside", event.why))));

const place = ({ status, nodes }, id) => !status.standalone && nodes.get(id)?.address;

const entry = (identity, name, figure, notes, share) => html("li", { class: "entry", "data-key": JSON.stringify(identity), "data-lingers": "" },
  html("code", { class: "name", tabindex: 0 }, name),
  html("b", "number", figure),
  html("p", "aside", notes.filter(Boolean).join(" · ")),
  share !== undefined && svg("svg", "share", svg("rect", { width: `${100 * (share || 0)}%`, height: "100%", rx: 2 })));

const database = (key) => key.db > 0 && `database ${key.db}`;
const keyName = (key) => key.key || html("i", "aside", "the empty name");

export const hotKeys = (view) => list(view,
  { id: "hot", title: "Hot keys", aside: "Requests a second", request: "TOPKEYS HOT", none: "No key is in much use." },
  view.status.hot_keys,
  (key, _, [first]) => entry([key.db, key.key], keyName(key), amount(key.per_second),
    [`${Math.round((100 * key.writes_per_second) / key.per_second || 0)}% writes`, database(key), place(view, key.node)], key.per_second / first.per_second));

export const bigKeys = (view) => list(view,
  { id: "big", title: "Big keys", aside: "Memory", request: "TOPKEYS MEMORY", none: "No key has been found yet." },
  view.status.big_keys,
  (key, _, [first]) => entry([key.db, key.key], keyName(key), bytes(key.bytes),
    [key.type === "string" ? key.type : `${key.type} of ${whole(key.length)}`, database(key), place(view, key.node)], key.bytes / first.bytes));

const quoted = (arg) => (/^$|[ "]/.test(arg) ? `"${arg.replaceAll('"', '\\"')}"` : arg);

export const slowCommands = (view) => list(view,
  { id: "slow", title: "Slow commands", aside: "Latest first", request: "SLOWLOG GET", none: "No command has been slow." },
  view.status.slow_commands,
  (command) => entry([command.node, command.id, command.time], command.args.map(quoted).join(" "), micros(command.microseconds),
    [clock(command.time), place(view, command.node), `from ${command.client_name || command.client}`]));
