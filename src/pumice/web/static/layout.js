// Where each rack and node goes on the map. A node is a bar of GPUs, and a rack is stacks of bars.

const SIZES = [30, 24, 20, 17, 15, 14, 13, 12, 10, 8, 6, 5, 4, 3];
const PREFERRED_HEIGHT = 460;
const STACK = 8;
const LABEL = 19;

// The largest squares with which the map is no taller than preferred, or else the smallest.
export function layOut(racks, width) {
  let layout;
  for (const size of SIZES) {
    layout = atSize(racks, width, size);
    if (layout.height <= PREFERRED_HEIGHT) break;
  }
  return layout;
}

function atSize(racks, width, size) {
  const gap = size >= 12 ? 2 : 1;
  const [bar, between, margin] = [8 * size, Math.ceil(size / 3), size >= 8 ? 14 : 8];
  const [labels, tiles] = [[], []];
  let [x, y, height] = [0, 0, 0];
  for (const rack of racks) {
    const most = Math.max(1, Math.floor((width + between) / (bar + between)));
    const columns = Math.min(most, Math.ceil(rack.nodes.length / STACK));
    const rows = Math.ceil(rack.nodes.length / columns);
    const across = columns * (bar + between) - between - gap;
    if (x && x + across > width) [x, y] = [0, height + margin - 4];
    labels.push({ rack, x, y, width: across, first: tiles.length });
    rack.nodes.forEach((node, index) => {
      const left = x + Math.floor(index / rows) * (bar + between);
      const top = y + LABEL + (index % rows) * size;
      tiles.push({ node, rack, x: left, y: top, width: bar - gap, height: size - gap });
    });
    height = Math.max(height, y + LABEL + rows * size);
    x += across + margin;
  }
  return { labels, tiles, gap, height };
}

// The nearest tile to the left (-1) or right (1), or above or below.
export function neighbour(tiles, from, dx, dy) {
  let [best, least] = [from, Infinity];
  for (const tile of tiles) {
    const [x, y] = [tile.x - from.x, tile.y - from.y];
    const [along, aside] = [x * dx + y * dy, Math.abs(x * dy + y * dx)];
    if (along > 0 && along + 20 * aside < least) [best, least] = [tile, along + 20 * aside];
  }
  return best;
}
