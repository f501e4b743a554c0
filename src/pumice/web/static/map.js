// The GPU map, and moving over it by pointer and keyboard.

import { swatch } from "./colours.js";
import { openNode } from "./details.js";
import { $, counted, el, fill, note, problem, say } from "./dom.js";
import { layOut, neighbour } from "./layout.js";
import { paint } from "./paint.js";

const [map, canvas, cursor] = [$("#map"), $("#map canvas"), $("#cursor")];
let racks = [];
let layout = layOut(racks, 0);
let podsKnown = true;
let highlighted = null;
let chosen = null; // A node's name, so that the cursor stays on it while others come and go.
let drawn = "";

const current = () => layout.tiles.find((tile) => tile.node.name === chosen);

// Returns the nodes.
export function showMap(panel) {
  const text = JSON.stringify(panel);
  if (text !== drawn) {
    drawn = text;
    podsKnown = panel.podsKnown;
    const unpack = ([name, gpus, trouble, held]) => ({ name, gpus, trouble, held });
    racks = panel.racks.map((rack) => ({ name: rack.name, nodes: rack.nodes.map(unpack) }));
    const empty = !racks.length && !panel.problems.length && note("No node has GPUs.");
    fill($("#gpus .problems"), panel.problems.map(problem), empty);
    showLegend();
    draw();
  }
  return racks.flatMap((rack) => rack.nodes);
}

export function highlight(queues) {
  highlighted = queues;
  draw();
}

function showLegend() {
  const entries = [
    [swatch("var(--free)"), podsKnown ? "Free" : "Unknown"],
    [swatch("var(--other)"), "In no queue"],
    [el("span", { className: "swatch down" }), "Cordoned or not ready"],
  ];
  fill($("#legend"), entries.map((entry) => el("span", {}, entry)));
}

function draw() {
  layout = layOut(racks, map.clientWidth);
  paint(canvas, map.clientWidth, layout, highlighted);
  choose(current());
}

function choose(tile) {
  chosen = tile?.node.name;
  cursor.hidden = !tile;
  say($("#readout"), tile ? describe(tile) : "");
  if (!tile) return;
  const box = { left: tile.x, top: tile.y, width: tile.width, height: tile.height };
  for (const [side, pixels] of Object.entries(box)) cursor.style[side] = `${pixels}px`;
}

function describe({ node, rack }) {
  const holders = node.held.map(([queue, gpus]) => `${queue || "no queue"}: ${gpus}`).join(", ");
  const use = holders || (podsKnown && "all free");
  return [node.name, rack.name, node.trouble, counted(node.gpus, "GPU"), use].filter(Boolean).join(" · ");
}

function rackBeside(tile, step) {
  const label = layout.labels[layout.labels.findIndex(({ rack }) => rack === tile.rack) + step];
  return label ? layout.tiles[label.first] : tile;
}

const MOVES = {
  ArrowLeft: (tile) => neighbour(layout.tiles, tile, -1, 0),
  ArrowRight: (tile) => neighbour(layout.tiles, tile, 1, 0),
  ArrowUp: (tile) => neighbour(layout.tiles, tile, 0, -1),
  ArrowDown: (tile) => neighbour(layout.tiles, tile, 0, 1),
  PageUp: (tile) => rackBeside(tile, -1),
  PageDown: (tile) => rackBeside(tile, 1),
  Home: () => layout.tiles[0],
  End: () => layout.tiles.at(-1),
};

map.addEventListener("keydown", (event) => {
  const tile = current() ?? layout.tiles[0];
  if (!tile || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key in MOVES) {
    choose(MOVES[event.key](tile));
    cursor.scrollIntoView({ block: "nearest" });
  } else if (event.key === "Enter" || event.key === " ") openNode(tile.node.name);
  else return;
  event.preventDefault();
});

function under({ offsetX: x, offsetY: y }) {
  const within = (offset, length) => offset >= 0 && offset <= length + layout.gap;
  return layout.tiles.find((tile) => within(x - tile.x, tile.width) && within(y - tile.y, tile.height));
}

map.addEventListener("focus", () => choose(current() ?? layout.tiles[0]));
canvas.addEventListener("pointermove", (event) => choose(under(event) ?? current()));
canvas.addEventListener("pointerleave", () => map.matches(":focus") || $("#details").open || choose());
canvas.addEventListener("click", (event) => under(event) && openNode(under(event).node.name));
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
