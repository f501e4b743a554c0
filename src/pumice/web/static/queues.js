// The queue tree, for one resource at a time.

import { colourOf, swatch } from "./colours.js";
import { $, badge, el, fill, listing, muted } from "./dom.js";
import { highlight } from "./map.js";

const picker = $("#resource");
let panel;
let picked = null;
let pressed = null;

picker.addEventListener("change", () => {
  picked = picker.value;
  showQueues(panel);
});

export function showQueues(latest) {
  panel = latest;
  const resource = offerResources();
  const amount = (queue, part) => queue.amounts[part]?.[resource] ?? 0;
  const quantity = (part) => (queue) => {
    if (!queue.quantities[part]) return muted("unknown");
    return amount(queue, part) ? queue.quantities[part][resource] : muted("–");
  };
  const parents = new Set(panel.rows.map((queue) => queue.path.at(-2)));
  // The busiest queues get the first colours, which are the easiest to tell apart.
  const leaves = panel.rows.filter((queue) => !parents.has(queue.name));
  leaves.sort((a, b) => amount(b, "used") - amount(a, "used")).forEach((queue) => colourOf(queue.name));
  const colour = (queue) => (parents.has(queue.name) ? "var(--other)" : colourOf(queue.name));
  const columns = [
    ["Queue", "short", (queue) => label(queue, parents.has(queue.name))],
    ["", "", (queue) => bar(colour(queue), ...["deserved", "used", "borrowed"].map((p) => amount(queue, p)))],
    ["Deserved", "number", quantity("deserved")],
    ["Used", "number", quantity("used")],
    ["Borrowed", "number", quantity("borrowed")],
    ["Waiting", "number", quantity("waiting")],
  ];
  fill($("#queues .content"), listing(columns, panel, "There are no queues."));
}

function offerResources() {
  const parts = panel.rows.flatMap((queue) => Object.values(queue.amounts));
  const names = [...new Set(["cpu", ...parts.flatMap((part) => Object.keys(part ?? {}))])].sort();
  fill(picker, names.map((name) => el("option", {}, name)));
  picker.value = names.includes(picked) ? picked : (names.find((name) => name.endsWith("/gpu")) ?? "cpu");
  return picker.value;
}

function label({ name, path, state }, isParent) {
  const properties = {
    key: name,
    className: isParent ? "parent" : "",
    title: "Highlight on the map",
    ariaPressed: String(name === pressed),
    onclick: () => press(name),
    style: { marginLeft: `${12 * (path.length - 1)}px` },
  };
  const button = el("button", properties, !isParent && swatch(colourOf(name)), name);
  return [button, state !== "Open" && [" ", badge(state)]];
}

function press(name) {
  pressed = name === pressed ? null : name;
  const family = panel.rows.filter((queue) => queue.path.includes(pressed)).map((queue) => queue.name);
  highlight(pressed && new Set(family));
  showQueues(panel);
}

// Solid up to the mark of what it deserves, and hatched beyond.
function bar(background, deserved, used, borrowed) {
  const share = (amount) => `${(100 * amount) / (Math.max(deserved, used) || 1)}%`;
  return el(
    "div",
    { className: "bar" },
    el("span", { style: { background, width: share(used - borrowed) } }),
    el("span", { className: "borrowed", style: { background, width: share(borrowed) } }),
    deserved > 0 && el("span", { className: "mark", style: { left: share(deserved) } }),
  );
}
