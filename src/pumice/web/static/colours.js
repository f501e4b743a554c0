// Each queue's colour, which it keeps for as long as the page is open.

import { el } from "./dom.js";

const PALETTE = [
  "#3b74d9", "#ee9b2f", "#1fa38a", "#9468d8", "#e2638f", "#4dbbe0",
  "#93b83c", "#a9714b", "#2c4a8c", "#d9c22e", "#e0653a", "#16705f",
];
const colours = new Map();

export const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export function colourOf(queue) {
  if (!queue) return themed("other");
  if (!colours.has(queue)) colours.set(queue, PALETTE[colours.size % PALETTE.length]);
  return colours.get(queue);
}

export const swatch = (background) => el("span", { className: "swatch", style: { background } });
export const queueLabel = (queue) => [swatch(colourOf(queue)), queue || "no queue"];
