// The dependency graph, in layers from left to right. A large plan is drawn around one part of it.

const MOST_NODES = 80;
const NODE = { width: 176, height: 58, gapX: 52, gapY: 12, margin: 16, passing: 6 };

function neighboursOf(slices) {
  const neighbours = new Map(slices.map((slice) => [slice.id, [...slice.needs]]));
  for (const slice of slices) for (const need of slice.needs) neighbours.get(need).push(slice.id);
  return neighbours;
}

// Breadth first from the seeds. A Set's iterator also visits what is added on the way.
function nearest(seeds, neighbours) {
  const found = new Set(seeds.slice(0, MOST_NODES));
  for (const id of found) {
    for (const other of neighbours.get(id)) if (found.size < MOST_NODES) found.add(other);
  }
  return found;
}

function partToDraw(board, matching, selected, neighbours) {
  const ids = (slices) => slices.map((slice) => slice.id);
  const around = (seeds, what) => [nearest(seeds, neighbours), `around ${what}`];
  if (board.slices.length <= MOST_NODES) return [new Set(ids(board.slices)), ""];
  const isFiltered = matching.length < board.slices.length;
  if (isFiltered && !ids(matching).includes(selected)) return around(ids(matching), "the filter's matches");
  if (neighbours.has(selected)) return around([selected], selected);
  if (board.status.slice) return around([board.status.slice], board.status.slice);
  const open = board.slices.filter((slice) => !isFinished(slice));
  return around(ids(open.length ? open : board.slices), open.length ? "the oldest unfinished ones" : "the oldest");
}

// Each slice stands one layer after its last prerequisite. An edge that skips layers gets a slot in each, so that it
// never runs behind a slice that it has nothing to do with.
function layOut(slices) {
  const nodes = new Map(slices.map((slice) => [slice.id, { slice, height: NODE.height }]));
  const needsOf = (node) => node.slice.needs.filter((id) => nodes.has(id)).map((id) => nodes.get(id));
  const depthOf = (node) => (node.depth ??= Math.max(-1, ...needsOf(node).map(depthOf)) + 1);
  const layers = [];
  const place = (slot) => (layers[slot.depth] ??= []).push(slot);
  function carriedTo(depth, slot) {
    while (slot.depth < depth) {
      if (!slot.onward) place((slot.onward = { depth: slot.depth + 1, height: NODE.passing, from: [slot] }));
      slot = slot.onward;
    }
    return slot;
  }
  for (const node of nodes.values()) {
    const depth = depthOf(node);
    node.from = needsOf(node).map((need) => carriedTo(depth - 1, need));
    for (const slot of node.from) slot.leadsOn = true;
    place(node);
  }
  layers.forEach((layer, depth) => {
    for (const slot of layer) {
      const middle = slot.from.reduce((sum, from) => sum + from.y + from.height / 2, 0) / slot.from.length;
      slot.wish = depth ? middle - slot.height / 2 : slot.leadsOn || slot.onward ? 0 : 1;
    }
    let free = NODE.margin;
    for (const slot of layer.sort((a, b) => a.wish - b.wish)) {
      slot.x = NODE.margin + depth * (NODE.width + NODE.gapX);
      slot.y = Math.max(free, slot.wish);
      free = slot.y + slot.height + NODE.gapY;
    }
  });
  return layers.flat();
}

// Whether a piece of wire belongs to an edge into or out of the selected slice.
function isOnPathOf(selected, from, to) {
  const origin = (slot) => (slot.slice ? slot : origin(slot.from[0]));
  const arrives = (slot) => Boolean(slot) && (selected.from.includes(slot) || arrives(slot.onward));
  return to === selected || origin(from) === selected || (!to.slice && arrives(to));
}

function wire(from, to, isLit) {
  const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + from.height / 2, to.x, to.y + to.height / 2];
  const bend = NODE.gapX / 2;
  const end = to.slice ? "m-7 -4l7 4l-7 4" : `h${NODE.width}`;
  const d = `M${x1} ${y1}C${x1 + bend} ${y1} ${x2 - bend} ${y2} ${x2} ${y2}${end}`;
  return svg("path", { class: isLit ? "wire lit" : "wire", d });
}

function graphNode({ slice, x, y }, { selected, isDimmed, unseen }) {
  const link = html(
    "a",
    {
      class: isDimmed ? "node dimmed" : "node",
      href: addressOf(slice.id, "graph"),
      title: printable(slice.title),
      "data-key": slice.id,
      "data-tone": slice.state,
      "aria-current": slice.id === selected && "true",
    },
    html("span", { class: "line" }, html("code", {}, slice.id), chip(slice.state)),
    html("span", { class: "line" }, html("span", { class: "title" }, slice.title), unseen > 0 && `+${unseen}`),
  );
  Object.assign(link.style, { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` });
  return link;
}

function drawGraph(board, matching, selected) {
  const neighbours = neighboursOf(board.slices);
  const [drawn, where] = partToDraw(board, matching, selected, neighbours);
  const slices = board.slices.filter((slice) => drawn.has(slice.id));
  const matches = new Set(matching);
  const looks = new Map(
    slices.map((slice) => {
      const unseen = neighbours.get(slice.id).filter((id) => !drawn.has(id)).length;
      return [slice, { selected, isDimmed: !matches.has(slice), unseen }];
    }),
  );
  byId("graph-note").textContent =
    "An arrow leads from a slice to one that waits for it." +
    (where &&
      ` Drawn: ${drawn.size} of ${counted(board.slices.length, "slice")}, ${where}. ` +
        "+N counts neighbours that are not drawn. Select or filter to look elsewhere.");
  redraw(byId("graph-area"), [...looks], () => {
    const slots = layOut(slices);
    const width = Math.max(0, ...slots.map((slot) => slot.x + NODE.width)) + NODE.margin;
    const height = Math.max(0, ...slots.map((slot) => slot.y + slot.height)) + NODE.margin;
    const lit = slots.find((slot) => slot.slice?.id === selected);
    const wires = slots.map((to) => to.from.map((from) => wire(from, to, lit && isOnPathOf(lit, from, to))));
    return [
      svg("svg", { width, height, "aria-hidden": "true" }, wires),
      slots.filter((slot) => slot.slice).map((slot) => graphNode(slot, looks.get(slot.slice))),
    ];
  });
}
