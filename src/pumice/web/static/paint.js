// Draws the map on a canvas, since an element for each of 40,000 GPUs would be slow.

import { colourOf, themed } from "./colours.js";

export const heldOn = (node) => node.held.reduce((sum, [, gpus]) => sum + gpus, 0);

export function paint(canvas, width, { labels, tiles, gap, height }, highlighted) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [free, other, bad] = ["free", "other", "bad"].map(themed);
  for (const tile of tiles) {
    let first = 0;
    for (const [queue, gpus] of tile.node.held) {
      pen.globalAlpha = !highlighted || highlighted.has(queue) ? 1 : 0.18;
      pen.fillStyle = queue ? colourOf(queue) : other;
      squares(pen, tile, gap, first, (first += gpus));
    }
    pen.globalAlpha = 1;
    pen.fillStyle = free;
    squares(pen, tile, gap, first, tile.node.gpus);
    if (tile.node.trouble) {
      pen.strokeStyle = bad;
      pen.strokeRect(tile.x + 0.5, tile.y + 0.5, tile.width - 1, tile.height - 1);
    }
  }
  captions(pen, labels);
}

function squares(pen, tile, gap, from, to) {
  const step = (tile.width + gap) / tile.node.gpus;
  to = Math.min(to, tile.node.gpus);
  if (from >= to) return;
  if (step < 6) {
    const end = Math.min(to * step, tile.width);
    pen.fillRect(tile.x + from * step, tile.y, end - from * step, tile.height);
    return;
  }
  pen.beginPath();
  for (let gpu = from; gpu < to; gpu++) {
    pen.roundRect(tile.x + gpu * step, tile.y, step - gap, tile.height, gap);
  }
  pen.fill();
}

function captions(pen, labels) {
  pen.fillStyle = themed("muted");
  pen.font = "11px system-ui, sans-serif";
  for (const { rack, x, y, width } of labels) {
    let name = rack.name || (labels.length > 1 ? "No rack" : "All nodes");
    // Racks' names differ at the end.
    while (name.length > 2 && pen.measureText(name).width > width) name = `…${name.slice(2)}`;
    pen.fillText(name, x, y + 13);
  }
}
