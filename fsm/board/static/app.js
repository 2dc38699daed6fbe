// Ties the regions together. The last script sets `source`, which is the server or the snapshot in this file.

let source = null;
let board = null;

function draw() {
  if (!board) return;
  const { view, id } = route();
  const wanted = byId("filter").value.toLowerCase().split(/\s+/);
  const matching = board.slices.filter((slice) => {
    const text = `${slice.id} ${slice.title} ${slice.state} ${slice.lane}`.toLowerCase();
    return wanted.every((word) => text.includes(word));
  });
  document.title = printable(`${board.name}: ${words(board.status.state)}`);
  byId("name").textContent = printable(board.name);
  redraw(byId("views"), [view, id], () =>
    VIEWS.map((name) =>
      html("a", { href: addressOf(id, name), "data-key": name, "aria-current": name === view && "page" }, name),
    ),
  );
  const standing = [board.status, board.run_state, board.queue, board.idle_because];
  redraw(byId("status"), [standing, view], () => statusView(board));
  for (const name of VIEWS) byId(name).hidden = name !== view;
  byId("panel").hidden = !id;
  if (view === "columns") drawColumns(board, matching, id);
  if (view === "graph") drawGraph(board, matching, id);
  if (view === "workflow") drawWorkflow(board);
}

let detailsAsked = 0;

async function drawDetails() {
  const { view, id } = route();
  if (!board || !id) return;
  const asked = ++detailsAsked;
  const details = await source.details(id).catch((error) => error);
  if (asked !== detailsAsked) return; // a later answer is on its way
  const area = byId("details");
  const neededBy = board.slices.filter((slice) => slice.needs.includes(id)).map((slice) => slice.id);
  const scrolled = area.dataset.slice === id ? area.scrollTop : 0;
  if (details instanceof Error) redraw(area, details.message, () => errorNotice(details));
  else redraw(area, [details, neededBy, view], () => detailsView(details, neededBy));
  area.dataset.slice = id;
  area.scrollTop = scrolled;
  source.offer?.(id, details.acts ?? []);
}

function reveal() {
  const place = route().view === "columns" ? "nearest" : "center";
  const lit = document.querySelector("main > :not([hidden]) [aria-current]");
  lit?.scrollIntoView({ block: place, inline: place });
}

async function show(newer) {
  const hasMoved = !board || (route().view === "workflow" && board.run_state !== newer.run_state);
  board = newer;
  draw();
  if (hasMoved) reveal();
  await drawDetails();
}

addEventListener("hashchange", async () => {
  const before = byId("panel").hidden ? "" : byId("details").dataset.slice;
  const { id } = route();
  draw();
  reveal();
  await drawDetails();
  if (id && id !== before) byId("details").focus();
  if (before && !id) cardOf(before)?.focus();
});

byId("filter").addEventListener("input", () => {
  draw();
  document.querySelector(".node:not(.dimmed)")?.scrollIntoView({ block: "center", inline: "center" });
});

addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea")) return;
  if (event.key === "Escape") location.hash = addressOf("");
  if (event.key === "/") {
    event.preventDefault();
    byId("filter").focus();
  }
});
